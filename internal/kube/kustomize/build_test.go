package kustomize_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/kube/kustomize"
	"github.com/planner/planner/internal/testing/testrig"
)

// build returns the objects of /app as JSON, one to a line. Its files are in memory alone.
func build(contents map[string]string) (string, error) {
	fsys := afero.NewMemMapFs()
	for name, content := range contents {
		if err := afero.WriteFile(fsys, "/app/"+name, []byte(content), 0o644); err != nil {
			return "", err
		}
	}
	tree, problems := kustomize.Open(kustomize.Files{
		FS:   fsys,
		Read: func(path string) ([]byte, error) { return afero.ReadFile(fsys, path) },
		Name: func(path string) string { return strings.TrimPrefix(path, "/app/") },
	}, "/app")
	if len(problems) > 0 {
		return "", problems.Err()
	}
	objects, problems := tree.Build()
	var lines []string
	for _, object := range objects {
		lines = append(lines, object.Position("").String()+" "+string(object.JSON(nil)))
	}
	return strings.Join(lines, "\n"), problems.Err()
}

const (
	top       = "kustomization.yaml"
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {country: NO}\n"
	secret    = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: hunter2\n"
)

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	const builtIn = "{apiVersion: builtin, metadata: {name: a}, kind: "
	for _, field := range []string{
		"resources: [URL]", "bases: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]", "generators: [URL]",
		"transformers: [URL]", "validators: [URL]", "openapi: {path: URL}", "patches: [{path: URL}]", "patchesStrategicMerge: [URL]",
		"patchesJson6902: [{path: URL, target: {name: a}}]", "replacements: [{path: URL}]",
		"configMapGenerator: [{name: a, files: [URL]}]", `configMapGenerator: [{name: a, files: ["key=ADDRESS"]}]`,
		"secretGenerator: [{name: a, envs: [URL]}]", "secretGenerator: [{name: a, env: URL}]",
		"transformers: ['" + builtIn + "PatchTransformer, path: URL}']", "generators: ['" + builtIn + "ConfigMapGenerator, files: [URL]}']",
		`resources: ["git::ADDRESS"]`, `resources: ["file:///app/repo//base"]`,
	} {
		text := strings.NewReplacer("URL", `"`+server.URL+`/a/b"`, "ADDRESS", server.URL+"/a/b").Replace(field)
		_, err := build(map[string]string{top: "resources: [base]", "base/" + top: "namePrefix: a-\n" + text})
		testrig.Fails(t, err, "base/kustomization.yaml:2:", "is fetched from elsewhere")
	}
}

