package kubeapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/text/decode"
)

// FromUntrustedKubeconfig is like FromKubeconfig, for the content of a kubeconfig that must not lead to this process's files or programs.
// A kubeconfig with one context is taken whatever that is called, since the tools that issue them choose the name.
func FromUntrustedKubeconfig(content []byte, context string) (*rest.Config, string, error) {
	kubeconfig, err := clientcmd.Load(content)
	if err != nil {
		// The parser's error may quote a credential.
		return nil, "", errors.New("the kubeconfig cannot be parsed; check it with `kubectl config view --kubeconfig FILE`")
	}
	names := slices.Sorted(maps.Keys(kubeconfig.Contexts))
	context = cmp.Or(context, kubeconfig.CurrentContext)
	if len(names) == 1 {
		context = names[0]
	}
	chosen := kubeconfig.Contexts[context]
	if chosen == nil {
		return nil, "", fmt.Errorf("there is no context %q in the kubeconfig; %s", context, decode.Suggest(context, names...))
	}
	server := kubeconfig.Clusters[chosen.Cluster]
	if server == nil || server.Server == "" {
		return nil, "", fmt.Errorf("the kubeconfig's context %q has no server", context)
	}
	user := cmp.Or(kubeconfig.AuthInfos[chosen.AuthInfo], &clientapi.AuthInfo{})
	if err := checkSelfContained(server, user); err != nil {
		return nil, "", fmt.Errorf("the kubeconfig's context %q %w", context, err)
	}

	// Only these are passed on, so that no other entry can be read.
	only := clientapi.Config{
		Clusters:  map[string]*clientapi.Cluster{chosen.Cluster: server},
		AuthInfos: map[string]*clientapi.AuthInfo{chosen.AuthInfo: user},
		Contexts:  map[string]*clientapi.Context{context: chosen},
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(only, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("the kubeconfig's context %q: %w", context, err)
	}
	return tuned(config), context, nil
}

// checkSelfContained refuses each field that has client-go read a file, run a program or dial by itself.
func checkSelfContained(server *clientapi.Cluster, user *clientapi.AuthInfo) error {
	const inPlace = "a token or a client certificate in the kubeconfig itself"
	for _, field := range []struct {
		isSet         bool
		name, instead string
	}{
		{user.Exec != nil, "exec", inPlace},
		{user.AuthProvider != nil, "auth-provider", inPlace},
		{user.TokenFile != "", "tokenFile", "token"},
		{user.ClientCertificate != "", "client-certificate", "client-certificate-data"},
		{user.ClientKey != "", "client-key", "client-key-data"},
		{server.CertificateAuthority != "", "certificate-authority", "certificate-authority-data"},
	} {
		if field.isSet {
			return fmt.Errorf("has %s, which would use the controller's own files or programs; use %s", field.name, field.instead)
		}
	}
	return nil
}
