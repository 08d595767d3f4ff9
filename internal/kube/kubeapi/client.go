// Package kubeapi is planner's own access to a cluster's API server.
package kubeapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/client-go/transport"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/text/decode"
)

const requestLimit = 40 * time.Second // an admission webhook may take 30

// ProbeLimit bounds a request that only asks whether the server is there.
const ProbeLimit = 10 * time.Second

// A Client implements rollout.API.
type Client struct{ kube kubernetes.Interface }

// Config returns the way to a server, with a credential of planner's own that never leaves this process.
func Config(server string, ca pki.Signer) (*rest.Config, error) {
	// system:masters needs no RBAC binding, so it works from the API server's first moment.
	certificate, key, err := ca.IssueClient("planner", []string{"system:masters"}, time.Now(), 24*time.Hour)
	return tuned(&rest.Config{
		Host:            server,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(ca.Bundle), CertData: []byte(certificate), KeyData: []byte(key)},
	}), err
}

// ConfigWithTokens returns the way to a server that takes short-lived tokens.
func ConfigWithTokens(server string, ca []byte, tokens oauth2.TokenSource) *rest.Config {
	return tuned(&rest.Config{Host: server, TLSClientConfig: rest.TLSClientConfig{CAData: ca}, WrapTransport: transport.TokenSourceWrapTransport(transport.NewCachedTokenSource(tokens))})
}

// FromKubeconfig returns the way to a context's server, and the context's name. Either argument may be empty, as with kubectl.
func FromKubeconfig(path, context string) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false
	kubeconfig, err := rules.Load()
	if err != nil {
		return nil, "", err
	}
	where := strings.Join(rules.GetLoadingPrecedence(), ", ")
	if len(kubeconfig.Contexts) == 0 {
		return nil, "", fmt.Errorf("there is no context in the kubeconfig (%s); set KUBECONFIG, or provider.existing.kubeconfig", where)
	} else if context = cmp.Or(context, kubeconfig.CurrentContext); kubeconfig.Contexts[context] == nil {
		return nil, "", fmt.Errorf("there is no context %q in %s; %s", context, where, decode.Suggest(context, slices.Sorted(maps.Keys(kubeconfig.Contexts))...))
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("the context %s in %s: %w", context, where, err)
	}
	return tuned(config), context, nil
}

func tuned(config *rest.Config) *rest.Config {
	// The engine bounds the requests in flight, and the server has its own fairness.
	config.Timeout, config.QPS, config.WarningHandler = requestLimit, -1, rest.NoWarnings{}
	return config
}

// Connect returns a client of a server.
func Connect(config *rest.Config) (*Client, error) {
	kube, err := kubernetes.NewForConfig(config)
	return &Client{kube}, err
}

// A Login says whom a kubeconfig is for. With no user that is an administrator, whose rights come from a binding, and so can be withdrawn.
type Login struct {
	User   string
	Groups []string
	Life   time.Duration
}

// Kubeconfig returns one with a new certificate. serverName, if set, is the name to expect in the server's.
func Kubeconfig(cluster, server, serverName string, ca pki.Signer, login Login) ([]byte, error) {
	if login.User == "" {
		login.User, login.Groups = cluster+"-admin", []string{"kubeadm:cluster-admins"}
	}
	user := login.User
	certificate, key, err := ca.IssueClient(user, login.Groups, time.Now(), login.Life)
	if err != nil {
		return nil, err
	}
	return WriteKubeconfig(cluster, user, &clientapi.Cluster{Server: server, TLSServerName: serverName, CertificateAuthorityData: []byte(ca.Bundle)},
		&clientapi.AuthInfo{ClientCertificateData: []byte(certificate), ClientKeyData: []byte(key)})
}

// WriteKubeconfig returns one with one context, which is named after the cluster.
func WriteKubeconfig(cluster, user string, server *clientapi.Cluster, login *clientapi.AuthInfo) ([]byte, error) {
	return clientcmd.Write(clientapi.Config{
		Clusters:       map[string]*clientapi.Cluster{cluster: server},
		AuthInfos:      map[string]*clientapi.AuthInfo{user: login},
		Contexts:       map[string]*clientapi.Context{cluster: {Cluster: cluster, AuthInfo: user}},
		CurrentContext: cluster,
	})
}

// WithServers adds a context for each of the servers, by name, to a kubeconfig that has one.
func WithServers(kubeconfig []byte, servers map[string]string) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	first := config.Contexts[config.CurrentContext]
	for name, url := range servers {
		config.Clusters[name], config.Contexts[name] = config.Clusters[first.Cluster].DeepCopy(), &clientapi.Context{Cluster: name, AuthInfo: first.AuthInfo}
		config.Clusters[name].Server = url
	}
	return clientcmd.Write(*config)
}

// Ready returns nil if the API server answers /readyz.
func (c *Client) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ProbeLimit)
	defer cancel()
	return Classify(c.kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error())
}

// Probe returns an Unreachable error if a server does not answer, and any refusal as it is.
func Probe(ctx context.Context, config *rest.Config) error {
	client, err := Connect(config)
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, ProbeLimit)
	defer cancel()
	// Unlike /version, this needs both etcd and a login that works.
	_, err = client.kube.CoreV1().Nodes().List(bounded, metav1.ListOptions{Limit: 1})
	if IsRefusal(err) || ctx.Err() != nil {
		return err
	}
	return engine.Unreachable(err)
}

// Classify marks as transient all but a server's considered refusal.
func Classify(err error) error {
	if IsRefusal(err) {
		return err
	}
	return engine.Transient(err)
}

// IsRefusal reports whether asking again would get the same answer.
func IsRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return errors.As(err, new(*tls.CertificateVerificationError))
	}
	// An apply that does not fit the schema is reported as the server's own fault.
	misfit := strings.Contains(status.Error(), "failed to create typed patch object")
	return misfit || apierrors.IsUnauthorized(status) || apierrors.IsForbidden(status) || apierrors.IsInvalid(status) ||
		apierrors.IsBadRequest(status) || apierrors.IsMethodNotSupported(status) || apierrors.IsRequestEntityTooLargeError(status)
}

func unlessMissing(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return Classify(err)
}
