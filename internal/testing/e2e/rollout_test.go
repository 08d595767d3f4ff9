//go:build e2e && linux

package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/testing/testrig"
)

const rollingSpec = `
  provider:
    local: {egress: false, preloadImages: [busybox.tar]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, count: 1}
    - {name: web, count: 2, kubelet: {maxPods: 64}}
`

// killAt kills a command once it has reported some progress.
func (c *cluster) killAt(progress string, args ...string) {
	c.t.Helper()
	cmd, _ := c.runUntil(progress, append(args, "--yes")...)
	testrig.Must(c.t, cmd.Process.Kill())
	testrig.Fails(c.t, cmd.Wait(), "killed")
}

// replacedSince returns the machines that have another process than they had.
func (c *cluster) replacedSince(before map[string]int) []string {
	now := c.pids()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(name string) bool { return now[name] == before[name] })
}

// lose deletes a machine behind planner's back.
func (c *cluster) lose(name string) {
	c.kill(name)
	testrig.Must(c.t, machines.Open(afero.NewOsFs(), c.path("local", c.name)).DeleteMachine(c.t.Context(), name))
}

// listEtcdMembers is a command for a control plane.
const listEtcdMembers = "cd /etc/kubernetes/pki/etcd && " +
	"curl -s --cacert ca.crt --cert peer.crt --key peer.key -d {} https://127.0.0.1:2379/v3/cluster/member/list"

func (c *cluster) expectEtcdMembers(names ...string) {
	c.t.Helper()
	members := c.ssh(names[0], listEtcdMembers)
	testrig.Contains(c.t, members, names...)
	testrig.Equal(c.t, "the members of etcd", strings.Count(members, "peerURLs"), len(names))
	testrig.Lacks(c.t, members, "isLearner")
}

func TestWorkerRollout(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, rollingSpec)
	c.converge()
	traffic := c.startTraffic(t)

	c.step("a kubelet change replaces only its group, and no call fails, though planner is killed", func(t *testing.T) {
		before := c.pids()
		c.edit("maxPods: 64", "maxPods: 32")
		testrig.Contains(t, c.ok("plan"), "replaces 2 of 2 machines", "kubelet.maxPods")
		c.killAt("draining web-1", "apply")
		c.converge()
		testrig.Equal(t, "the calls that failed", traffic.audit(), nil)
		testrig.Equal(t, "the new machines", c.replacedSince(before), []string{"web-1", "web-2"})
		c.expectNodes("control-1", "web-1", "web-2")
		testrig.Equal(t, "the capacities", c.kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.capacity.pods}"), "110 32 32")
	})
}

func TestStalledRollouts(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.Replace(rollingSpec, "count: 2", "rollout: {drainTimeout: 10s}", 1))
	c.converge()
	traffic := c.startTraffic(t)

	c.step("a machine that does not join stops the rollout, and reverting cleans up", func(t *testing.T) {
		const script = `, userData: [{name: broken, content: "#!/bin/sh\nexit 3\n"}]`
		before := c.pids()
		c.edit("{maxPods: 64}", "{maxPods: 64}"+script)
		testrig.Contains(t, c.refused("apply", "--yes"), "web-2 did not join")
		c.edit(script, "")
		testrig.Contains(t, c.converge(), "removes web-2")
		testrig.Equal(t, "the machines", c.pids(), before)
		testrig.Equal(t, "the calls that failed", traffic.audit(), nil)
	})
	c.step("a blocked drain names its budget, and can be forced", func(t *testing.T) {
		before := c.pids()
		c.kubectl("patch", "poddisruptionbudget", "web", "-p", `{"spec": {"minAvailable": 2}}`)
		testrig.Contains(t, c.refused("apply", "--yes", "--replace", "web-1"), "disruption budget web", "--force-drain")
		testrig.Contains(t, c.converge("--force-drain"), "replaces 1 of 1 machines")
		testrig.Equal(t, "the new machines", c.replacedSince(before), []string{"web-1"})
		c.expectNodes("control-1", "web-1")
		traffic.audit()
	})
}

func TestUpgrade(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.NewReplacer("1.34.3", "1.33.4", "count: 1", "count: 3").Replace(rollingSpec))
	c.converge()
	traffic := c.startTraffic(t)

	c.step("three control planes and two workers go to 1.34 in one apply", func(t *testing.T) {
		c.edit("1.33.4", "1.34.3")
		testrig.Contains(t, c.refused("plan", "--only", "web"), "newer than a control plane that is held back")
		testrig.Contains(t, c.converge(), "replaces 3 of 3 machines", "replaces 2 of 2 machines", "kubernetes")
		traffic.audit()
		c.expectNodes("control-1", "control-2", "control-3", "web-1", "web-2")
		c.expectEtcdMembers("control-1", "control-2", "control-3")
		testrig.Lacks(t, c.kubectl("get", "nodes")+c.kubectl("get", "pods", "-A", "-o", "jsonpath={..containers[*].image}"), "v1.33")
		testrig.Equal(t, "the snapshots", len(strings.Fields(c.ok("snapshot", "--list"))), 1)
	})
	c.step("it cannot go back", func(t *testing.T) {
		c.edit("1.34.3", "1.33.4")
		testrig.Contains(t, c.refused("plan"), "cannot go back")
		c.edit("1.33.4", "1.34.3")
	})
}

