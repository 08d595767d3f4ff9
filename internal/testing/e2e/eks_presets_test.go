//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

const selfManagedCluster = `apiVersion: planner/v1
kind: Cluster
metadata: {name: NAME}
spec:
  provider:
    eks: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b], topology: public, terminationHandler: false}
  network: {apiAccess: [0.0.0.0/0], cni: cilium}
  kubernetes: {version: "1.35"}
  addons: [{name: cilium, version: 1.18.6}]
  nodeGroups:
    - {name: own, manager: scaling-group, count: 1, machineType: m5.large}
`

func TestThePresetsOfARunningClusterOnEKS(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), selfManagedCluster)
	c.useFolderStore()
	c.serveEKS()
	c.converge()
	machines := c.instances("own")
	onHook := func(path, action string, parameters ...string) []string {
		return c.account.Do(path, "autoscaling:"+action, append(parameters, "AutoScalingGroupName", machines[0].ScalingGroup)...)
	}
	const hook = "planner-termination-handler"

	c.step("a group with no hook and no handler gets both, and keeps its machines", func(t *testing.T) {
		testrig.Equal(t, "a new group's hook", onHook("//HeartbeatTimeout", "DescribeLifecycleHooks"), []string{"300"})
		onHook("", "DeleteLifecycleHook", "LifecycleHookName", hook)
		c.edit(", terminationHandler: false", "")
		testrig.Contains(t, c.converge("--verbose"), "Addon/kube-system/aws-node-termination-handler", "holdSeconds")
		testrig.Equal(t, "the machines", c.instances("own"), machines)
	})
	c.step("a hook that is put to another use is made again, and holds a machine that the group ends", func(t *testing.T) {
		onHook("", "PutLifecycleHook", "LifecycleHookName", hook, "LifecycleTransition", "autoscaling:EC2_INSTANCE_LAUNCHING")
		testrig.Contains(t, c.converge(), "lifecycleHooks")
		testrig.Equal(t, "whether a hook holds it", c.account.End(machines[0]), true)
		onHook("", "CompleteLifecycleAction", "LifecycleHookName", hook, "InstanceId", machines[0].ID)
	})
	c.step("--upgrade skips no minor version of Cilium, and takes no chart back", func(t *testing.T) {
		c.edit("cilium, version: 1.18.6", "cilium")
		c.expectNoChanges()
		testrig.Contains(t, c.refused("apply", "--yes", "--upgrade"), "Addon/kube-system/cilium", "version: 1.19.6")
		for _, version := range []string{"1.19.6", "1.20.1"} {
			c.edit("name: cilium", "name: cilium, version: "+version)
			c.converge()
			c.edit("cilium, version: "+version, "cilium")
			testrig.Equal(t, "whether it moves from "+version, strings.Contains(c.ok("plan", "--upgrade"), "1.20.0"), version == "1.19.6")
		}
	})
	c.step("destroy does not wait for the hook", func(t *testing.T) {
		c.account.Requests()
		c.ok("destroy", "--yes")
		testrig.Contains(t, strings.Join(c.account.Requests(), " "), "autoscaling:DeleteLifecycleHook")
	})
}
