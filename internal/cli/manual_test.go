package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

func printed(t *testing.T, args ...string) string {
	var stdout, stderr strings.Builder
	if Run(t.Context(), args, nil, &stdout, &stderr) != 0 {
		t.Fatalf("planner %s: %s", args[0], &stderr)
	}
	return stdout.String()
}

func TestEveryCommandsExampleParses(t *testing.T) {
	invocation := regexp.MustCompile(`planner ([^|>&;\n)]+)`)
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		examples := invocation.FindAllStringSubmatch(cmd.Example, -1)
		if len(examples) == 0 && !cmd.Hidden {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, example := range examples {
			found, args, err := new(app).rootCommand().Find(strings.Fields(example[1]))
			testrig.Must(t, err)
			testrig.Must(t, found.ParseFlags(args))
			testrig.Must(t, found.ValidateArgs(found.Flags().Args()))
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(new(app).rootCommand())
}

func TestGoldenReference(t *testing.T) {
	path, reference := testrig.Root("docs", "reference.md"), printed(t, "schema", "-o", "markdown")
	if *update {
		testrig.Must(t, os.WriteFile(path, []byte(reference), 0o644))
	}
	have, err := os.ReadFile(path)
	testrig.Must(t, err)
	testrig.Equal(t, "docs/reference.md, which `make golden` updates", string(have), reference)
}

func TestEveryFieldIsDocumented(t *testing.T) {
	module := filepath.Dir(reflect.TypeFor[models.Cluster]().PkgPath())
	var check func(*decode.Schema)
	check = func(s *decode.Schema) {
		if s == nil || (s.Source != nil && !strings.HasPrefix(s.Source.PkgPath(), module)) {
			return
		}
		for name, field := range s.Properties {
			if check(field); field.Doc == "" {
				t.Errorf("%s of %s has no doc tag", name, s.Source)
			}
		}
		check(s.Items)
		check(s.Others)
	}
	check(decode.SchemaOf[models.Cluster]())
}

func TestTheSchemaAgreesWithPlanner(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(printed(t, "schema")))
	testrig.Must(t, err)
	compiler := jsonschema.NewCompiler()
	testrig.Must(t, compiler.AddResource("schema.json", document))
	schema, err := compiler.Compile("schema.json")
	testrig.Must(t, err)
	validate := func(text string) error {
		first, _, _ := strings.Cut(text, "\n---\n")
		data, err := yaml.YAMLToJSON([]byte(first))
		testrig.Must(t, err)
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		testrig.Must(t, err)
		return schema.Validate(value)
	}

	examples, _ := filepath.Glob(testrig.Root("examples", "*.yaml"))
	goldens, _ := filepath.Glob(testrig.Root("testdata", "golden*", "*", "cluster.yaml"))
	for _, path := range append(examples, goldens...) {
		data, err := os.ReadFile(path)
		testrig.Must(t, err)
		spec := string(data)
		if !strings.Contains(spec, "apiVersion: planner/v1") {
			spec = printed(t, "import", "-f", path)
		}
		if err := validate(spec); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, mistake := range [][3]string{
		{"count: 2", "cuont: 2", "cuont"}, {"count: 2", "count: two", "want integer"}, {"control-plane", "master", "must be one of"},
		{"count: 2", "kubelet: {maxPod: 3}", "maxPod"}, {"- name: workers", "- role: worker", "missing property"},
	} {
		testrig.Fails(t, validate(strings.Replace(printed(t, "init", "--out", "-"), mistake[0], mistake[1], 1)), mistake[2])
	}

	const removals = "spec: {store: null, network: {cni: null}, addons: [{name: a, remove: true}, {name: b, secretValues: {c: null}}]}\n"
	const header = "apiVersion: planner/v1\nkind: Cluster\n"
	testrig.Must(t, validate(header+"extends: base.yaml\n"+removals))
	testrig.Fails(t, validate(header+removals), "'remove' not allowed")
	testrig.Fails(t, validate(header+"extends: base.yaml\nspec: {network: {cni: weave}}\n"), "must be one of")
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(testrig.Root("docs", "*.md"))
	link, heading := regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	toAnchor := strings.NewReplacer(" ", "-", ".", "", "[]", "", "'", "", ",", "")
	for _, page := range append(pages, testrig.Root("README.md"), testrig.Root("CONTRIBUTING.md"), testrig.Root("CHANGELOG.md")) {
		text, err := os.ReadFile(page)
		testrig.Must(t, err)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			content, _ := os.ReadFile(target) // a folder has none
			found := match[2] == ""
			for _, title := range heading.FindAllStringSubmatch(string(content), -1) {
				found = found || match[2] == toAnchor.Replace(strings.ToLower(title[1]))
			}
			if err != nil || !found {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), match[0])
			}
		}
	}
}
