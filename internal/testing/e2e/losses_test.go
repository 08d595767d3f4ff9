//go:build e2e && linux

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// volumeOn returns a volume in a folder of a Node.
func volumeOn(node string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  storageClassName: manual, hostPath: {path: /var/data, type: DirectoryOrCreate},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}}}
`, node)
}

const storeOnVolume = `---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: store}, spec: {selector: {matchLabels: {app: store}},
  template: {metadata: {labels: {app: store}}, spec: {terminationGracePeriodSeconds: 1,
    containers: [{name: store, image: "localhost/busybox:test", command: [sleep, "100000"], volumeMounts: [{name: d, mountPath: /data}]}]}},
  volumeClaimTemplates: [{metadata: {name: d}, spec: {storageClassName: manual, accessModes: [ReadWriteOnce],
    resources: {requests: {storage: 1Gi}}}}]}}
`

// budgetOf returns a PodDisruptionBudget that lets no pod of an app be evicted.
func budgetOf(app string) string {
	return fmt.Sprintf(`---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s},
  spec: {maxUnavailable: 0, selector: {matchLabels: {app: %[1]s}}}}
`, app)
}

func TestWhatGoesWithAMachine(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.Replace(rollingSpec, "count: 2", "count: 1", 1))
	c.converge()
	c.runPods(volumeOn("web-1") + storeOnVolume + pod("bare", "web-1"))
	c.kubectl("rollout", "status", "statefulset/store", "--timeout=3m")
	c.kubectl("exec", "store-0", "--", "sh", "-c", "echo precious >/data/file")
	before := c.pids()

	c.step("the plan names the volume, the pod and the budget, and the apply needs consent", func(t *testing.T) {
		c.runPods(budgetOf("store"))
		c.edit("maxPods: 64", "maxPods: 32")
		testrig.Contains(t, c.ok("plan", "-o", "json"), "PersistentVolume/data", "Pod/default/bare",
			"PodDisruptionBudget/default/store lets no pod leave web-1")
		testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
		testrig.Equal(t, "the machines", c.pids(), before)
		c.kubectl("delete", "poddisruptionbudget", "store")
	})
	c.step("a plan with a kubeconfig finds them with no key", func(t *testing.T) {
		keys, err := fs.Glob(os.DirFS(c.dir), "store/*/secrets/kubernetes-ca/*")
		testrig.Must(t, err)
		defer c.write(keys[0], c.read(keys[0]))
		c.write(keys[0], "unreadable")
		testrig.Contains(t, c.ok("plan", "-o", "json", "--kubeconfig", "kubeconfig"), "PersistentVolume/data")
	})
	c.step("the claim is then Lost, until it is pointed at the volume again", func(*testing.T) {
		c.converge("--allow-delete")
		c.eventually("Lost", "get", "persistentvolumeclaim", "d-store-0")
		c.eventually("Pending", "get", "pod", "store-0")
		c.ssh("web-1", "mkdir -p /var/data && echo restored >/var/data/file")
		c.kubectl("patch", "persistentvolume", "data", "--patch", `{"spec": {"claimRef": null}}`)
		c.eventually("restored", "exec", "store-0", "--", "cat", "/data/file")
	})
	c.step("a kubelet that refuses its settings says why", func(t *testing.T) {
		const settings = `maxPods: 32, serverTLSBootstrap: true, featureGates: {RotateKubeletServerCertificate: false}`
		c.edit("maxPods: 32", settings)
		testrig.Contains(t, c.refused("apply", "--yes", "--allow-delete"),
			"web-2 did not join: the kubelet exited", "requires feature gate")
		c.edit(settings, "maxPods: 32")
		c.converge()
	})
	c.step("the last workers need consent, and a removed group keeps its timeout", func(t *testing.T) {
		c.edit("name: web,", "name: web, rollout: {drainTimeout: 3s},")
		c.converge()
		c.runPods(budgetOf("store"))
		c.edit("count: 1, kubelet", "count: 0, kubelet")
		testrig.Contains(t, c.ok("plan", "-o", "json"), "loses its last machine")
		spec, _, _ := strings.Cut(c.read("cluster.yaml"), "    - {name: web")
		c.write("cluster.yaml", spec)
		testrig.Contains(t, c.refused("apply", "--yes", "--allow-delete"), "gave up after 3s of waiting for web-1 to drain")
	})
}