func TestAMistakeNamesItsPlaceAndNoSecret(t *testing.T) {
	const patch = "resources: [s.yaml]\npatches:\n- patch: |\n    apiVersion: v1\n    kind: Secret\n    metadata: {name: login}\n"
	for _, c := range []struct{ kustomization, want string }{
		{"", "kustomization.yaml: the kustomization is empty"},
		{"resource: [a.yaml]", `kustomization.yaml:1:1: unknown field "resource"; did you mean "resources"?`},
		{"namePrefix: a\nwhatever: 1", `kustomization.yaml:2:1: kustomize knows no field "whatever"`},
		{"resources:\n- a.yaml\n- gone.yaml", "kustomization.yaml:3:3: open /app/gone.yaml"},
		{"resources: [broken.yaml]", "broken.yaml:2: this line is indented with a tab"},
		{"resources: [loop]", "loop/kustomization.yaml:1:13: /app uses this kustomization in turn"},
		{"resources: [escape]", "escape/kustomization.yaml:1:13: kustomize takes no file from outside its own folder"},
		{"resources: [a.yaml, twin.yaml]", "twin.yaml:2:1: kustomize cannot build kustomization.yaml: merging resources from 'twin.yaml'"},
		{"resources: [bad]", "bad/patch.yaml:1:1: kustomize cannot build bad/kustomization.yaml: no resource matches"},
		{"helmCharts: [{name: a}]", "kustomization.yaml:1:1: kustomize runs the helm command"},
		{"helmcharts: [{name: a}]", "kustomization.yaml:1:1: kustomize runs the helm command"},
		{"namePrefix: a\nnameprefix: b", `kustomization.yaml:2:1: the field "namePrefix" is given twice`},
		{"secretgenerator: [{name: a, literals: hunter2}]", "expected a list"},
		{"generators: [a.yaml]", "a.yaml:1:1: this needs a plugin"},
		{"resources: [a.yaml]\nopenapi: {path: a.yaml}\n---\nnamePrefix: a", "kustomization.yaml:4:1: kustomize would ignore"},
		{"secretGenerator:\n- name: a\n  literals: [hunter2]", "kustomization.yaml:3:14: expected KEY=VALUE"},
		{"secretGenerator:\n- name: a\n  literals: [a=hunter2, a=hunter2]", "repeats the key"},
		{patch + "    stringData: [hunter2]", "kustomize cannot build"},
		{patch + "    stringData: {a: hunter2", "kustomization.yaml:3:3: line "},
		{strings.Replace(patch, "login", "logon", 1), "kustomization.yaml:3:3: kustomize cannot build kustomization.yaml: no resource"},
		{"resources: [s.yaml]\npatches: [{target: {kind: Secret}, patch: '[{op: test, path: /stringData/password, value: hunter3}]'}]",
			"kustomize cannot build"},
		{"resources: [outside.yaml]\npatches: [{target: {kind: Secret}, patch: " +
			`'[{"op": "copy", "from": "/stringData/password", "path": "/type"}]'}]`,
			"outside.yaml:1:1: a Secret's value from fromEnv"},
	} {
		_, err := build(map[string]string{
			top: c.kustomization, "a.yaml": configMap, "twin.yaml": "# again\n" + configMap, "s.yaml": secret, "broken.yaml": "a:\n\tb: 1",
			"outside.yaml": strings.Replace(secret, "hunter2", "{fromEnv: A}", 1),
			"loop/" + top:  "resources: [..]", "escape/" + top: "resources: [../a.yaml]",
			"bad/" + top: "patches: [{path: patch.yaml}]", "bad/patch.yaml": configMap,
		})
		testrig.Fails(t, err, c.want)
		testrig.Lacks(t, fmt.Sprint(err), "hunter", "aHVudGVy", "\n")
		t.Log(err)
	}
}

func TestASecretsValueIsCopiedOnlyToAnother(t *testing.T) {
	const (
		objects   = "resources: [a.yaml, s.yaml]\nsecretGenerator: [{name: made, literals: [password=hunter2]}]\n"
		generated = "{kind: Secret, name: made, fieldPath: data.password}"
		setting   = "{select: {kind: ConfigMap}, fieldPaths: [data.country]}"
		copies    = "copies a Secret's value"
	)
	replacement := func(source, target string) string { return "{source: " + source + ", targets: [" + target + "]}" }
	replace := func(source, target string) string { return "replacements: [" + replacement(source, target) + "]" }
	for _, c := range []struct{ field, want string }{
		{replace(generated, setting), "kustomization.yaml:3:16: this " + copies},
		{replace("{kind: Secret, name: login, fieldPath: stringData.password}", setting), copies},
		{replace("{kind: Secret, name: made, fieldPath: data}", "{select: {kind: ConfigMap}, fieldPaths: [data]}"), copies},
		{replace(generated, "{select: {kind: Secret, name: login}}"), copies},
		{replace("{name: made, fieldPath: data.password}", setting), "give the source's kind"},
		{replace("{name: login, fieldPath: stringData.password}", setting), "give the source's kind"},
		{"replacements: [{path: one.yaml}]", copies},
		{"replacements: [{path: list.yaml}]", copies},
		{"transformers: ['{apiVersion: builtin, kind: ReplacementTransformer, metadata: {name: a}, " +
			replace(generated, setting) + "}']", copies},
		{"vars: [{name: A, objref: {apiVersion: v1, kind: Secret, name: made}, fieldref: {fieldpath: data.password}}]", copies},

		{replace("{kind: Secret, name: made}", setting), ""},
		{replace(generated, "{select: {kind: Secret, name: login}, fieldPaths: [data.copy], options: {create: true}}"), ""},
		{replace("{name: settings, fieldPath: data.country}", "{select: {name: login}, fieldPaths: [stringData.password]}"), ""},
	} {
		_, err := build(map[string]string{
			top: objects + c.field, "a.yaml": configMap, "s.yaml": secret,
			"one.yaml": replacement(generated, setting), "list.yaml": "- " + replacement(generated, setting),
		})
		if c.want == "" {
			testrig.Must(t, err)
		} else {
			testrig.Fails(t, err, c.want)
		}
	}
}

