//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// stderrOf returns the warnings, the progress and the outcome of a command that must succeed.
func (c *cluster) stderrOf(args ...string) string {
	c.t.Helper()
	stdout, stderr, err := c.run(args...)
	if err != nil {
		c.t.Fatalf("planner %s: %v\n%s%s", strings.Join(args, " "), err, stdout, stderr)
	}
	return stderr
}

// plannedFields returns each field that the plan changes, after its task's address.
func (c *cluster) plannedFields() (fields []string) {
	var plan engine.Plan
	testrig.Must(c.t, json.Unmarshal([]byte(c.ok("plan", "-o", "json")), &plan))
	for _, change := range plan.Changes {
		for _, field := range change.Fields {
			fields = append(fields, string(change.Address)+" "+field.Path)
		}
	}
	return fields
}

// repair applies one plan, after which the cluster must be ready and the next plan empty.
func (c *cluster) repair() {
	c.t.Helper()
	progress := c.stderrOf("apply", "--yes")
	testrig.Contains(c.t, progress, "The cluster "+c.name+" is ready")
	testrig.Lacks(c.t, progress, "Planning again")
	testrig.Equal(c.t, "the next plan", c.plannedFields(), nil)
}

// setReady writes a Node's Ready condition, as its kubelet or the controller manager would.
func setReady(kubectl testrig.Kubectl, node, status string) {
	patch := fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": %q}]}}`, status)
	kubectl.Run("patch", "node", node, "--subresource=status", "-p", patch)
}

func startOtherCluster(t *testing.T) *testrig.ControlPlane {
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(t, err)
	return testrig.StartAPIServer(t, key)
}

// A nodeEdit is one thing that someone does to a Node with kubectl. NODE stands for its name.
type nodeEdit struct {
	command string
	// fields are those that the plan must then show: none if the edit touches nothing that is declared.
	fields []string
}

// These edits go with lifecycleSpec.
var (
	anyNodeEdits = []nodeEdit{
		{command: "label --overwrite node NODE theirs=RANDOM"},
		{command: "annotate --overwrite node NODE tier=RANDOM"},
		{command: "taint --overwrite node NODE theirs=RANDOM:PreferNoSchedule"},
	}
	workerEdits = append([]nodeEdit{
		{"label --overwrite node NODE tier=RANDOM", []string{"labels.tier"}},
		{"label --overwrite node NODE tier=", []string{"labels.tier"}},
		{"label node NODE tier-", []string{"labels.tier"}},
		{"label node NODE node-role.kubernetes.io/worker-", []string{`labels["node-role.kubernetes.io/worker"]`}},
		{"taint node NODE soft-", []string{"taints"}},
		{"taint --overwrite node NODE soft=RANDOM:PreferNoSchedule", []string{"taints"}},
		{"delete node NODE", []string{"status", `labels["node-role.kubernetes.io/worker"]`, "labels.tier", "taints"}},
	}, anyNodeEdits...)
	controlPlaneEdits = append([]nodeEdit{
		{"label node NODE node-role.kubernetes.io/control-plane-", []string{`labels["node-role.kubernetes.io/control-plane"]`}},
		{"taint node NODE node-role.kubernetes.io/control-plane-", []string{"taints"}},
		{"delete node NODE", []string{
			"status", `labels["node-role.kubernetes.io/control-plane"]`, "taints",
			`labels["node.kubernetes.io/exclude-from-external-load-balancers"]`,
		}},
	}, anyNodeEdits...)
)

// marksOf returns the declared labels and taints of a Node, and those that the edits add. It does not go through planner.
func (c *cluster) marksOf(node string) (declared, theirs []string) {
	const template = `{{range $k, $v := .metadata.labels}}{{$k}}={{$v}} {{end}}` +
		`{{range .spec.taints}}{{.key}}={{or .value ""}}:{{.effect}} {{end}}`
	for mark := range strings.FieldsSeq(c.kubectl("get", "node", node, "-o", "go-template="+template)) {
		switch {
		case strings.HasPrefix(mark, "theirs="):
			theirs = append(theirs, mark)
		case !strings.HasPrefix(mark, "node.kubernetes.io/not-ready") && !strings.HasPrefix(mark, "node.kubernetes.io/unreachable"):
			declared = append(declared, mark)
		}
	}
	slices.Sort(declared)
	slices.Sort(theirs)
	return declared, theirs
}

