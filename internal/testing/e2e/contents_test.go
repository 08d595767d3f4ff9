//go:build e2e && linux

package e2e

import (
	"os"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// The workers start as a cloud's do: with no network, and a taint that only its controller removes.
const contentsSpec = `
  provider:
    local: {egress: false, preloadImages: [busybox.tar]}
  kubernetes: {version: 1.34.3}
  network: {cni: flannel}
  nodeGroups:
    - {name: control, role: control-plane}
    - {name: workers, taints: ["node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule"]}
  addons:
    - {name: flannel, chart: charts/network}
    - {name: cloud, namespace: kube-system, chart: charts/cloud, bootstrap: true}
    - {name: web, namespace: shop, chart: charts/web, values: {greeting: hello}}
---
` + widget + "\n---\n" + widgetDefinition + "\n---\n" + shopNamespace

func TestOneApplyFillsALocalCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, contentsSpec)
	testrig.Must(t, os.CopyFS(c.path("charts"), os.DirFS("testdata/charts")))
	greeting := func(want string) {
		c.eventually(want, "-n", "shop", "exec", "deployment/web", "--", "sh", "-c", "echo $GREETING")
	}

	c.step("the nodes get their network and lose their taint through add-ons alone", func(t *testing.T) {
		testrig.Contains(t, c.converge("--verbose"), `values.podCidr = "10.244.0.0/16"`)
		testrig.Equal(t, "the ready pods", c.get("{.status.readyReplicas}", "-n", "shop", "deployment/web"), "1")
		testrig.Equal(t, "the pod's node", c.get("{.items[*].spec.nodeName}", "-n", "shop", "pods"), "workers-1")
		testrig.Lacks(t, c.get("{.spec.taints}", "node/workers-1"), "uninitialized")
		testrig.Equal(t, "the widget's size", c.get("{.spec.size}", "-n", "shop", "widget/small"), "1")
		testrig.Equal(t, "the networks", c.ssh("workers-1", "ls /etc/cni/net.d"), "10-addon.conflist")
		testrig.Contains(t, c.ok("status"), "workers-1  cni/addon  v1.8.0: bridge, host-local, loopback")
		greeting("hello")
	})

	c.step("a new value upgrades the release", func(t *testing.T) {
		c.edit("greeting: hello", "greeting: goodbye")
		testrig.Contains(t, c.converge(),
			`values.greeting = "hello" -> "goodbye"`, "~ Object/Deployment.apps/shop/web", "0 to create, 2 to update")
		greeting("goodbye")
	})

	c.step("with its API server down the plan is incomplete, and one apply does everything", func(t *testing.T) {
		c.kill("control-1")
		c.edit("    - {name: web, namespace: shop, chart: charts/web, values: {greeting: goodbye}}\n", "")
		plan, complaint, err := c.run("plan")
		testrig.Fails(t, err, "exit status 1")
		testrig.Contains(t, complaint, "the plan is incomplete")
		testrig.Contains(t, plan, "This plan is incomplete", "not planned: Object/Namespace/shop", "0 to delete")
		testrig.Contains(t, c.converge("--allow-delete"), "- Addon/shop/web")
		c.expectGone("-n", "shop", "deployments,secrets")
	})
}
