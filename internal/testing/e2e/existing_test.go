//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/testing/testrig"
)

// newExisting writes a spec for a bare control plane. Its cluster.yaml ends within the spec.
func newExisting(t *testing.T, plane *testrig.ControlPlane) *cluster {
	c := &cluster{t: t, name: "e2e-" + strings.ToLower(rand.Text()[:6]), dir: t.TempDir(), plane: plane}
	c.write("kubeconfig", plane.Run("config", "view", "--raw", "--flatten"))
	c.declare("")
	return c
}

// declare replaces the input: more of the spec, and then the objects.
func (c *cluster) declare(spec string, objects ...string) {
	head := `apiVersion: planner/v1
kind: Cluster
metadata: {name: ` + c.name + `}
spec:
  provider: {existing: {kubeconfig: kubeconfig, context: test}}
`
	c.write("cluster.yaml", strings.Join(append([]string{head + spec}, objects...), "\n---\n")+"\n")
}

func (c *cluster) get(path string, what ...string) string {
	c.t.Helper()
	return c.kubectl(slices.Concat([]string{"get", "-o", "jsonpath=" + path}, what)...)
}

func (c *cluster) expectGone(what ...string) {
	c.t.Helper()
	testrig.Equal(c.t, strings.Join(what, " "), c.kubectl(slices.Concat([]string{"get", "--ignore-not-found", "-o", "name"}, what)...), "")
}

const (
	shopNamespace    = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`
	widgetDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.shop.test}, spec: {
  group: shop.test, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {
    type: object, properties: {spec: {type: object, properties: {size: {type: integer}, colour: {type: string, default: red}}}}}}}]}}`
	widget    = `{apiVersion: shop.test/v1, kind: Widget, metadata: {name: small, namespace: shop}, spec: {size: 1}}`
	shopClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}`
	shopSecret  = `{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {password: hunter2}}`
	shopService = `{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop},
  spec: {selector: {app: web}, ports: [{port: 80}]}}`
	shopWeb = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop, creationTimestamp: null},
  status: {}, spec: {selector: {matchLabels: {app: web}}, strategy: {},
  template: {metadata: {creationTimestamp: null, labels: {app: web}}, spec: {
    volumes: [{name: tmp, emptyDir: {}}], containers: [{name: web, image: "web:1", args: [], ports: [{containerPort: 80}],
      env: [{name: A, value: "1"}, {name: B, value: ""}], envFrom: [{secretRef: {name: login}}],
      resources: {limits: {cpu: 1000m, memory: 0.5Gi}}}]}}}}`
)

