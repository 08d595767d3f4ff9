//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// respeltObjects have what a server spells otherwise, drops or fills in, and values that are applied as a whole.
const respeltObjects = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: NAME, namespace: SPACE, finalizers: [shop.test/one, shop.test/two]}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, creationTimestamp: null}
    spec:
      hostNetwork: false
      automountServiceAccountToken: false
      securityContext: {}
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
        - name: web
          image: web:1
          args: []
          env: [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]
          volumeMounts: [{name: scratch, mountPath: /tmp, readOnly: false}]
          resources: {limits: {cpu: 1000m, memory: 0.5Gi}, requests: {cpu: 1}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: NAME, namespace: SPACE}
spec:
  podSelector: {matchLabels: {app: web}}
  policyTypes: [Ingress]
  ingress: [{from: [{podSelector: {}}], ports: [{port: 80}, {port: 53, protocol: UDP}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: NAME, namespace: SPACE}
spec: {podSelector: {}, policyTypes: [Egress],
  egress: [{to: [{podSelector: {matchLabels: {app: web}}}], ports: [{port: 53, protocol: UDP}]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: NAME, namespace: SPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: web, namespace: SPACE}, {apiGroup: rbac.authorization.k8s.io, kind: User, name: ann}]
---
apiVersion: v1
kind: Secret
metadata: {name: NAME, namespace: SPACE}
stringData: {password: planted, blank: ""}
---
apiVersion: shop.test/v1
kind: Gadget
metadata: {name: NAME, namespace: SPACE}
spec: {size: 1, marks: {a: one, b: two}, tags: [one, two], parts: [{name: one, colour: green}, {name: two}]}
---
apiVersion: shop.test/v1
kind: Gadget
metadata: {name: NAME, namespace: SPACE}
spec: {marks: {a: one}, steps: [{name: one}, {name: two, colour: green}]}
`

const gadgetDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.shop.test}, spec: {
  group: shop.test, scope: Namespaced, names: {kind: Gadget, plural: gadgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
    properties: {
      size: {type: integer},
      colour: &colour {type: string, default: red},
      marks: {type: object, x-kubernetes-map-type: granular, additionalProperties: {type: string}},
      tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
      steps: {type: array, items: &item {type: object, required: [name], properties: {name: {type: string}, colour: *colour}}},
      parts: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: *item}}}}}}}]}}`

// A differential is a server with objects that have random histories, and the form in which each is now wanted.
type differential struct {
	*cluster
	random  *rand.Rand
	client  *objects.Client
	dynamic dynamic.Interface
	wanted  []*objects.Object
}

// TestASkippedDryRunWouldChangeNothing has the server make each dry run that a plan skips. DRIFT_SEED tries other histories.
func TestASkippedDryRunWouldChangeNothing(t *testing.T) {
	t.Parallel()
	histories := 60
	if os.Getenv("SOAK") != "" {
		histories = 600
	}
	d := newDifferential(t)
	documents := strings.Split(strings.ReplaceAll(driftingObjects+"---\n"+respeltObjects, "SPACE", "default"), "---\n")
	for i, document := range documents {
		for history := range histories {
			d.addHistory(strings.ReplaceAll(document, "NAME", fmt.Sprintf("object-%d-%d", i, history)))
		}
	}

	d.step("after edits to the input, and by others", func(*testing.T) { d.compare(true) })

	d.step("after a definition has changed a default, and made a map one value", func(*testing.T) {
		d.write("definition.yaml", strings.NewReplacer("default: red", "default: blue", "granular", "atomic").Replace(gadgetDefinition))
		d.kubectl("apply", "-f", "definition.yaml")
		d.write("probe.yaml", "{apiVersion: shop.test/v1, kind: Gadget, metadata: {name: probe}, spec: {}}")
		d.eventually("blue", "create", "--dry-run=server", "-o", "yaml", "-f", "probe.yaml")
		d.compare(true)
	})

	d.step("after a webhook has begun to change what is written", func(*testing.T) {
		d.startWebhook()
		// The webhook changes any write, and a plan that shows no change makes none.
		d.compare(false)
	})
}

func newDifferential(t *testing.T) *differential {
	seed, _ := strconv.ParseUint(os.Getenv("DRIFT_SEED"), 10, 64)
	t.Log("seed", seed)
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(t, err)
	plane := testrig.StartAPIServer(t, key)
	d := &differential{cluster: newExisting(t, plane), random: rand.New(rand.NewPCG(seed, 18))}
	d.write("definition.yaml", "---\n"+gadgetDefinition+"\n"+thingDefinition("default", "a", "b"))
	d.kubectl("apply", "-f", "definition.yaml")
	d.eventually("gadgets.shop.test", "api-resources", "-o", "name")
	d.eventually("things.default.test", "api-resources", "-o", "name")
	d.client, err = objects.Connect(t.Context(), plane.Config, objects.Home{Owner: d.name, Namespace: "default"})
	testrig.Must(t, err)
	d.dynamic, err = dynamic.NewForConfig(plane.Config)
	testrig.Must(t, err)
	return d
}

// addHistory applies an object, and then changes the input, or the live object, or both, or neither.
func (d *differential) addHistory(document string) {
	ctx := d.t.Context()
	declared := &objects.Object{}
	testrig.Must(d.t, yaml.Unmarshal([]byte(document), &declared.Object))
	objects.FoldStringData(declared)
	applied, wanted := declared, declared
	switch d.random.IntN(4) {
	case 0:
		applied = d.edited(declared)
	case 1:
		wanted = d.edited(declared)
	case 2:
		applied = d.edited(declared)
		wanted = applied
	}
	live, err := d.client.Apply(ctx, d.client.Labelled(applied))
	if err != nil { // Many an edit is not valid.
		live, err = d.client.Apply(ctx, d.client.Labelled(declared))
	}
	testrig.Must(d.t, err)
	d.wanted = append(d.wanted, d.client.Labelled(wanted))

	resource, _ := meta.UnsafeGuessKindToResource(live.GroupVersionKind())
	endpoint := d.dynamic.Resource(resource).Namespace(live.GetNamespace())
	manager := []string{"kubectl-edit", "some-controller"}[d.random.IntN(2)]
	// The server may refuse these too.
	switch d.random.IntN(10) {
	case 0, 1, 2:
		_, _ = endpoint.Update(ctx, d.edited(live), metav1.UpdateOptions{FieldManager: manager})
	case 3, 4:
		_, _ = endpoint.Apply(ctx, live.GetName(), d.edited(declared), metav1.ApplyOptions{FieldManager: manager, Force: true})
	case 5:
		live.SetManagedFields([]metav1.ManagedFieldsEntry{{}}) // This clears them.
		_, _ = endpoint.Update(ctx, live, metav1.UpdateOptions{FieldManager: manager})
	}
}

// A spot is one value within an object, and the way to put another there.
type spot struct {
	value any
	set   func(any)
}

func spotsIn(value any, set func(any)) []spot {
	spots := []spot{{value, set}}
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			spots = append(spots, spotsIn(value[name], func(next any) { value[name] = next })...)
		}
	case []any:
		for i, item := range value {
			spots = append(spots, spotsIn(item, func(next any) { value[i] = next })...)
		}
	}
	return spots
}

// edited returns a copy of an object with one random change, to anything but what names it.
func (d *differential) edited(o *objects.Object) *objects.Object {
	o = o.DeepCopy()
	var spots []spot
	for _, name := range slices.Sorted(maps.Keys(o.Object)) {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, name) {
			spots = append(spots, spotsIn(o.Object[name], func(next any) { o.Object[name] = next })...)
		}
	}
	metadata := o.Object["metadata"].(map[string]any)
	for _, name := range []string{"labels", "annotations", "finalizers"} {
		if metadata[name] != nil {
			spots = append(spots, spotsIn(metadata[name], func(next any) { metadata[name] = next })...)
		}
	}
	chosen := spots[d.random.IntN(len(spots))]
	others := variationsOf(d.random, chosen.value)
	chosen.set(others[d.random.IntN(len(others))])
	return o
}

