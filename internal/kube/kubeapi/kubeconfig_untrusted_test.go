package kubeapi_test

import (
	"testing"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/testing/testrig"
)

// FuzzUntrustedKubeconfig checks that no kubeconfig that is taken leads to a file or a program.
func FuzzUntrustedKubeconfig(f *testing.F) {
	const rest = `
clusters: [{name: a, cluster: {server: "https://a.test", certificate-authority-data: YQ==}}]
contexts: [{name: a, context: {cluster: a, user: a}}, {name: b, context: {cluster: a, user: b}}]
current-context: a`
	others := []string{"exec: {command: a}", "tokenFile: a", "client-key: a, client-certificate: a", "auth-provider: {name: a}"}
	for _, other := range others {
		f.Add("users: [{name: a, user: {token: a}}, {name: b, user: {"+other+"}}]"+rest, "")
		f.Add("users: [{name: b, user: {"+other+"}}]"+rest, "b")
	}
	f.Fuzz(func(t *testing.T, content, context string) {
		config, _, err := kubeapi.FromUntrustedKubeconfig([]byte(content), context)
		if err != nil {
			return
		}
		testrig.Equal(t, "the files", config.BearerTokenFile+config.CAFile+config.CertFile+config.KeyFile, "")
		testrig.Equal(t, "whether it runs a program", config.ExecProvider != nil || config.AuthProvider != nil, false)
	})
}