func TestObjects(t *testing.T) {
	t.Parallel()
	plane := testrig.StartControlPlane(t)
	c := newExisting(t, plane)

	c.step("one apply makes objects in any order, and no default is a diff", func(t *testing.T) {
		c.declare("", widget, shopWeb, shopService, shopSecret, shopClaim, widgetDefinition, shopNamespace)
		testrig.Contains(t, c.ok("plan", "--verbose"), "7 to create", "data.password", "(sensitive)")
		c.expectGone("-n", "kube-system", "configmap/planner-"+c.name)
		c.converge()
		testrig.Equal(t, "the default", c.get("{.spec.colour}", "-n", "shop", "widget/small"), "red")
		c.expectGone("-n", "kube-system", "lease/planner-"+c.name)
	})

	c.step("what others add is theirs", func(t *testing.T) {
		c.kubectl("-n", "shop", "scale", "deployment/web", "--replicas=3")
		c.kubectl("-n", "shop", "set", "env", "deployment/web", "C=theirs")
		c.kubectl("-n", "shop", "label", "service/web", "team=theirs")
		c.ok("plan", "--detailed-exitcode")
		c.edit(`{name: A, value: "1"}, `, "")
		c.converge()
		testrig.Equal(t, "what is left", c.get("{.spec.replicas} {..env[*].name}", "-n", "shop", "deployment/web"), "3 B C")
	})

	c.step("an edit with kubectl is drift, and is repaired", func(t *testing.T) {
		c.kubectl("-n", "shop", "set", "image", "deployment/web", "web=web:2")
		c.kubectl("-n", "shop", "patch", "secret/login", "-p", `{"stringData": {"password": "swordfish"}}`)
		c.kubectl("-n", "shop", "label", "widget/small", "planner/cluster-")
		c.kubectl("-n", "shop", "delete", "service/web")
		testrig.Contains(t, c.converge(), `spec.template.spec.containers[0].image = "web:2" -> "web:1"`, "1 to create, 3 to update")
		testrig.Equal(t, "the password", c.get("{.data.password}", "-n", "shop", "secret/login"), "aHVudGVyMg==")
	})

	c.step("no secret is in a plan, saved or shown", func(t *testing.T) {
		c.edit("hunter2", "hunter3")
		c.ok("plan", "--out", "next.plan", "-o", "json", "--verbose")
		var saved struct {
			Input struct{ Sources []struct{ Data []byte } }
		}
		testrig.Must(t, json.Unmarshal([]byte(c.read("next.plan")), &saved))
		c.ok("apply", "next.plan")
		testrig.Equal(t, "the password", c.get("{.data.password}", "-n", "shop", "secret/login"), "aHVudGVyMw==")
		testrig.Lacks(t, c.transcript.String()+c.read("next.plan")+string(saved.Input.Sources[0].Data),
			"hunter", "aHVudGVy", "swordfish", "c3dvcmRmaXNo")
	})

	c.step("what the server would refuse fails the plan, with its place", func(t *testing.T) {
		sound := c.read("cluster.yaml")
		for want, object := range map[string]string{
			"sise":         `{apiVersion: shop.test/v1, kind: Widget, metadata: {name: b, namespace: shop}, spec: {sise: 1}}`,
			"no such kind": `{apiVersion: other.test/v1, kind: Gadget, metadata: {name: b}}`,
			"HTTP":         `{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {ports: [{port: 80, protocol: HTTP}]}}`,

			"add the Namespace to the input": `{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: nowhere}}`,
		} {
			c.write("cluster.yaml", sound)
			c.write("more.yaml", "\n"+object)
			testrig.Contains(t, c.refused("apply", "--yes", "-f", "cluster.yaml", "-f", "more.yaml"), "more.yaml:2:1", want)
		}
		c.ok("plan", "--detailed-exitcode")
	})

	c.step("someone else's object is adopted only on request, and another spec's never", func(t *testing.T) {
		const theirs = `{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {a: mine}}`
		c.kubectl("create", "configmap", "theirs", "--from-literal=a=theirs")
		other := newExisting(t, plane)
		other.declare("", theirs)
		testrig.Contains(t, other.refused("apply", "--yes"), "planner did not make it", "spec.objects.adopt")
		other.declare("  objects: {adopt: true}", theirs, shopService)
		testrig.Contains(t, other.refused("apply", "--yes"), "managed by the planner spec "+c.name)
		other.declare("  objects: {adopt: true}", theirs)
		other.converge()
		other.ok("destroy", "--yes")
		c.expectGone("configmap/theirs")
		c.expectGone("-n", "kube-system", "configmap/planner-"+other.name)
		c.ok("plan", "--detailed-exitcode")
	})

	c.step("of two specs that make or adopt an object at once, the second fails and leaves it alone", func(t *testing.T) {
		// Each has read the object before either writes.
		write := func(owner string, wanted, live *objects.Object) error {
			client, err := objects.Connect(t.Context(), plane.Config, objects.Home{Owner: owner, Namespace: "default"})
			testrig.Must(t, err)
			_, err = client.Perform(t.Context(), &objects.Write{Manager: objects.Planner, Wanted: client.Labelled(wanted), Live: live})
			return err
		}
		byHand := &objects.Object{}
		testrig.Must(t, byHand.UnmarshalJSON([]byte(c.kubectl("create", "configmap", "by-hand", "-o", "json"))))
		for name, live := range map[string]*objects.Object{"new": nil, "by-hand": byHand} {
			wanted := objects.Named(byHand.GroupVersionKind(), "default", name)
			testrig.Must(t, write("first", wanted, live))
			testrig.Fails(t, write("second", wanted, live), "the planner spec first", "has taken it since the plan")
			testrig.Equal(t, "the owner", c.get("{.metadata.labels.planner/cluster}", "configmap/"+name), "first")
			testrig.Must(t, write("first", wanted, live)) // as when the reply is lost
		}
	})

	c.step("awkward objects converge", func(t *testing.T) {
		other := newExisting(t, plane)
		other.kubectl("create", "configmap", "shared", "--from-literal=a=1", "--from-literal=b=2")
		other.declare("  objects: {adopt: true}", `{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {a: "1", b: "2"}}`)
		other.converge()
		other.declare("", `{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {a: "1"}}`,
			`{apiVersion: v1, kind: Namespace, metadata: {name: awkward}}`,
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: awkward}, imagePullSecrets: [{name: login}]}`,
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: awkward}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}}`,
			`{apiVersion: batch/v1, kind: Job, metadata: {name: once},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: shared, image: "job:1"}]}}}}`)
		other.converge()
		testrig.Equal(t, "the adopted data", other.get("{.data}", "configmap/shared"), `{"a":"1"}`)
		other.edit(`a: "1"`, `a: "2"`)
		other.edit("job:1", "job:2")
		testrig.Contains(t, other.refused("plan"), "Invalid value: field is immutable", "give the object a new name")
	})

	c.step("what leaves the input is pruned, and what holds data is orphaned", func(t *testing.T) {
		c.declare("")
		testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
		testrig.Contains(t, c.converge("--allow-delete"),
			"- Object/Namespace/shop (orphan", "- Object/Widget.shop.test/shop/small\n", "7 to delete")
		c.expectGone("-n", "shop", "deployments,services,secrets,widgets")
		c.kubectl("get", "-n", "shop", "pvc/data", "crd/widgets.shop.test")
	})

	c.step("an orphan is taken back, and goes with its data on request", func(t *testing.T) {
		const cascade = `  objects:
    cascade: [Object/Namespace/shop, Object/CustomResourceDefinition.apiextensions.k8s.io/widgets.shop.test]`
		c.declare("", shopNamespace, widgetDefinition, widget)
		c.converge()
		c.declare(cascade, widget)
		testrig.Contains(t, c.refused("apply", "--yes", "--allow-delete"),
			"would delete Widget.shop.test/shop/small, which the input needs")
		c.declare(cascade)
		testrig.Contains(t, c.converge("--allow-delete"), "Namespace/shop is deleted, with all that it holds")
		c.expectGone("namespace/shop", "crd/widgets.shop.test")
	})

	c.step("it needs no root", func(t *testing.T) {
		c.declare("", `{apiVersion: v1, kind: ConfigMap, metadata: {name: unprivileged}}`)
		planner := asNobody(t, 0, map[string]string{"cluster.yaml": c.path("cluster.yaml"), "kubeconfig": c.path("kubeconfig")})
		output, err := planner("apply", "--yes")
		testrig.Must(t, err)
		testrig.Contains(t, output, "is ready")
		c.kubectl("get", "configmap/unprivileged")
	})

	c.step("a second writer is refused, and a dead one's Lease frees itself", func(t *testing.T) {
		c.kubectl("patch", "configmap/unprivileged", "-p", `{"metadata": {"finalizers": ["shop.test/slow"]}}`)
		c.declare("")
		apply, _ := c.applyUntil("to go", "--allow-delete")
		testrig.Contains(t, c.refused("apply", "--yes"), "locked by `planner apply`", fmt.Sprintf("(pid %d)", apply.Process.Pid))
		testrig.Must(t, apply.Process.Kill())
		c.declare("  objects: {timeout: 1s}")
		testrig.Contains(t, c.refused("apply", "--yes", "--allow-delete"), "gave up after 1s", "the finalizer shop.test/slow")
	})

	c.step("a server that is down is not an empty one", func(t *testing.T) {
		c.ok("plan", "--out", "next.plan")
		closed := fmt.Sprint("https://127.0.0.1:", testrig.FreePort(t))
		c.write("kubeconfig", strings.Replace(c.read("kubeconfig"), plane.Config.Host, closed, 1))
		testrig.Contains(t, c.refused("plan"), "incomplete")
		testrig.Contains(t, c.refused("apply", "next.plan"), "the saved plan is for the cluster at "+plane.Config.Host)
	})
}