// editNodesAtRandom edits one or more Nodes in each round, and expects exactly the declared fields to be planned and repaired.
func (c *cluster) editNodesAtRandom(seed uint64, rounds int) {
	t, random := c.t, rand.New(rand.NewPCG(seed, 0))
	nodes, original := []string{"control-1", "workers-1", "workers-2"}, map[string][]string{}
	for _, node := range nodes {
		original[node], _ = c.marksOf(node)
	}
	for round := range rounds {
		var want []string
		kept := map[string][]string{}
		for _, i := range random.Perm(len(nodes))[:1+random.IntN(len(nodes))] {
			node, edits := nodes[i], workerEdits
			group, _, _ := strings.Cut(node, "-")
			if group == "control" {
				edits = controlPlaneEdits
			}
			edit := edits[random.IntN(len(edits))]
			command := strings.NewReplacer("NODE", node, "RANDOM", fmt.Sprint("v", random.Uint32())).Replace(edit.command)
			t.Logf("seed %d, round %d: kubectl %s", seed, round, command)
			c.kubectl(strings.Fields(command)...)
			for _, field := range edit.fields {
				want = append(want, "Nodes/"+group+" "+node+"."+field)
			}
			if !strings.HasPrefix(command, "delete") {
				_, kept[node] = c.marksOf(node)
			}
		}
		testrig.Equal(t, "the plan", slices.Sorted(slices.Values(c.plannedFields())), slices.Sorted(slices.Values(want)))
		if len(want) > 0 {
			c.repair()
		}
		for _, node := range nodes {
			declared, theirs := c.marksOf(node)
			testrig.Equal(t, "the marks of "+node, declared, original[node])
			if before, wasEdited := kept[node]; wasEdited {
				testrig.Equal(t, "the marks that others gave "+node, theirs, before)
			}
		}
	}
}

func (c *cluster) expectRegisteredNodeMarkedAgain() {
	original, _ := c.marksOf("workers-1")
	c.kubectl("delete", "node", "workers-1")
	c.ssh("workers-1", "systemctl restart kubelet")
	c.eventually("node/workers-1", "get", "nodes", "-o", "name")
	testrig.Contains(c.t, c.ok("plan"), "~ Nodes/workers", "workers-1.labels.tier", `(none) -> "general"`)
	c.repair()
	marks, _ := c.marksOf("workers-1")
	testrig.Equal(c.t, "the marks", marks, original)
}

// expectKubeletRestarted stops one. With hurry it does what the controller manager would most of a minute later.
func (c *cluster) expectKubeletRestarted(node string, hurry bool) {
	c.ssh(node, "systemctl stop kubelet")
	if hurry {
		setReady(testrig.NewKubectl(c.t, c.path("kubeconfig"), c.kubectlWrapper...), node, "Unknown")
	}
	c.eventually("NotReady", "get", "node", node)
	testrig.Contains(c.t, c.ok("plan"), node+`.status = "NotReady: its kubelet does not report" -> "running"`,
		"restarts the kubelet of "+node)
	c.repair()
	testrig.Equal(c.t, "the kubelet", c.ssh(node, "systemctl is-active kubelet"), "active")
}

// expectAddonsMadeAgain deletes all that they consist of. After the apply they must be running, with no further wait.
func (c *cluster) expectAddonsMadeAgain() {
	c.kubectl(append([]string{"-n", "kube-system", "delete", "--wait=false"}, slices.Sorted(maps.Keys(addonObjects))...)...)
	testrig.Contains(c.t, c.ok("plan"), "~ SystemAddon/coredns", "~ SystemAddon/kube-proxy", `"missing" -> "present"`)
	testrig.Equal(c.t, "the objects in the plan", len(c.plannedFields()), len(addonObjects))
	c.repair()
	testrig.Lacks(c.t, "["+c.get("{.status.availableReplicas}", "-n", "kube-system", "deployment/coredns")+"]", "[]")
	testrig.Equal(c.t, "kube-proxy's pods", c.get("{.status.numberAvailable}", "-n", "kube-system", "daemonset/kube-proxy"), "3")
}