// variationsOf returns what could stand in a value's place.
func variationsOf(random *rand.Rand, value any) []any {
	switch value := value.(type) {
	case map[string]any:
		more, fewer := maps.Clone(value), maps.Clone(value)
		more["extra"] = "more"
		if names := slices.Sorted(maps.Keys(value)); len(names) > 0 {
			delete(fewer, names[random.IntN(len(names))])
		}
		return []any{nil, map[string]any{}, more, fewer, fewer, fewer}
	case []any:
		if len(value) == 0 {
			return []any{nil, []any{"more"}}
		}
		reversed := slices.Clone(value)
		slices.Reverse(reversed)
		added := runtime.DeepCopyJSONValue(value[0])
		if members, isMap := added.(map[string]any); isMap {
			members["name"] = "added"
		} else {
			added = "shop.test/added"
		}
		return []any{nil, []any{}, reversed, value[1:], value[:len(value)-1], slices.Insert(slices.Clone(value), len(value)/2, added)}
	case string:
		return []any{nil, "", value + "more", "2", "UDP"}
	case int64:
		return []any{nil, int64(0), value + 1}
	case bool:
		return []any{nil, !value}
	}
	return []any{"", false, map[string]any{}}
}

// compare fails if the dry run of a write that is said to change nothing would show a change, or be refused.
// With exactly, the dry run must also return the live object as it is.
func (d *differential) compare(exactly bool) {
	skipped, changed := map[string]int{}, map[string]int{}
	for _, wanted := range d.wanted {
		live, err := d.client.Get(d.t.Context(), wanted)
		testrig.Must(d.t, err)
		write := &objects.Write{Manager: objects.Planner, Wanted: wanted, Live: live}
		isSkipped := write.ChangesNothing()
		err = d.client.Rehearse(d.t.Context(), write)
		if !isSkipped {
			if err == nil && !reflect.DeepEqual(write.Current(wanted), wanted) {
				changed[wanted.GetKind()]++
			}
			continue
		}
		skipped[wanted.GetKind()]++
		both, _ := json.Marshal([]*objects.Object{wanted, live})
		if err != nil {
			d.t.Fatalf("the server refuses a write that was not judged: %v\nthe wanted and the live object: %s", err, both)
		}
		testrig.Equal(d.t, fmt.Sprintf("what a plan sees in %s", both), write.Current(wanted), wanted)
		if exactly {
			testrig.Equal(d.t, fmt.Sprintf("the dry run of %s", both), withoutRecords(write.Next()), withoutRecords(live))
		}
	}
	d.t.Logf("of %d objects, skipped: %v; changed: %v", len(d.wanted), skipped, changed)
	for _, wanted := range d.wanted {
		if kind := wanted.GetKind(); skipped[kind] == 0 || changed[kind] == 0 {
			d.t.Fatalf("the histories of the kind %s do not lead both ways", kind)
		}
	}
}