// kustomize's own manual, and kubebuilder's projects, have fieldpath for fieldPath.
func TestAFieldsNameMayHaveAnyCase(t *testing.T) {
	built, err := build(map[string]string{
		top: "resources: [a.yaml, pod.yaml]\nnameprefix: dev-\n" +
			"vars: [{name: A, objRef: {apiVersion: v1, kind: ConfigMap, name: settings}, fieldref: {fieldpath: metadata.name}}]",
		"a.yaml":   configMap,
		"pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, args: [$(A)]}]}}",
	})
	testrig.Must(t, err)
	testrig.Contains(t, built, `"args":["dev-settings"]`)
}

func TestAValueFromOutsideIsPatchedLikeAnyOther(t *testing.T) {
	const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: "
	built, err := build(map[string]string{
		"base/" + top: "resources: [s.yaml]",
		"base/s.yaml": configMap + "---\n" + head + "{a: {fromFile: a.txt}, b: {fromEnv: B}, c: plain, d: {fromEnv: D}}",
		top: "resources: [base]\nnamePrefix: dev-\ncommonLabels: {team: web}\npatches:\n- path: p.yaml\n" +
			`- {target: {kind: Secret}, patch: '[{"op": "add", "path": "/stringData/e", "value": {"fromFile": "e.txt"}}]'}`,
		"p.yaml": head + "{b: {fromFile: b.txt}, c: {fromEnv: C}, d: plain}",
	})
	testrig.Must(t, err)
	testrig.Equal(t, "the objects", built, `base/s.yaml:1:1 {"apiVersion":"v1","data":{"country":"NO"},"kind":"ConfigMap",`+
		`"metadata":{"labels":{"team":"web"},"name":"dev-settings"}}`+"\n"+
		`base/s.yaml:6:1 {"apiVersion":"v1","kind":"Secret","metadata":{"labels":{"team":"web"},"name":"dev-login"},"stringData":`+
		`{"a":{"fromFile":"/app/base/a.txt"},"b":{"fromFile":"/app/b.txt"},"c":{"fromEnv":"C"},"d":"plain","e":{"fromFile":"/app/e.txt"}}}`)
}

func TestOneBuildsSchemaIsNotAnothers(t *testing.T) {
	const (
		widget = "{apiVersion: shop.test/v1, kind: Widget, metadata: {name: w}, parts: [{name: %s}]}"
		schema = `{"definitions": {"Widget": {"type": "object",
			"x-kubernetes-group-version-kind": [{"group": "shop.test", "version": "v1", "kind": "Widget"}],
			"properties": {"parts": {"type": "array", "items": {"type": "object"},
				"x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}`
	)
	var builds sync.WaitGroup
	for range 3 {
		for field, want := range map[string]string{"openapi: {path: schema.json}": `[{"name":"b"},{"name":"a"}]`, "": `[{"name":"b"}]`} {
			builds.Go(func() {
				built, err := build(map[string]string{
					top:      "resources: [w.yaml]\npatches: [{path: p.yaml}]\n" + field,
					"w.yaml": fmt.Sprintf(widget, "a"), "p.yaml": fmt.Sprintf(widget, "b"), "schema.json": schema,
				})
				if err != nil || !strings.Contains(built, want) {
					t.Errorf("with %q: got %s, %v; want %s", field, built, err, want)
				}
			})
		}
	}
	builds.Wait()
}

func TestNoDocumentOfAFileIsDropped(t *testing.T) {
	for _, lineBreak := range []string{"\n", "\r\n", "\r"} {
		objects := strings.ReplaceAll(configMap+"---\n"+secret, "\n", lineBreak)
		built, err := build(map[string]string{top: "resources: [a.yaml]", "a.yaml": objects})
		testrig.Must(t, err)
		testrig.Contains(t, built, `a.yaml:1:1 {"apiVersion":"v1","data"`, `a.yaml:6:1 {"apiVersion":"v1","kind":"Secret"`)
	}
	for _, rest := range []string{"--- {apiVersion: v1, kind: Namespace, metadata: {name: last}}", "\u2028---\n" + secret} {
		_, err := build(map[string]string{top: "resources: [a.yaml]", "a.yaml": configMap + rest})
		testrig.Fails(t, err, "a.yaml:5: kustomize would not read the document")
	}
}