func TestControlPlaneRollouts(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.Replace(rollingSpec, "count: 2", "count: 1", 1))
	c.converge()
	traffic := c.startTraffic(t)

	c.step("the only one is replaced, though planner is killed", func(t *testing.T) {
		c.edit("1.34.3}", "1.34.3, apiServer: {args: {event-ttl: 2h}}}")
		c.killAt("waiting for control-2 to join", "apply")
		c.killAt("removing control-1", "apply")
		c.converge()
		traffic.audit()
		c.expectNodes("control-1", "web-1")
		c.expectEtcdMembers("control-1")
		testrig.Contains(t, c.ssh("control-1", "cat /etc/kubernetes/manifests/kube-apiserver.yaml"), "--event-ttl=2h")
	})
	c.step("one grows to three, of which a dead one is replaced", func(t *testing.T) {
		c.edit("control-plane, count: 1", "control-plane, count: 3")
		c.converge()
		c.lose("control-2")
		testrig.Contains(t, c.converge(), "takes control-2 out of etcd")
		traffic.audit()
		c.expectEtcdMembers("control-1", "control-2", "control-3")
	})
	c.step("three shrink to one", func(t *testing.T) {
		c.edit("control-plane, count: 3", "control-plane, count: 1")
		testrig.Contains(t, c.converge(), "drains and removes control-2, control-3")
		traffic.audit()
		c.expectNodes("control-1", "web-1")
		c.expectEtcdMembers("control-1")
	})
}

func TestRotation(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.Replace(rollingSpec, "count: 2", "count: 1", 1))
	c.converge()
	traffic := c.startTraffic(t)
	old := c.read("kubeconfig")
	rotate := func(flags ...string) {
		c.ok(append([]string{"rotate", "kubernetes-ca", "--yes"}, flags...)...)
		traffic.login()
		traffic.audit()
	}

	c.step("a stage can be undone", func(t *testing.T) {
		before := c.pids()
		rotate()
		testrig.Contains(t, c.ok("status", "-o", "json"), `"stage": "add"`)
		rotate("--undo")
		testrig.Equal(t, "the machines", c.pids(), before)
	})
	c.step("trust is finished by an apply after a kill", func(t *testing.T) {
		c.killAt("removing control-1", "rotate", "kubernetes-ca", "--to", "trust")
		c.converge()
		testrig.Contains(t, c.ok("status", "-o", "json"), `"stage": "trust"`)
		traffic.login()
		traffic.audit()
	})
	c.step("promote", func(*testing.T) { rotate() })
	c.step("after distrust the old CA's clients are rejected", func(t *testing.T) {
		asOld := func() string {
			c.write("old", old)
			answer, _ := testrig.NewKubectl(t, c.path("old")).Try("--insecure-skip-tls-verify", "get", "nodes")
			return answer
		}
		testrig.Contains(t, asOld(), "web-1")
		rotate()
		testrig.Contains(t, asOld(), "logged in")
		c.ok("plan", "--detailed-exitcode")
		c.expectNodes("control-1", "web-1")
	})
}

func TestRotationOfTheOtherKeysets(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.Replace(rollingSpec, "count: 2", "count: 1", 1))
	c.edit("1.34.3", "1.34.3, encryptSecrets: true")
	c.converge()
	traffic := c.startTraffic(t)
	c.kubectl("create", "secret", "generic", "kept", "--from-literal=a=b")
	for _, keyset := range []string{"secrets-encryption", "etcd-ca", "service-account", "front-proxy-ca", "ssh"} {
		c.step(keyset, func(t *testing.T) {
			before := c.read("store", c.name, "keysets", keyset+".json")
			c.ok("rotate", keyset, "--to", "distrust", "--yes")
			traffic.audit()
			c.ok("plan", "--detailed-exitcode")
			c.expectEtcdMembers("control-1")
			testrig.Equal(t, "the Secret", c.kubectl("get", "secret", "kept", "-o", "jsonpath={.data.a}"), "Yg==")
			if c.read("store", c.name, "keysets", keyset+".json") == before {
				t.Error("the keyset has not changed")
			}
		})
	}
}

