//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const smallSpec = `
  provider:
    local: {egress: false}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, count: 1}
    - {name: workers}
`

func TestKilledApplyConverges(t *testing.T) {
	t.Parallel()
	for _, moment := range []struct{ name, progress, machineStage string }{
		{"early", "local.Network/main: created", ""},
		{"midway", "waiting for control-1 to join", "msg=joining"},
		{"late", "waiting for workers-1 to join", ""},
	} {
		t.Run(moment.name, func(t *testing.T) {
			c := newCluster(t, smallSpec)
			apply, _ := c.applyUntil(moment.progress)
			if moment.machineStage != "" {
				testrig.Contains(t, c.refused("apply", "--yes"),
					"locked by `planner apply`, run by ", fmt.Sprintf("(pid %d)", apply.Process.Pid))
				c.awaitLog("control-1", moment.machineStage)
			}
			testrig.Must(t, apply.Process.Kill())
			testrig.Fails(t, apply.Wait(), "killed")
			c.converge()
			c.expectNodes("control-1", "workers-1")
			testrig.Equal(t, "the running machines", len(c.pids()), 2)
		})
	}
}

func TestFailedBootInterruptAndGrowth(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, smallSpec)
	c.edit("1.34.3", "1.34.3, encryptSecrets: true, apiServer: {args: {disable-admission-plugins: NodeRestriction}}")
	const script = `, userData: [{name: broken, content: "#!/bin/sh\necho the disk is on fire\nexit 3\n"}]`
	c.step("a failed boot shows the end of the machine's log", func(t *testing.T) {
		c.edit("count: 1", "count: 1"+script)
		testrig.Contains(t, c.refused("apply", "--yes"), "control-1 did not join", "| the disk is on fire")
		c.edit(script, "")
	})
	c.step("a misspelt flag fails the boot at once, by name", func(t *testing.T) {
		c.edit("1.34.3", "1.34.3, scheduler: {args: {leader-elekt: true}}, etcd: {args: {snapshot-count: many}}")
		testrig.Contains(t, c.refused("apply", "--yes"),
			"kube-scheduler does not take", "unknown flag: --leader-elekt", `invalid value "many"`)
		c.edit(", scheduler: {args: {leader-elekt: true}}, etcd: {args: {snapshot-count: many}}", "")
	})

	c.step("Ctrl-C frees the lock", func(t *testing.T) {
		apply, stderr := c.applyUntil("waiting for control-1 to join")
		testrig.Must(t, apply.Process.Signal(os.Interrupt))
		rest, _ := io.ReadAll(stderr)
		testrig.Fails(t, apply.Wait(), "exit status 1")
		testrig.Contains(t, string(rest), "interrupted")
		_, err := os.Stat(c.path("store", c.name, "lock-holder.json"))
		testrig.Fails(t, err, "no such file")
		c.converge()
	})
	c.step("one control plane grows to three, and the API outlives the first", func(t *testing.T) {
		c.edit("count: 1", "count: 3")
		c.converge()
		c.expectNodes("control-1", "control-2", "control-3", "workers-1")
		c.kubectl("create", "secret", "generic", "sealed", "--from-literal=a=b")
		c.kill("control-1")
		c.eventually("survivor", "create", "configmap", "survivor", "--request-timeout=10s")
		c.eventually("Yg==", "get", "secret", "sealed", "-o", "yaml", "--request-timeout=10s")
		testrig.Contains(t, c.converge(), `machines.control-1 = "stopped" -> "running"`)
		c.kubectl("get", "configmap", "survivor")
	})
}

func TestDestroyWithALostStore(t *testing.T) {
	t.Parallel()
	c := newCluster(t, smallSpec)
	apply, _ := c.applyUntil("waiting for control-1 to join")
	testrig.Must(t, apply.Process.Kill())
	testrig.Fails(t, apply.Wait(), "killed")
	testrig.Must(t, os.RemoveAll(c.path("store")))
	testrig.Contains(t, c.refused("apply", "--yes"), "has been deleted or replaced", "--lost-store")
	if len(testrig.Remains(t, c.name)) == 0 {
		t.Fatal("a running cluster has no remains, so finding none would prove nothing")
	}
	c.ok("destroy", "--yes", "--lost-store")
	testrig.Equal(t, "the remains", testrig.Remains(t, c.name), nil)
}
