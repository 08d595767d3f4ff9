//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// serveEKS puts a real API server where EKS will say that the cluster's is.
// It asks the rig whose each token is, as EKS's asks STS.
func (c *awsCluster) serveEKS() {
	t := c.t
	authority, authorityKey, err := pki.Generate(pki.Authority, "eks", time.Now())
	testrig.Must(t, err)
	certificate, key, err := pki.Signer{Bundle: authority.Public, Key: authorityKey}.IssueServer(awsrig.EKSHost, time.Now(), time.Hour)
	testrig.Must(t, err)
	_, signingKey, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(t, err)
	webhook := httptest.NewServer(c.account.Authenticator(c.name, authority.Public))
	t.Cleanup(webhook.Close)
	kubeconfig := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: a,
  contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}`, webhook.URL)
	dir := testrig.WriteFiles(t, t.TempDir(), map[string]string{"certificate": certificate, "key": key, "webhook": kubeconfig})
	c.plane = testrig.StartAPIServer(t, signingKey,
		"--disable-admission-plugins=ServiceAccount", "--authentication-token-webhook-version=v1",
		"--authentication-token-webhook-cache-ttl=0",
		"--authentication-token-webhook-config-file="+filepath.Join(dir, "webhook"),
		"--tls-sni-cert-key="+filepath.Join(dir, "certificate")+","+filepath.Join(dir, "key")+":"+awsrig.EKSHost)
	c.internet.Balancers.Store(new(strings.TrimPrefix(c.plane.Config.Host, "https://")))
	c.playNodes(func(instance string) string { return "ip-" + instance + ".internal" })
}

// asUser runs kubectl with the kubeconfig that planner gives.
func (c *awsCluster) asUser(args ...string) (string, error) {
	c.ok("kubeconfig", "--out", "kubeconfig")
	return c.kubectlWith(c.path("kubeconfig"), args...)
}

func (c *awsCluster) kubectlWith(kubeconfig string, args ...string) (string, error) {
	kubectl := []string{testrig.Tool(c.t, ".tools/bin/kubectl"), "--kubeconfig", kubeconfig, "--cache-dir", c.path("cache")}
	output, err := exec.Command("env", slices.Concat(c.wrapper[1:], kubectl, args)...).CombinedOutput()
	return string(output), err
}

func (c *awsCluster) eks() *eks.Client { return eks.NewFromConfig(c.account.Config(awsrig.AdminKey)) }

// managedGroups returns the managed node groups as EKS describes them, by name.
func (c *awsCluster) managedGroups() map[string]types.Nodegroup {
	list, err := c.eks().ListNodegroups(c.t.Context(), &eks.ListNodegroupsInput{ClusterName: &c.name})
	testrig.Must(c.t, err)
	groups := map[string]types.Nodegroup{}
	for _, name := range list.Nodegroups {
		found, err := c.eks().DescribeNodegroup(c.t.Context(), &eks.DescribeNodegroupInput{ClusterName: &c.name, NodegroupName: &name})
		testrig.Must(c.t, err)
		groups[name] = *found.Nodegroup
	}
	return groups
}

// applied returns the plan of an apply that converges, and EKS's writes in their order.
func (c *awsCluster) applied(flags ...string) (plan, writes string) {
	c.t.Helper()
	c.account.Requests()
	plan = c.ok(append(c.args("apply", "--yes"), flags...)...)
	requests := slices.DeleteFunc(c.account.Requests(), func(action string) bool { return !strings.HasPrefix(action, "eks:") })
	described := slices.DeleteFunc(c.expectNoChanges(), func(action string) bool { return action != "eks:DescribeCluster" })
	testrig.Equal(c.t, "how often a plan describes the cluster", len(described), 1)
	return plan, strings.ReplaceAll(writesIn(requests), "eks:", "")
}

// expectRefusal makes an edit, expects an apply to change nothing, and undoes the edit.
func (c *awsCluster) expectRefusal(from, to, why string) {
	c.t.Helper()
	before, input := c.account.Inventory(), c.read("cluster.yaml")
	c.edit(from, to)
	stdout, stderr, err := c.run(c.args("apply", "--yes", "--allow-delete")...)
	testrig.Fails(c.t, err, "exit status 1")
	testrig.Contains(c.t, stdout+stderr, why)
	testrig.Equal(c.t, "the account", c.account.Inventory(), before)
	c.write("cluster.yaml", input)
}

// withLogGroup adds the control plane's log group, which a destroy keeps, to an inventory.
func (c *awsCluster) withLogGroup(inventory []string) []string {
	isLogGroup := func(id string) bool { return strings.Contains(id, ":log-group:/aws/eks/"+c.name+"/cluster") }
	now := c.account.Inventory()
	i := slices.IndexFunc(now, isLogGroup)
	if i < 0 {
		c.t.Fatal("the log group has gone")
	}
	return slices.Sorted(slices.Values(append(slices.Clone(inventory), now[i])))
}

// useFolderStore is for a test that kills its applies, since a folder's lock is free at once.
func (c *awsCluster) useFolderStore() { c.wrapper = append(c.wrapper, "PLANNER_STORE=") }