// expectEvictionToNeedConsent leaves the spec and the Nodes as it found them.
func (c *cluster) expectEvictionToNeedConsent() {
	const soft, both = `"soft=yes:PreferNoSchedule"`, `"soft=yes:PreferNoSchedule", "hard:NoExecute"`
	c.kubectl("run", "bare", "--image=none", `--overrides={"spec": {"nodeName": "workers-1", "terminationGracePeriodSeconds": 0}}`)
	c.edit(soft, both)
	testrig.Contains(c.t, c.ok("plan", "-o", "json"), "Pod/default/bare", "is evicted from workers-1 by the taint hard:NoExecute")
	testrig.Contains(c.t, c.refused("apply", "--yes"), "Nodes/workers", "--allow-delete")
	c.edit(both, soft)
	c.kubectl("delete", "pod", "bare")
}

// expectOnlyItsOwnKubeconfig also spoils every private key in the store, which a plan with --kubeconfig must not miss.
func (c *cluster) expectOnlyItsOwnKubeconfig() {
	t, other := c.t, startOtherCluster(c.t)
	for _, command := range [][]string{{"plan"}, {"why", "Nodes/workers"}} {
		complaint := c.refused(append(command, "--kubeconfig", other.Kubeconfig)...)
		testrig.Contains(t, complaint, other.Config.Host, "cannot be taken for the cluster "+c.name)
	}
	keys, err := filepath.Glob(c.path("store", c.name, "secrets", "*", "*.json"))
	testrig.Must(t, err)
	for _, path := range keys {
		key := readFile(t, path)
		testrig.Must(t, os.WriteFile(path, []byte("spoilt"), 0o600))
		defer func() { testrig.Must(t, os.WriteFile(path, []byte(key), 0o600)) }()
	}
	testrig.Contains(t, c.refused("plan"), "secrets/kubernetes-ca")
	testrig.Contains(t, c.ok("plan", "--detailed-exitcode", "--kubeconfig", "kubeconfig"), "No changes")
}

// TestNodesAndAddonsAreReadBack goes further than TestLifecycle has time to. Its parts go on after one has failed.
func TestNodesAndAddonsAreReadBack(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, lifecycleSpec)
	c.converge()
	part := func(name string, f func()) {
		t.Run(name, func(t *testing.T) {
			c.t = t
			f()
		})
	}
	part("another cluster's kubeconfig", c.expectOnlyItsOwnKubeconfig)
	part("random edits", func() { c.editNodesAtRandom(2, 20) })
	part("a Node that registers again", c.expectRegisteredNodeMarkedAgain)
	part("a stopped kubelet", func() { c.expectKubeletRestarted("control-1", false) })
	part("a stopped container runtime", func() {
		c.ssh("workers-1", "systemctl stop containerd")
		c.eventually("container runtime is down", "describe", "node", "workers-1")
		testrig.Contains(c.t, c.ok("plan"), "NotReady: its container runtime is down")
		c.repair()
	})
	part("deleted add-ons", c.expectAddonsMadeAgain)
	part("deleted accounts", func() {
		pods := strings.Fields(c.kubectl("-n", "kube-system", "get", "pods", "-l", "k8s-app in (kube-dns,kube-proxy)", "-o", "name"))
		c.kubectl("-n", "kube-system", "delete", "serviceaccount", "coredns", "kube-proxy")
		testrig.Contains(c.t, c.ok("plan"), "restarts its pods")
		c.repair()
		c.kubectl(append([]string{"-n", "kube-system", "wait", "--for=delete", "--timeout=1m"}, pods...)...)
	})
	part("a wrong image, where an upgrade has told kube-proxy's DaemonSet to replace no pod", func() {
		c.kubectl("-n", "kube-system", "patch", "daemonset/kube-proxy", "-p", `{"spec": {"updateStrategy": {"type": "OnDelete"}}}`)
		c.kubectl("-n", "kube-system", "set", "image", "daemonset/kube-proxy", "kube-proxy=localhost/none:1")
		c.kubectl("-n", "kube-system", "delete", "pods", "-l", "k8s-app=kube-proxy", "--field-selector=spec.nodeName=workers-1")
		c.eventually("localhost/none:1", "-n", "kube-system", "get", "pods", "-o", "jsonpath={.items[*].spec.containers[*].image}")
		testrig.Contains(c.t, c.ok("plan"), `DaemonSet/kube-proxy.image = "localhost/none:1" -> `)
		c.repair()
	})
	part("a taint that would evict a pod with no controller", c.expectEvictionToNeedConsent)
	part("an apply waits for DNS", func() {
		c.kubectl("-n", "kube-system", "patch", "deployment/coredns", "-p",
			`{"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 2}}, "template": {"spec": {"nodeSelector": {"dns": "here"}}}}}`)
		c.eventually("0/2", "-n", "kube-system", "get", "deployment/coredns")
		testrig.Contains(c.t, c.stderrOf("plan"), "CoreDNS has no available pod")
		apply, _ := c.applyUntil("waiting for it to be ready: CoreDNS has no available pod")
		c.kubectl("label", "node", "workers-2", "dns=here")
		testrig.Must(c.t, apply.Wait())
	})
}

