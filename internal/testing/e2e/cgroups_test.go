//go:build e2e && linux

package e2e

import (
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const greedyPod = `---
{apiVersion: v1, kind: Pod, metadata: {name: greedy}, spec: {nodeName: control-1, restartPolicy: Never, containers: [
  {name: eater, image: "localhost/busybox:test", command: [dd, if=/dev/zero, of=/dev/null, bs=256M, count=1],
    resources: {limits: {memory: 32Mi}}}]}}
`

// TestOneMachine is all that depends on the host's kernel, and small enough for the emulated host of `make test-vm`.
func TestOneMachine(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, `
  provider:
    local: {egress: false, preloadImages: [busybox.tar]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane}
`)
	defer func() { // a VM leaves nothing else to look at
		if t.Failed() {
			t.Log(c.ssh("control-1", "tail -n 15 /var/log/pods/*/*/*.log | cut -c-300"))
		}
		t.Log(c.kubectl("get", "pods", "--all-namespaces"))
	}()
	c.step("it becomes a Ready node", func(t *testing.T) {
		c.converge()
		c.expectNodes("control-1")
		t.Log("its cgroups are " + c.ssh("control-1", "stat -f -c %T /sys/fs/cgroup"))
	})
	c.step("a pod calls another's Service by name", func(*testing.T) {
		c.runPods(pod("one", "control-1") + pod("two", "control-1"))
		c.expectCall("one", "two", "control-1")
	})
	c.step("a pod's memory limit holds", func(*testing.T) {
		c.runPods(greedyPod)
		c.eventually("137", "get", "pod", "greedy", "-o", "jsonpath={.status.containerStatuses[0].state.terminated.exitCode}")
	})
}