// withoutRecords leaves out what the server notes of a write. It counts an empty list in place of none as a new generation.
func withoutRecords(o *objects.Object) *objects.Object {
	o = o.DeepCopy()
	unstructured.RemoveNestedField(o.Object, "metadata", "managedFields")
	unstructured.RemoveNestedField(o.Object, "metadata", "generation")
	return o
}

// startWebhook has a webhook replace the annotations in every write, some of which are declared.
func (d *differential) startWebhook() {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		patch := `[{"op": "add", "path": "/metadata/annotations", "value": {"note": "mutated"}}]`
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch),
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	d.t.Cleanup(webhook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	d.write("webhook.yaml", fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: notes}
webhooks: [{name: notes.shop.test, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s},
  rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE], scope: Namespaced}]}]`,
		webhook.URL, base64.StdEncoding.EncodeToString(authority)))
	d.kubectl("apply", "-f", "webhook.yaml")
	d.eventually("mutated", "create", "configmap", "probe", "--dry-run=server", "-o", "yaml")
}

func TestAPlanAsksOnlyAboutWhatMayDiffer(t *testing.T) {
	t.Parallel()
	startAuditedServer(t).run(t, "objects", func(t *testing.T, c auditedCluster) {
		declared := strings.NewReplacer("NAME", "web", "SPACE", "default").Replace(driftingObjects)
		c.declare("", thingDefinition("default", "a", "b"), declared)
		c.apply()
		testrig.Equal(t, "the dry runs of an empty plan", c.dryRunsOfPlan("No changes"), nil)

		c.kubectl("label", "deployment/web", "theirs=true")
		c.kubectl("patch", "configmap/web", "-p", `{"data": {"one": "edited"}}`)
		c.edit("verbs: [get, list]", "verbs: [get]")
		testrig.Equal(t, "the dry runs after two edits", c.dryRunsOfPlan("2 to update"), []string{"configmaps", "roles"})
		c.apply()

		// What has left the input is found only by a list, so a plan cannot do without one.
		c.write("getter.yaml", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: getter},
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, patch]}]}`)
		c.kubectl("apply", "-f", "getter.yaml")
		c.kubectl("create", "clusterrolebinding", "getter", "--clusterrole=getter", "--user=getter")
		c.write("getter", strings.Replace(c.read("kubeconfig"), "    token:", "    as: getter\n    token:", 1))
		testrig.Contains(t, c.refused("plan", "--kubeconfig", "getter"), `cannot list resource "configmaps"`)
	})
}