func TestRestore(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.Replace(rollingSpec, "1.34.3", "1.34.3, encryptSecrets: true", 1))
	c.converge()
	traffic := c.startTraffic(t)
	c.kubectl("create", "secret", "generic", "kept", "--from-literal=a=b")
	name := strings.TrimSpace(c.ok("snapshot"))
	c.kubectl("create", "configmap", "later")
	before := c.pids()

	c.step("restore needs consent while a control plane is left", func(t *testing.T) {
		testrig.Contains(t, c.refused("restore", "--yes"), "--allow-delete")
		testrig.Contains(t, c.ok("status"), "napshot")
	})
	c.step("apply refuses without any", func(t *testing.T) {
		c.lose("control-1")
		testrig.Contains(t, c.refused("apply", "--yes"), "an empty cluster is never started", "planner restore")
		testrig.Equal(t, "the new machines", c.replacedSince(before), []string{})
	})
	c.step("a restore that is declined is not on record", func(t *testing.T) {
		record := c.read("store", c.name, "initialisation.json")
		testrig.Contains(t, c.decline("restore"), "from the snapshot "+name)
		testrig.Equal(t, "the record", c.read("store", c.name, "initialisation.json"), record)
	})
	c.step("restore brings the objects back, and the workers rejoin", func(t *testing.T) {
		c.killAt("waiting for control-1 to join", "restore", name)
		c.converge()
		c.expectNodes("control-1", "web-1", "web-2")
		testrig.Equal(t, "the new machines", c.replacedSince(before), []string{"control-1"})
		testrig.Equal(t, "the Secret", c.kubectl("get", "secret", "kept", "-o", "jsonpath={.data.a}"), "Yg==")
		testrig.Lacks(t, c.kubectl("get", "configmaps"), "later")
		c.runPods(pod("one", "web-1") + pod("two", "web-2"))
		c.expectCall("one", "two", "web-2")
		traffic.awaitCalls()
		_, err := os.Stat(c.path("store", c.name, "secrets", "snapshots", name+".db.gz"))
		testrig.Must(t, err)
	})
}

func TestRestoreOverAControlPlane(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.Replace(rollingSpec, "count: 2", "count: 1", 1))
	const declared = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: declared}, data: {version: one}}\n"
	c.write("cluster.yaml", c.read("cluster.yaml")+declared)
	c.converge()
	first := strings.TrimSpace(c.ok("snapshot"))
	c.kubectl("create", "configmap", "later")
	c.edit("version: one", "version: two")
	c.converge()
	before := c.pids()

	c.step("one that is running goes after a last snapshot, though planner is killed", func(t *testing.T) {
		testrig.Contains(t, c.decline("restore"), "Machine/control-1", "forgets every change", "takes a last snapshot")
		testrig.Equal(t, "the snapshots", strings.Fields(c.ok("snapshot", "--list")), []string{first})
		c.killAt("saved the snapshot", "restore", "--allow-delete")
		testrig.Contains(t, c.ok("restore", "--yes"), "from the snapshot "+first, `"one" -> "two"`)
		c.ok("plan", "--detailed-exitcode")
		c.expectNodes("control-1", "web-1")
		testrig.Equal(t, "the new machines", c.replacedSince(before), []string{"control-1"})
		testrig.Lacks(t, c.kubectl("get", "configmaps"), "later")
	})
	c.step("one whose disk is removed goes too, and the last snapshot undoes the first restore", func(t *testing.T) {
		c.kill("control-1")
		testrig.Must(t, os.RemoveAll(c.path("local", c.name, "machines", "control-1")))
		c.ok("restore", "--yes", "--allow-delete")
		c.ok("plan", "--detailed-exitcode")
		c.expectNodes("control-1", "web-1")
		testrig.Contains(t, c.kubectl("get", "configmaps"), "later")
	})
}

func TestRestoreOnHetzner(t *testing.T) {
	testrig.Soak(t)
	c := newHetznerCluster(t, "csiDriver: false, communication: wireguard", "apiAccess: [0.0.0.0/0]", oneOfEach)
	c.converge()
	c.ok("snapshot")
	c.kubectl("create", "configmap", "later")
	before := c.Servers()

	c.ok("restore", "--yes", "--allow-delete")
	c.ok("plan", "--detailed-exitcode")
	c.expectNodes("edge-control-1", "edge-web-1")
	for name, server := range c.Servers() {
		testrig.Equal(t, "whether "+name+" is new", server.ID != before[name].ID, name == "edge-control-1")
	}
	testrig.Lacks(t, c.kubectl("get", "configmaps"), "later")
	testrig.Equal(t, "the snapshots", len(strings.Fields(c.ok("snapshot", "--list"))), 2)
	c.expectPodsToTalk("edge-web-1", "edge-control-1")
	c.expectDestroyToLeaveNothing()
}
