//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// A hetznerCluster is named edge. planner and kubectl run on its datacenter's internet.
type hetznerCluster struct {
	*cluster
	*hetznerrig.Datacenter
	endpoint, assets string
	fuse             testrig.Fuse
}

// newHetznerCluster takes the provider's fields, the network's, and the rest of the spec.
func newHetznerCluster(t *testing.T, provider, network, rest string) *hetznerCluster {
	c := &hetznerCluster{cluster: &cluster{t: t, name: "edge", dir: t.TempDir()}, Datacenter: hetznerrig.StartDatacenter(t)}
	c.endpoint = c.Serve("127.0.0.1", c.fuse.Handler(c.Project))
	c.assets = testrig.Tool(t, ".tools/assets")
	c.as(hetznerrig.Token)
	c.write("cluster.yaml", fmt.Sprintf(`apiVersion: planner/v1
kind: Cluster
metadata: {name: edge}
spec:
  provider:
    hetzner: {location: fsn1, %s}
  network: {sshAccess: [%s], %s}%s`, provider, hetznerrig.Operator, network, rest))
	return c
}

func (c *hetznerCluster) as(token string) {
	c.wrapper = slices.Concat(c.Enter(), awsEnvironment, []string{
		"HCLOUD_TOKEN=" + token, "HCLOUD_ENDPOINT=" + c.endpoint, "PLANNER_ASSETS=" + c.assets,
	})
	c.kubectlWrapper = c.Enter()
}

// noControllers leaves out the add-ons, whose images cannot be pulled here.
const noControllers = "cloudController: false, csiDriver: false"

// loadBusybox gives servers the image of the tests' pods.
func (c *hetznerCluster) loadBusybox(servers ...string) {
	c.loadImages(testrig.Tool(c.t, ".tools/images/busybox.tar"), servers...)
}

func (c *hetznerCluster) loadImages(path string, servers ...string) {
	t := c.t
	for _, server := range servers {
		tarball, err := os.Open(path)
		testrig.Must(t, err)
		cmd := c.command("ssh", server, "--", "ctr --namespace k8s.io images import -")
		cmd.Stdin = tarball
		output, err := cmd.CombinedOutput()
		if err := errors.Join(err, tarball.Close()); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
}

// expectPodsToTalk runs a pod on each of two servers, named here and there, and has each call the other by its Service.
func (c *hetznerCluster) expectPodsToTalk(one, other string) {
	c.loadBusybox(one, other)
	c.runPods(pod("here", one) + pod("there", other))
	c.expectCall("here", "there", other)
	c.expectCall("there", "here", one)
}

// isOpen reports whether the operator can connect to a server's public address.
func (c *hetznerCluster) isOpen(server string, port int) bool {
	return c.Run(fmt.Sprintf("timeout 1 bash -c ': </dev/tcp/%s/%d'", c.Servers()[server].PublicNet.IPv4.IP, port)) == nil
}

func (c *hetznerCluster) nodeAddress(node string) string {
	return c.kubectl("get", "node", node, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
}

// api is the project as its owner's other tools see it.
func (c *hetznerCluster) api() *hetznerapi.Project {
	return c.Open("edge", new(testrig.Fuse), 100*time.Millisecond)
}

func (c *hetznerCluster) expectDestroyToLeaveNothing() {
	c.step("destroy leaves nothing", func(t *testing.T) {
		c.ok("destroy", "--yes")
		testrig.Equal(t, "the project", c.Inventory(), nil)
		left, _ := os.ReadDir(c.path("store", "edge"))
		testrig.Equal(t, "the files in the store", len(left), 0)
		testrig.Lacks(t, c.transcript.String(), hetznerrig.Token, "PRIVATE KEY")
	})
}