func TestAPlanListsWhereverItsObjectsMayBe(t *testing.T) {
	t.Parallel()
	server := startAuditedServer(t)
	for _, namespace := range []string{"a", "b", "c", "d"} {
		server.plane.Run("create", "namespace", namespace)
	}
	declare := func(c auditedCluster, namespaces ...string) {
		var all []string
		for _, namespace := range namespaces {
			all = append(all, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}}", c.name, namespace))
		}
		c.declare("", all...)
	}
	inventory := func(c auditedCluster) []string {
		return strings.Fields(c.get("{.data.formatVersion} {.data.namespaces}", "-n", "kube-system", "configmap/planner-"+c.name))
	}

	server.run(t, "a few namespaces are listed apart, and more at once", func(t *testing.T, c auditedCluster) {
		declare(c, "a", "b")
		c.converge()
		testrig.Equal(t, "the inventory", inventory(c), []string{"2", "a", "b"})
		declare(c, "c")
		testrig.Contains(t, c.converge("--allow-delete"), "1 to create", "2 to delete")
		declare(c, "d")
		testrig.Contains(t, c.converge("--allow-delete"), "1 to create", "1 to delete")
		testrig.Equal(t, "the inventory", inventory(c), []string{"1"})
		declare(c)
		testrig.Contains(t, c.converge("--allow-delete"), "1 to delete")
	})

	server.run(t, "an inventory that names no namespaces stays so", func(t *testing.T, c auditedCluster) {
		declare(c, "a")
		c.converge()
		c.kubectl("-n", "kube-system", "patch", "configmap/planner-"+c.name, "-p", `{"data": {"formatVersion": "1", "namespaces": null}}`)
		c.declare("", "{apiVersion: v1, kind: Secret, metadata: {name: "+c.name+", namespace: b}}")
		testrig.Contains(t, c.converge("--allow-delete"), "1 to create", "1 to delete")
		testrig.Equal(t, "the inventory", inventory(c), []string{"1"})
	})

	server.run(t, "a namespace that the inventory has lost is entered again", func(t *testing.T, c auditedCluster) {
		declare(c, "a", "b")
		c.converge()
		c.kubectl("-n", "kube-system", "patch", "configmap/planner-"+c.name, "-p", `{"data": {"namespaces": "a"}}`)
		testrig.Contains(t, c.converge(), "1 to update")
		testrig.Equal(t, "the inventory", inventory(c), []string{"2", "a", "b"})
	})
}

// dryRunsOfPlan returns the resources that a plan asks for dry runs of, sorted. The plan must have some text.
func (c auditedCluster) dryRunsOfPlan(text string) (resources []string) {
	c.writes()
	earlier := readFile(c.t, c.server.log)
	testrig.Contains(c.t, c.ok("plan"), text)
	c.writes()
	for line := range strings.Lines(strings.TrimPrefix(readFile(c.t, c.server.log), earlier)) {
		var event struct{ ObjectRef struct{ Resource string } }
		if strings.Contains(line, `"userAgent":"planner`) && json.Unmarshal([]byte(line), &event) == nil {
			resources = append(resources, event.ObjectRef.Resource)
		}
	}
	slices.Sort(resources)
	return resources
}
