//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

const lifecycleSpec = `
  provider:
    local: {egress: false, preloadImages: [busybox.tar]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane}
    - name: workers
      count: 2
      labels: {tier: general, node-role.kubernetes.io/worker: ""}
      taints: ["soft=yes:PreferNoSchedule"]
      kubelet: {maxPods: 64}
      userData:
        - name: motd
          content: |
            #!/bin/sh
            cat >/etc/motd <<'END'
            grüße, 世界 $HOME 'quoted' --planner-boundary
            END
        - {name: early, type: text/cloud-boothook, content: "#!/bin/sh\necho boothook >>/etc/parts\n"}
        - {name: one, type: text/cloud-config, content: "runcmd: [echo one >>/etc/parts]"}
        - {name: two, type: text/cloud-config, content: "runcmd: [echo two >>/etc/parts]\nhostname: another-name"}
`

// pod is a manifest for a pod that serves its node's name.
func pod(name, node string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s}},
  spec: {nodeName: %[2]s, terminationGracePeriodSeconds: 1, containers: [{name: web, image: "localhost/busybox:test",
    command: [sh, -c, "echo served by %[2]s >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}}
`, name, node)
}

func (c *cluster) runPods(manifest string) {
	c.t.Helper()
	c.write("pods.yaml", manifest)
	c.eventually("serviceaccount/default", "get", "serviceaccounts", "-o", "name")
	c.kubectl("apply", "-f", "pods.yaml")
}

func (c *cluster) expectCall(from, service, node string) {
	c.t.Helper()
	c.eventually("served by "+node, "exec", from, "--", "timeout", "5", "wget", "-qO-", "http://"+service+".default.svc.cluster.local")
}

func TestLifecycle(t *testing.T) {
	t.Parallel()
	before := hostSettings(t)
	c := newCluster(t, lifecycleSpec)

	c.step("apply refuses without a terminal or --yes", func(t *testing.T) {
		testrig.Contains(t, c.refused("apply"), "no terminal", "--yes")
		left, _ := filepath.Glob(c.path("*", c.name))
		testrig.Equal(t, "what was written", left, nil)
	})
	c.step("one apply gives three Ready nodes and an empty plan", func(t *testing.T) {
		c.converge()
		testrig.Contains(t, c.transcript.String(), "The cluster "+c.name+" is ready")
		testrig.Lacks(t, c.transcript.String(), "Planning again", "Warning")
		c.expectNodes("control-1", "workers-1", "workers-2")
		const weight = "cat /sys/fs/cgroup/cpu.weight 2>/dev/null || cat /sys/fs/cgroup/cpu/cpu.shares"
		testrig.Equal(t, "the control plane's share of the processors", c.ssh("control-1", weight), c.ssh("workers-1", weight))
		after := hostSettings(t)
		// The kernel loads a module at its first use, which adds that module's settings.
		maps.DeleteFunc(after, func(name, _ string) bool { _, existed := before[name]; return !existed })
		testrig.Equal(t, "the host's settings", after, before)
	})
	c.step("the group's settings take effect", func(t *testing.T) {
		testrig.Equal(t, "/etc/motd", c.ssh("workers-1", "cat /etc/motd"), `grüße, 世界 $HOME 'quoted' --planner-boundary`)
		testrig.Equal(t, "/etc/parts", c.ssh("workers-2", "cat /etc/parts"), "boothook\none\ntwo")
		testrig.Contains(t, c.kubectl("get", "node", "workers-1", "-o", "yaml"),
			"tier: general", `node-role.kubernetes.io/worker: ""`, "key: soft", `pods: "64"`)
		testrig.Contains(t, c.kubectl("get", "node", "control-1", "-o", "yaml"), `pods: "110"`)
		userData := c.ok("ssh", "workers-1", "cat /var/lib/cloud/instance/user-data.txt")
		testrig.Equal(t, "the user data", userData, c.ok("render", "UserData/workers"))
		testrig.Contains(t, c.ok("logs", "workers-1"), "This node has joined the cluster")
		testrig.Contains(t, c.ok("logs", "workers-1", "--unit", "kubelet"), "kubelet")
	})
	c.step("edits to the Nodes are drift where they touch what is declared", func(*testing.T) {
		c.editNodesAtRandom(1, 5)
		c.expectRegisteredNodeMarkedAgain()
		c.expectEvictionToNeedConsent()
	})
	c.step("a stopped kubelet is restarted", func(*testing.T) { c.expectKubeletRestarted("workers-2", true) })
	c.step("CoreDNS and kube-proxy are made again", func(*testing.T) { c.expectAddonsMadeAgain() })
	c.step("only the cluster's own kubeconfig is taken, and no key is read with it", func(*testing.T) { c.expectOnlyItsOwnKubeconfig() })
	c.step("a pod calls a Service on another node by name", func(*testing.T) {
		c.runPods(pod("one", "workers-1") + pod("two", "workers-2"))
		c.expectCall("one", "two", "workers-2")
		c.expectCall("two", "one", "workers-1")
		c.expectCall("one", "one", "workers-1")
	})
	c.step("no secret is where it should not be", func(t *testing.T) {
		secret := regexp.MustCompile(`PRIVATE KEY|\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
		if leak := secret.FindString(c.transcript.String() + c.ok("logs", "control-1")); leak != "" {
			t.Errorf("a plan, a log or user data has %q", leak)
		}
		keys := c.ssh("workers-1", "grep -rl 'PRIVATE KEY' /etc/kubernetes /etc/planner /run/planner /var/lib/cloud || true")
		testrig.Equal(t, "a worker's keys", keys, "")
		testrig.Equal(t, "the join tokens", c.kubectl("-n", "kube-system", "get", "secrets", "-o", "name"), "")
	})
	c.step("a stale saved plan is refused", func(t *testing.T) {
		c.edit("count: 2", "count: 4")
		c.ok("plan", "--out", "stale.plan")
		c.edit("count: 4", "count: 3")
		c.ok("plan", "--out", "grow.plan")
		asked := c.askWithNextToken("control-1", "workers-3")
		c.ok("apply", "grow.plan")
		testrig.Must(t, <-asked)
		testrig.Contains(t, c.refused("apply", "stale.plan"), "stale", "local.NodeGroup/workers")
		c.ok("plan", "--detailed-exitcode")
		c.expectNodes("control-1", "workers-1", "workers-2", "workers-3")
	})
	c.step("the new worker's token got only its own certificate, which it can renew", func(*testing.T) {
		c.expectOnlyOwnCertificate("workers-3", "control-1")
		c.expectRenewal("workers-3")
	})
	c.step("Secrets are encrypted, though the spec says nothing", func(*testing.T) {
		c.kubectl("create", "secret", "generic", "sealed", "--from-literal=a=hidden-words")
		c.expectEncrypted("sealed")
		c.kubectl("delete", "secret", "sealed")
	})
	c.step("workers are drained before they go", func(t *testing.T) {
		c.kubectl("create", "poddisruptionbudget", "two", "--selector=app=two", "--min-available=1")
		c.edit("count: 3", "count: 1")
		apply, _ := c.applyUntil("waiting for workers-2 to drain", "--allow-delete")
		c.expectCall("one", "two", "workers-2")
		c.kubectl("delete", "poddisruptionbudget", "two")
		testrig.Must(t, apply.Wait())
		c.ok("plan", "--detailed-exitcode")
		c.expectNodes("control-1", "workers-1")
		testrig.Equal(t, "the pods", c.kubectl("get", "pods", "-o", "name"), "pod/one")
	})
	c.step("a worker killed behind planner's back is repaired", func(t *testing.T) {
		// As runc leaves a container that it is starting. In cgroup v1 a frozen process outlives SIGKILL.
		c.ssh("workers-1", "test ! -d /sys/fs/cgroup/freezer || echo FROZEN >/sys/fs/cgroup/freezer/kubepods.slice/freezer.state")
		c.kill("workers-1")
		testrig.Contains(t, c.converge(), `machines.workers-1 = "stopped" -> "running"`)
		c.expectCall("one", "one", "workers-1")
	})
	c.step("a change to running machines is shown, and can be held back", func(t *testing.T) {
		c.edit("maxPods: 64", "maxPods: 32")
		testrig.Contains(t, c.ok("plan"), "kubelet.maxPods = 64 -> 32", "# forces replacement", "replaces 1 of 1 machines")
		testrig.Contains(t, c.ok("apply", "--yes", "--no-rollout"), "holds back the replacement of workers-1")
		c.ok("plan", "--detailed-exitcode", "--no-rollout")
		testrig.Contains(t, c.transcript.String(), "outdated, and held back: workers-1")
		c.edit("maxPods: 32", "maxPods: 64")
		c.edit("tier: general", "tier: special")
		testrig.Lacks(t, c.converge(), "replaces")
		c.kubectl("get", "node", "-l", "tier=special", "-o", "jsonpath={.items[0].metadata.name}")
	})
	c.step("another store is refused", func(t *testing.T) {
		testrig.Contains(t, c.refused("apply", "--yes", "--store", c.path("other")), "belongs to the store in "+c.path("store"))
		testrig.Contains(t, c.refused("destroy", "--yes", "--lost-store", "--store", c.path("other")), "is this cluster's")
	})

	c.step("the keys are not destroyed apart from the machines", func(t *testing.T) {
		c.wrapper = []string{"env", "PLANNER_LOCAL_DIR=" + c.path("elsewhere")}
		defer func() { c.wrapper = nil }()
		testrig.Contains(t, c.refused("destroy", "--yes"), "are in "+c.path("local", c.name), "--lost-machines")
	})
	c.step("after a reboot of the host the machines start with their data", func(t *testing.T) {
		uid := c.kubectl("get", "pod", "one", "-o", "jsonpath={.metadata.uid}")
		c.kill("control-1", "workers-1")
		testrig.Must(t, syscall.Unmount(c.path("local", c.name, "netns"), syscall.MNT_DETACH))
		testrig.Contains(t, c.converge(), "~ local.Network/main", "~ local.LoadBalancer/api", "0 to create, 6 to update")
		c.expectCall("one", "one", "workers-1")
		testrig.Equal(t, "the pod's UID", c.kubectl("get", "pod", "one", "-o", "jsonpath={.metadata.uid}"), uid)
	})
	c.step("a tampered node config stops nodeup", func(t *testing.T) {
		c.ssh("workers-1", "sed -i s/workers/altered/ /etc/planner/config.json")
		testrig.Contains(t, c.refused("ssh", "workers-1", "planner nodeup"),
			"/etc/planner/config.json has been tampered with", "nothing from it was used")
	})
	c.step("a group goes only with --allow-delete", func(t *testing.T) {
		spec, _, _ := strings.Cut(c.read("cluster.yaml"), "    - name: workers")
		c.write("cluster.yaml", spec)
		testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
		c.converge("--allow-delete")
		c.expectNodes("control-1")
	})
}

// kill cuts the power of this test's machines.
func (c *cluster) kill(machines ...string) {
	pids := c.pids()
	for _, name := range machines {
		if pids[name] == 0 {
			c.t.Fatalf("%s is not running", name)
		}
		testrig.Must(c.t, syscall.Kill(pids[name], syscall.SIGKILL))
		for c.pids()[name] != 0 {
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// hostSettings returns what a cluster must leave alone.
func hostSettings(t *testing.T) map[string]string {
	settings := map[string]string{}
	for _, command := range []string{"ip -brief link", "ip route show table all", "ip rule", "iptables -S", "iptables -t nat -S"} {
		words := strings.Fields(command)
		output, err := exec.Command(words[0], words[1:]...).Output()
		testrig.Must(t, err)
		settings[command] = string(output)
	}
	for _, pattern := range []string{
		"vm/overcommit_memory", "vm/panic_on_oom",
		"kernel/panic*", "kernel/pid_max", "kernel/core_pattern", "kernel/keys/*",
		"fs/protected_*", "fs/file-max",
		"net/ipv4/ip_forward", "net/bridge/*", "net/netfilter/nf_conntrack_max",
	} {
		paths, _ := filepath.Glob("/proc/sys/" + pattern)
		for _, path := range paths {
			value, err := os.ReadFile(path)
			testrig.Must(t, err)
			settings[path] = string(value)
		}
	}
	return settings
}
