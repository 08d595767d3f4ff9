//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/planner/planner/internal/testing/testrig"
)

// outputs returns each output as a list. It checks that they lead to the server that a merged kubeconfig does.
func (c *cluster) outputs() map[string][]string {
	printed := c.ok("output", "-o", "json")
	testrig.Lacks(c.t, printed, "PRIVATE KEY")
	var document struct{ Outputs map[string]json.RawMessage }
	testrig.Must(c.t, json.Unmarshal([]byte(printed), &document))
	found := map[string][]string{}
	for name, value := range document.Outputs {
		if value[0] != '[' {
			value = slices.Concat([]byte("["), value, []byte("]"))
		}
		var items []string
		testrig.Must(c.t, json.Unmarshal(value, &items))
		found[name] = items
	}

	c.ok("kubeconfig", "--merge")
	merged, err := clientcmd.LoadFromFile(c.path(".kube", "config"))
	testrig.Must(c.t, err)
	testrig.Equal(c.t, "the current context", merged.CurrentContext, c.name)
	server := merged.Clusters[c.name]
	testrig.Equal(c.t, "apiServer", found["apiServer"], []string{server.Server})
	testrig.Equal(c.t, "apiServerName", strings.Join(found["apiServerName"], ""), server.TLSServerName)
	testrig.Equal(c.t, "caCertificate", found["caCertificate"], []string{string(server.CertificateAuthorityData)})
	return found
}

// expectMergedContextGone follows a destroy.
func (c *cluster) expectMergedContextGone() {
	testrig.Lacks(c.t, c.read(".kube", "config"), c.name)
	testrig.Contains(c.t, c.refused("output"), "has not been applied")
}
