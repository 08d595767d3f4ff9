package objects

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// withSpec returns an object with a spec, of which planner has applied the owned fields.
func withSpec(t *testing.T, spec, owned string) *Object {
	text := "apiVersion: apps/v1\nkind: Deployment\nspec: " + spec
	if owned != "" {
		text += "\nmetadata: {managedFields: [{manager: planner, operation: Apply, fieldsV1: {'f:spec': " + owned + "}}]}"
	}
	o := &Object{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func checkSpec(t *testing.T, got *Object, want string) {
	t.Helper()
	if diff := cmp.Diff(withSpec(t, want, "").Object["spec"], got.Object["spec"]); diff != "" {
		t.Errorf("the spec differs (-want +got):\n%s", diff)
	}
}

func TestWhatCountsAsDrift(t *testing.T) {
	const (
		ownsA  = "{'f:a': {}}"
		ownsAB = "{'f:a': {}, 'f:b': {}}"
		itemX  = `'k:{"name":"x"}': {'.': {}, 'f:name': {}, 'f:value': {}}`
		itemY  = `'k:{"name":"y"}': {'.': {}, 'f:name': {}}`
		ownsX  = "{'f:env': {" + itemX + "}}"
		ownsXY = "{'f:env': {" + itemX + ", " + itemY + "}}"
		x1     = "{env: [{name: x, value: 1}]}"
		x2     = "{env: [{name: x, value: 2}]}"
		x1y    = "{env: [{name: x, value: 1}, {name: 'y'}]}"
		x2y    = "{env: [{name: x, value: 2}, {name: 'y'}]}"
	)
	// written is the server's dry run. before and after are the fields that planner owns in live and in written.
	for name, test := range map[string]struct{ wanted, live, written, before, after, want string }{
		"a value that the server spells otherwise": {"{a: 1000m}", "{a: '1'}", "{a: '1'}", ownsA, ownsA, "{a: 1000m}"},
		"a default":                           {"{a: 1}", "{a: 1, b: 2}", "{a: 1, b: 2}", ownsA, ownsA, "{a: 1}"},
		"an edit, beside a default":           {"{a: 1}", "{a: 3, b: 2}", "{a: 1, b: 2}", "{}", ownsA, "{a: 3}"},
		"a field that has been removed":       {"{a: 1, b: 2}", "{a: 1}", "{a: 1, b: 2}", ownsA, ownsAB, "{a: 1}"},
		"a field that is no longer wanted":    {"{a: 1}", "{a: 1, b: 2}", "{a: 1}", ownsAB, ownsA, "{a: 1, b: 2}"},
		"someone else's item":                 {x1, x1y, x1y, ownsX, ownsX, x1},
		"an edit, beside someone's item":      {x1, x2y, x1y, ownsX, ownsX, x2},
		"an item that is no longer wanted":    {x1, x1y, x1, ownsXY, ownsX, x1y},
		"an addition to a list that is whole": {"{a: [1]}", "{a: [1, 2]}", "{a: [1]}", ownsA, ownsA, "{a: [1, 2]}"},
	} {
		t.Run(name, func(t *testing.T) {
			write := Write{Manager: Planner, Live: withSpec(t, test.live, test.before), result: withSpec(t, test.written, test.after)}
			checkSpec(t, write.Current(withSpec(t, test.wanted, "")), test.want)
		})
	}
}

func TestDriftWithoutADryRun(t *testing.T) {
	for name, test := range map[string]struct{ wanted, previous, live, want string }{
		"a default":                        {"{a: 1}", "{}", "{a: 1, b: 2}", "{a: 1}"},
		"an edit":                          {"{a: 1}", "{}", "{a: 3, b: 2}", "{a: 3}"},
		"a missing field":                  {"{a: 1, b: 2}", "{}", "{a: 1}", "{a: 1}"},
		"a field that is no longer wanted": {"{a: 1}", "{a: 1, b: 2}", "{a: 1, b: 2, c: 3}", "{a: 1, b: 2}"},
		"what a server drops as empty":     {"{a: 1, b: [], c: ''}", "{}", "{a: 1}", "{a: 1, b: [], c: ''}"},
		"a default within an item":         {"{a: [{b: 1}]}", "{}", "{a: [{b: 1, c: 2}]}", "{a: [{b: 1}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			write := Write{Manager: Planner, Previous: withSpec(t, test.previous, ""), Live: withSpec(t, test.live, "")}
			checkSpec(t, write.Current(withSpec(t, test.wanted, "")), test.want)
		})
	}
}

func TestWhichFieldsAreLeftToAnotherManager(t *testing.T) {
	const (
		ownsA        = `{"f:a": {}}`
		ownsTemplate = `{"f:template": {"f:image": {}}}`
		template     = "{template: {image: x}}"
	)
	// sent is what planner applies, after the manager has changed the fields in theirs.
	for name, test := range map[string]struct{ manager, theirs, wanted, previous, live, sent string }{
		"a controller's":              {"cert-controller", ownsA, "{a: 1, b: 1}", "{a: 1}", "{a: 2, b: 1}", "{b: 1}"},
		"one that the user changes":   {"cert-controller", ownsA, "{a: 3}", "{a: 1}", "{a: 2}", "{a: 3}"},
		"one that is declared empty":  {"ca-injector", ownsA, "{a: ''}", "{}", "{a: 2}", "{}"},
		"a person's":                  {"kubectl-edit", ownsA, "{a: 1}", "{a: 1}", "{a: 2}", "{a: 1}"},
		"another deployer's":          {"kustomize-controller", ownsA, "{a: 1}", "{a: 1}", "{a: 2}", "{a: 1}"},
		"of a manager that is listed": {"listed", ownsA, "{a: 3}", "{a: 1}", "{a: 2}", "{}"},
		"one that has the same value": {"listed", ownsA, "{a: 1}", "{a: 1}", "{a: 1}", "{a: 1}"},
		"an autoscaler's replicas":    {"keda", `{"f:replicas": {}}`, "{replicas: 1}", "{}", "{replicas: 5}", "{}"},
		"a controller's, in a pod":    {"image-operator", ownsTemplate, template, template, "{template: {image: z}}", template},
	} {
		t.Run(name, func(t *testing.T) {
			live := withSpec(t, test.live, "")
			live.SetManagedFields([]metav1.ManagedFieldsEntry{{
				Manager:   test.manager,
				Operation: metav1.ManagedFieldsOperationUpdate,
				FieldsV1:  metav1.NewFieldsV1(`{"f:spec": ` + test.theirs + "}"),
			}})
			write := &Write{Manager: Planner, Wanted: withSpec(t, test.wanted, ""), Previous: withSpec(t, test.previous, ""), Live: live}
			client := &Client{Controllers: []string{"listed"}}
			sent, err := client.withoutControllersFields(t.Context(), write)
			if err != nil {
				t.Fatal(err)
			}
			checkSpec(t, sent, test.sent)
			checkSpec(t, write.Wanted, test.wanted)
		})
	}
}
