//go:build e2e && linux

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// This is not parallel, since it gives this process the environment of a machine.
func TestAWarmPool(t *testing.T) {
	input := kopsManifests("", "nodes") + "  minSize: 1\n  maxSize: 4\n  warmPool: {minSize: 1}\n"
	c := newAWSCluster(t, awsrig.Start(t), input, "--cloud-only")
	c.smallNodeup()
	before := c.account.Inventory()
	edit := func(from, to string) { c.write("cluster.yaml", strings.Replace(c.read("cluster.yaml"), from, to, 1)) }
	exists := func(i awsrig.Instance) bool {
		return slices.ContainsFunc(c.account.Instances(), func(other awsrig.Instance) bool { return other.ID == i.ID })
	}
	c.converge()
	serving := c.instances("nodes")[0]
	ask := func(path, action string, parameters ...string) []string {
		return c.account.Do(path, "autoscaling:"+action, append(parameters, "AutoScalingGroupName", serving.ScalingGroup)...)
	}

	t.Run("a machine completes the hook with its own role", func(t *testing.T) { passThroughPool(t, c, c.account.Warm(serving)) })

	// A machine in the pool is no drift, and stays while only sizes change.
	warm := c.account.Warm(serving)
	c.account.Do("", "ec2:StopInstances", "InstanceId.1", warm.ID)
	c.expectNoChanges()
	status, _, _ := c.run("status")
	if !regexp.MustCompile(warm.ID + ` +nodes +worker +warm `).MatchString(status) {
		t.Errorf("the status does not show %s as warm:\n%s", warm.ID, status)
	}
	edit("{minSize: 1}", "{minSize: 2, maxSize: 3}")
	testrig.Lacks(t, c.converge(), "terminates", "aws.LaunchTemplate")
	edit(", maxSize: 3}", "}")
	c.converge()
	testrig.Equal(t, "whether the warm machine is left", exists(warm), true)

	// Machines that were stopped without the hook, or that have been nodes, cannot be trusted.
	for _, drift := range [][]string{
		{"DeleteLifecycleHook", "LifecycleHookName", awsapi.PoolHook},
		{"PutWarmPool", "MinSize", "2", "InstanceReusePolicy.ReuseOnScaleIn", "true"},
	} {
		ask("", drift[0], drift[1:]...)
		testrig.Contains(t, c.converge(), "terminates the machines in its warm pool")
		testrig.Equal(t, "whether the warm machine is left", exists(warm), false)
		warm = c.account.Warm(serving)
	}

	// The pool goes before the group has its new template, and comes back after.
	edit("machineType: m7i.large\n  minSize", "machineType: m7i.xlarge\n  minSize")
	c.account.Requests()
	c.ok(c.args("apply", "--yes")...)
	order := slices.DeleteFunc(c.account.Requests(), func(action string) bool {
		return !regexp.MustCompile(`(WarmPool|Hook|UpdateAutoScalingGroup)$`).MatchString(action)
	})
	testrig.Equal(t, "the writes", strings.ReplaceAll(strings.Join(order, " "), "autoscaling:", ""),
		"DeleteWarmPool DeleteLifecycleHook UpdateAutoScalingGroup PutLifecycleHook PutWarmPool")
	testrig.Equal(t, "whether the outdated warm machine is left", exists(warm), false)

	// Without the pool, no hook holds machines that would not complete it.
	edit("warmPool: {minSize: 2}", "warmPool: {maxSize: 0}")
	c.ok(c.args("apply", "--yes")...)
	testrig.Equal(t, "the hooks", ask("//LifecycleHookName", "DescribeLifecycleHooks"), nil)
	testrig.Equal(t, "the pool", ask("//PoolState", "DescribeWarmPool"), nil)

	edit("warmPool: {maxSize: 0}", "warmPool: {}")
	c.ok(c.args("apply", "--yes")...)
	testrig.Equal(t, "the pool", ask("//PoolState", "DescribeWarmPool"), []string{"Stopped"})
	c.account.Warm(serving)
	c.ok("destroy", "--yes")
	c.expectDestroyed(before)
}

// passThroughPool makes nodeup's calls, against the rig's metadata service for the machine.
func passThroughPool(t *testing.T, c *awsCluster, machine awsrig.Instance) {
	instance := c.openAs(t, machine, c.account.URL)
	goOn := func(wantsPool bool, state string) {
		forPool, err := instance.IsForPool(t.Context())
		testrig.Must(t, err)
		testrig.Equal(t, "whether it is for the pool", forPool, wantsPool)
		testrig.Fails(t, instance.FinishLaunch(t.Context(), forPool), "Pending:Wait")
		testrig.Must(t, instance.FinishLaunch(t.Context(), forPool))
		testrig.Equal(t, "its state", c.account.LifecycleState(machine), state)
	}
	goOn(true, "Warmed:Stopped")
	// The group's list may lag behind the metadata service, and the hook is then still to come.
	testrig.Fails(t, instance.FinishLaunch(t.Context(), false), "Warmed:Stopped")
	c.account.CallUp(machine)
	goOn(false, "InService")
}

func TestAMachineBootsIntoAWarmPoolAndJoinsFromIt(t *testing.T) {
	testrig.Soak(t)
	c := newBootedCluster(t, "1.34.3", `
    - {name: control, role: control-plane, machineType: TYPE}
    - {name: workers, min: 1, max: 2, machineType: TYPE, warmPool: {}}`)
	plane := c.instances("control")[0]
	warm := c.account.Warm(c.instances("workers")[0])
	c.fleet.Boot(plane, warm)
	c.expectJoined(plane)
	awaitThat(t, "it is let into the pool", 3*time.Minute, func() bool { return c.account.LifecycleState(warm) == "Warmed:Stopped" })

	c.fleet.PowerOff(warm)
	firstBoot := c.fleet.Read(warm, nodeconfig.LogPath)
	testrig.Contains(t, firstBoot, "msg=installed")
	testrig.Lacks(t, firstBoot, string(nodeconfig.AwaitingCredentials))
	testrig.Equal(t, "the Nodes", c.kubectl("get", "nodes", "-o", "name"), "node/"+plane.ID)

	c.account.CallUp(warm)
	c.fleet.PowerOn(warm)
	testrig.Lacks(t, strings.TrimPrefix(c.expectJoined(warm), firstBoot), "msg=installed")
	testrig.Equal(t, "its state", c.account.LifecycleState(warm), "InService")
}
