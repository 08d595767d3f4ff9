//go:build e2e && linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const (
	pinnedRuntime = "containerd://2"
	// imagesRuntime is Debian's package, which the machine image has.
	imagesRuntime   = "containerd://1"
	containerdWaits = "pinned containerd 2 in place of the image's own waits for `planner apply --upgrade`"
)

// runtimes returns each Node's runtime with its major version, in the order of their names.
func (c *cluster) runtimes() (runtimes []string) {
	for version := range strings.FieldsSeq(c.kubectl("get", "nodes", "-o", "jsonpath={..nodeInfo.containerRuntimeVersion}")) {
		major, _, _ := strings.Cut(version, ".")
		runtimes = append(runtimes, major)
	}
	return runtimes
}

// expectVersion also checks that the API servers reach the kubelets, which a newer kubeadm allows in another way.
func (c *cluster) expectVersion(version string, nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		testrig.Equal(c.t, "the kubelet of "+node, c.get("{.status.nodeInfo.kubeletVersion}", "node", node), "v"+version)
		pods := []string{"-n", "kube-system", "pods", "--field-selector", "spec.nodeName=" + node}
		for image := range strings.FieldsSeq(c.get("{.items[*].spec.containers[*].image}", pods...)) {
			if strings.Contains(image, "/kube-") {
				testrig.Contains(c.t, image, ":v"+version)
			}
		}
		proxy := c.get("{.items[0].metadata.name}", append(pods, "--selector", "k8s-app=kube-proxy")...)
		testrig.Contains(c.t, c.kubectl("-n", "kube-system", "logs", proxy), "v"+version)
	}
}

func TestUpgradeToTheNewestMinor(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, rollingSpec)
	c.converge()
	traffic := c.startTraffic(t)

	c.step("no minor can be skipped", func(t *testing.T) {
		c.edit("1.34.3", "1.36.3")
		testrig.Contains(t, c.refused("plan"), "no minor version can be skipped; apply 1.35 first")
		c.edit("1.36.3", "1.34.3")
	})
	for _, upgrade := range []struct{ from, to string }{{"1.34.3", "1.35.4"}, {"1.35.4", "1.36.3"}} {
		c.step("to "+upgrade.to+", and no call fails", func(t *testing.T) {
			c.edit(upgrade.from, upgrade.to)
			testrig.Contains(t, c.converge(), "replaces 1 of 1 machines", "replaces 2 of 2 machines")
			testrig.Equal(t, "the calls that failed", traffic.audit(), nil)
			c.expectNodes("control-1", "web-1", "web-2")
			c.expectEtcdMembers("control-1")
			c.expectVersion(upgrade.to, "control-1", "web-1", "web-2")
			testrig.Equal(t, "the runtimes", c.runtimes(), slices.Repeat([]string{pinnedRuntime}, 3))
		})
	}
}

func TestAnOlderClusterGetsContainerdWithUpgrade(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, `
  provider: {local: {egress: false}}
  kubernetes: {version: 1.34.3, encryptSecrets: false}
  nodeGroups:
    - {name: control, role: control-plane}
    - {name: old, count: 0}
`)
	c.program = buildRelease(t, firstRelease)
	c.ok("apply", "--yes")
	c.program = ""
	c.ok("kubeconfig", "--out", "kubeconfig")

	c.step("until then machines boot as they did, with either build of nodeup", func(t *testing.T) {
		before := c.pids()
		c.edit("{name: old, count: 0}", "{name: old}\n    - {name: young}")
		c.converge()
		testrig.Equal(t, "the new machines", c.replacedSince(before), []string{"old-1", "young-1"})
		testrig.Equal(t, "the runtimes", c.runtimes(), slices.Repeat([]string{imagesRuntime}, 3))
		_, warnings, err := c.run("plan")
		testrig.Must(t, err)
		testrig.Contains(t, warnings, containerdWaits)
	})
	c.step("with it every machine is replaced", func(t *testing.T) {
		testrig.Contains(t, c.ok("plan", "--upgrade", "--verbose"), "containerd.tgz")
		c.converge("--upgrade")
		testrig.Equal(t, "the runtimes", c.runtimes(), slices.Repeat([]string{pinnedRuntime}, 3))
		_, warnings, err := c.run("plan")
		testrig.Must(t, err)
		testrig.Lacks(t, warnings, containerdWaits)
	})
}

func TestAnImageNeedsNoContainerd(t *testing.T) {
	testrig.Soak(t)
	const bare = `userData: [{name: bare, type: text/cloud-config, content: "#cloud-config\nbootcmd: [dpkg --purge containerd runc]\n"}]`
	c := newHetznerCluster(t, noControllers, "apiAccess: [0.0.0.0/0]", oneOfEach)
	c.edit("name: web,", "name: web, "+bare+",")
	c.converge()
	testrig.Equal(t, "the runtimes", c.runtimes(), []string{pinnedRuntime, pinnedRuntime})
	packaged := c.ssh("edge-web-1", "ls /usr/*bin/containerd /usr/*bin/runc 2>/dev/null; readlink /usr/bin/ctr")
	testrig.Equal(t, "what is where a package would be", strings.Fields(packaged), []string{"/usr/local/bin/ctr"})
	// This server's image has kept its own, which is not the one that runs.
	testrig.Contains(t, c.ssh("edge-control-1", "ls /usr/bin/containerd && pgrep -a containerd"),
		"/usr/local/bin/containerd\n", "/usr/local/bin/containerd-shim-runc-v2")
	c.expectPodsToTalk("edge-web-1", "edge-control-1")
	c.expectDestroyToLeaveNothing()
}
