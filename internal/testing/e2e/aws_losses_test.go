//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// plantHoldings gives a Node a volume, and a running pod with no controller that a budget keeps there.
func (c *awsCluster) plantHoldings(node string) {
	c.write("holdings.yaml", volumeOn(node)+pod("bare", node)+budgetOf("bare"))
	c.plane.Run("apply", "-f", c.path("holdings.yaml"))
	c.plane.Run("patch", "pod", "bare", "--subresource=status", "--patch", `{"status": {"phase": "Running"}}`)
}

// expectConsent checks that an edit's plan names some things, and that an apply refuses it. It then undoes the edit.
func (c *awsCluster) expectConsent(from, to string, flags []string, named ...string) {
	c.t.Helper()
	input := c.read("cluster.yaml")
	c.edit(from, to)
	testrig.Contains(c.t, c.ok(append(c.args("plan", "-o", "json"), flags...)...), named...)
	testrig.Contains(c.t, c.refused(append(c.args("apply", "--yes"), flags...)...), "--allow-delete")
	c.write("cluster.yaml", input)
}

// etcdVolumes returns the IDs of the volumes of the member named control.
func (c *awsCluster) etcdVolumes() []string {
	return c.named("volumeSet/item/volumeId", "ec2:DescribeVolumes", "control")
}

func (c *awsCluster) expectNewEtcdVolume(before []string) {
	c.t.Helper()
	now := c.etcdVolumes()
	if len(before) != 1 || len(now) != 1 || now[0] == before[0] {
		c.t.Fatalf("the etcd volumes were %s, and are %s", before, now)
	}
}

var holdings = []string{"PersistentVolume/data", "Pod/default/bare", "PodDisruptionBudget/default/bare lets no pod leave"}

func TestWhatGoesWithAnInstance(t *testing.T) {
	t.Parallel()
	const workers = "    - {name: workers, count: 1, machineType: m7i.xlarge, rollout: {drainTimeout: 2s}}\n"
	c := newAWSCluster(t, awsrig.Start(t), strings.Replace(privateCluster(0), "count: 3", "count: 1", 1)+workers)
	c.smallNodeup()
	c.firstApply()
	worker := c.instances("workers")[0].ID

	c.step("the last workers need consent", func(*testing.T) {
		c.expectConsent("workers, count: 1", "workers, min: 0, max: 0", nil, "loses its last machine")
	})
	c.step("so does a machine that goes undrained", func(*testing.T) {
		c.expectConsent("", "", []string{"--cloud-only", "--replace", worker}, "Machine/"+worker, "without being drained")
	})
	c.plantHoldings(worker)
	c.step("and one with a volume or a pod", func(*testing.T) { c.expectConsent("m7i.xlarge", "m7i.large", nil, holdings...) })

	c.step("a restore that is declined writes nothing", func(t *testing.T) {
		_, err := rollout.SaveSnapshot(t.Context(), c.keys(), testrig.Gzip(t, []byte("data")))
		testrig.Must(t, err)
		before := c.account.Snapshot()
		testrig.Contains(t, c.decline(c.args("restore")...), "EtcdVolume/control", "Machine/"+c.instances("control")[0].ID, worker)
		testrig.Equal(t, "the account", c.account.Snapshot(), before)
		c.expectNoChanges()
	})
	c.step("a removed group keeps its timeout", func(t *testing.T) {
		input := c.read("cluster.yaml")
		c.edit(workers, "")
		testrig.Contains(t, c.refused(c.args("apply", "--yes", "--allow-delete")...), "gave up after 2s of waiting for "+worker+" to drain")
		c.write("cluster.yaml", input)
	})
	c.step("a restore with consent makes the control plane and its volume anew", func(t *testing.T) {
		before, volumes := c.account.Instances(), c.etcdVolumes()
		c.ok(c.args("restore", "--yes", "--allow-delete", "--cloud-only")...)
		c.expectNewEtcdVolume(volumes)
		testrig.Equal(t, "the new machines", newAmong(c.account.Instances(), before), []string{c.instances("control")[0].ID})
	})
}

func TestWhatGoesWithAManagedGroup(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), `{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: NAME, region: eu-west-1},
  managedNodeGroups: [{name: web, minSize: 0, desiredCapacity: 2, instanceType: m5.large, preBootstrapCommands: [echo one]}]}`)
	c.serveEKS()
	c.converge()
	c.write("node.yaml", "{apiVersion: v1, kind: Node, metadata: {name: managed, labels: {eks.amazonaws.com/nodegroup: web}}}")
	c.plane.Run("apply", "-f", c.path("node.yaml"))

	c.expectConsent("desiredCapacity: 2", "desiredCapacity: 0, maxSize: 2", nil, "loses its last machine")
	c.expectConsent("echo one", "echo two", []string{"--cloud-only"}, "NodeGroup/web", "could not be read")
	c.plantHoldings("managed")
	c.expectConsent("echo one", "echo two", nil, holdings...)
	c.expectConsent("desiredCapacity: 2", "desiredCapacity: 1", nil, holdings...)
	c.expectConsent("m5.large", "m7g.large", nil, holdings...)
	// The old group is drained only once its successor has Nodes, and the planted budget would block that drain.
	c.playManagedNodes()
	c.edit("m5.large", "m7g.large")
	c.converge("--allow-delete", "--force-drain")
}
