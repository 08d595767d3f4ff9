package kubeapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/text/decode"
)

// FromKubeconfig returns the settings for a context's server, and the context's name.
// Either argument may be empty, as with kubectl. An empty path reads this process's KUBECONFIG, or the file in its home.
func FromKubeconfig(path, context string) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	rules.MigrationRules = nil
	rules.WarnIfAllMissing = false
	kubeconfig, err := rules.Load()
	if err != nil {
		return nil, "", err
	}
	where := strings.Join(rules.GetLoadingPrecedence(), ", ")
	if len(kubeconfig.Contexts) == 0 {
		return nil, "", fmt.Errorf("there is no context in the kubeconfig (%s); set KUBECONFIG, or provider.existing.kubeconfig", where)
	}
	context = cmp.Or(context, kubeconfig.CurrentContext)
	if kubeconfig.Contexts[context] == nil {
		suggestion := decode.Suggest(context, slices.Sorted(maps.Keys(kubeconfig.Contexts))...)
		return nil, "", fmt.Errorf("there is no context %q in %s; %s", context, where, suggestion)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("the context %s in %s: %w", context, where, err)
	}
	return tuned(config), context, nil
}

// A Login says whom a kubeconfig is for.
// With no User it is for an administrator, whose rights come from a binding, and so can be withdrawn.
type Login struct {
	User   string
	Groups []string
	Life   time.Duration
}

// Kubeconfig returns a kubeconfig with a new certificate. serverName, if set, is the name to expect in the server's certificate.
func Kubeconfig(cluster, server, serverName string, ca pki.Signer, login Login) ([]byte, error) {
	if login.User == "" {
		login.User = cluster + "-admin"
		login.Groups = []string{"kubeadm:cluster-admins"}
	}
	certificate, key, err := ca.IssueClient(login.User, login.Groups, time.Now(), login.Life)
	if err != nil {
		return nil, err
	}
	endpoint := &clientapi.Cluster{Server: server, TLSServerName: serverName, CertificateAuthorityData: []byte(ca.Bundle)}
	credentials := &clientapi.AuthInfo{ClientCertificateData: []byte(certificate), ClientKeyData: []byte(key)}
	return WriteKubeconfig(cluster, login.User, endpoint, credentials)
}

// WriteKubeconfig returns a kubeconfig with one context, which is named after the cluster.
func WriteKubeconfig(cluster, user string, server *clientapi.Cluster, login *clientapi.AuthInfo) ([]byte, error) {
	return clientcmd.Write(clientapi.Config{
		Clusters:       map[string]*clientapi.Cluster{cluster: server},
		AuthInfos:      map[string]*clientapi.AuthInfo{user: login},
		Contexts:       map[string]*clientapi.Context{cluster: {Cluster: cluster, AuthInfo: user}},
		CurrentContext: cluster,
	})
}

// WithServers adds a context for each of the servers, by name, to a kubeconfig that has one context.
func WithServers(kubeconfig []byte, servers map[string]string) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	first := config.Contexts[config.CurrentContext]
	for name, url := range servers {
		cluster := config.Clusters[first.Cluster].DeepCopy()
		cluster.Server = url
		config.Clusters[name] = cluster
		config.Contexts[name] = &clientapi.Context{Cluster: name, AuthInfo: first.AuthInfo}
	}
	return clientcmd.Write(*config)
}