func TestAClusterWithNoPodNetworkIsNotCalledReady(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, `
  provider: {local: {egress: false}}
  kubernetes: {version: 1.34.3}
  network: {cni: none}
  nodeGroups: [{name: control, role: control-plane}]
`)
	outcome := c.stderrOf("apply", "--yes")
	testrig.Lacks(t, outcome, "is ready")
	testrig.Contains(t, outcome, "is not ready: the Node control-1 is NotReady", "install a pod network", "CoreDNS has no available pod")
	c.ok("plan", "--detailed-exitcode")
}

func TestAnExistingClusterIsToldFromAnother(t *testing.T) {
	t.Parallel()
	plane, other := startOtherCluster(t), startOtherCluster(t)
	c := newExisting(t, plane)
	c.declare("", `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`)
	testrig.Contains(t, c.stderrOf("apply", "--yes"), "is ready")
	c.write("own", c.read("kubeconfig"))

	c.step("another cluster's file is refused, and its own is taken at any address", func(t *testing.T) {
		for _, p := range []*testrig.ControlPlane{plane, other} { // as a controller manager would
			authority := filepath.Join(filepath.Dir(p.Kubeconfig), "apiserver.crt")
			p.Run("-n", "kube-system", "create", "configmap", "kube-root-ca.crt", "--from-file=ca.crt="+authority)
		}
		complaint := c.refused("plan", "--kubeconfig", other.Kubeconfig)
		testrig.Contains(t, complaint, "the spec's own context leads to "+plane.Config.Host, "another CA")
		const byName = "tls-server-name: kubernetes\n    server: https://localhost"
		c.write("by-name", strings.Replace(c.read("own"), "server: https://127.0.0.1", byName, 1))
		testrig.Contains(t, c.ok("plan", "--kubeconfig", "by-name"), "No changes")
	})
	c.step("a Node that is NotReady is named in place of the word ready", func(t *testing.T) {
		c.write("node.yaml", `{apiVersion: v1, kind: Node, metadata: {name: theirs}}`)
		c.kubectl("create", "-f", "node.yaml")
		outcome := c.stderrOf("apply", "--yes")
		testrig.Contains(t, outcome, "is not ready: the Node theirs is NotReady")
		testrig.Lacks(t, outcome, "is ready")
	})
	c.step("without the spec's own kubeconfig, a cluster that it has never been applied to draws a warning", func(t *testing.T) {
		testrig.Must(t, os.Remove(c.path("kubeconfig")))
		warnings := c.stderrOf("plan", "--kubeconfig", other.Kubeconfig)
		testrig.Contains(t, warnings, "has never been applied to the cluster at "+other.Config.Host)
		testrig.Equal(t, "the warnings", c.stderrOf("plan", "--kubeconfig", "own"), "")
	})
}
