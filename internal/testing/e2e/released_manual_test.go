//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// announcedBreaks are what no longer works as the first release showed it, each with words of the changelog's entry for it.
var announcedBreaks = map[string]string{
	"hetzner.LoadBalancer: serving":                            "has `services` and `targets` in place of `serving`",
	"eks.Addon: conflicts":                                     "Set `conflicts: overwrite`",
	`NodeupConfig: kubelet.evictionHard["memory.available"]`:   "Control planes get only `masterKubelet`",
	"testdata/golden/local-addons/cluster.yaml can be planned": "`cni: cilium` is refused on `local`",
}

// A comparison runs the first release and this build in that release's checkout.
type comparison struct {
	t                 *testing.T
	released, current *cluster
}

// TestTheFirstReleasesManualStillHolds needs no machine.
func TestTheFirstReleasesManualStillHolds(t *testing.T) {
	testrig.Soak(t)
	program := buildRelease(t, firstRelease)
	for name, check := range map[string]func(comparison){
		"commands and flags":   comparison.checkCommands,
		"fields of the spec":   comparison.checkSchema,
		"examples and plans":   comparison.checkExamples,
		"specs in the pages":   comparison.checkSpecsInPages,
		"commands run offline": comparison.checkOfflineCommands,
		"events and status":    comparison.checkEventsAndStatus,
		"names in Go":          comparison.checkGoNames,
	} {
		t.Run(name, func(t *testing.T) {
			checkout := filepath.Dir(program)
			check(comparison{t, &cluster{t: t, dir: checkout, program: program}, &cluster{t: t, dir: checkout}})
		})
	}
}

// expectKept fails for each name that this build lacks, unless the changelog says so.
func expectKept(t *testing.T, released, current []string) {
	t.Helper()
	if len(released) == 0 {
		t.Fatal("the first release has nothing to compare")
	}
	changelog := readFile(t, testrig.Root("CHANGELOG.md"))
	for _, name := range released {
		entry, isAnnounced := announcedBreaks[name]
		if !slices.Contains(current, name) && (!isAnnounced || !strings.Contains(changelog, entry)) {
			t.Errorf("this no longer holds, and the changelog has no step for it: %s", name)
		}
	}
}

func (c comparison) expectKept(names func(build *cluster) []string) {
	c.t.Helper()
	expectKept(c.t, names(c.released), names(c.current))
}

// files returns those of the first release that match, by their paths in its checkout.
func (c comparison) files(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		matches, err := filepath.Glob(c.released.path(pattern))
		testrig.Must(c.t, err)
		if len(matches) == 0 {
			c.t.Fatalf("the first release has no %s", pattern)
		}
		for _, match := range matches {
			paths = append(paths, strings.TrimPrefix(match, c.released.dir+"/"))
		}
	}
	return paths
}

var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`)
	listedFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[a-z-]+)( \w+)?`)
)

// checkCommands goes by the help, to which the manual sends its reader for every flag.
func (c comparison) checkCommands() {
	c.expectKept(func(build *cluster) []string { return commandsAndFlags(build) })
}

func commandsAndFlags(build *cluster, command ...string) []string {
	help := build.ok(append(slices.Clone(command), "--help")...)
	name := "planner " + strings.Join(command, " ")
	found := []string{name}
	for _, flag := range listedFlag.FindAllStringSubmatch(help, -1) {
		short, long, takesValue := flag[1], flag[2], flag[3] != ""
		if takesValue {
			long += " VALUE"
		}
		found = append(found, name+" "+long)
		if short != "" {
			found = append(found, name+" "+short+" for "+long)
		}
	}
	_, listing, _ := strings.Cut(help, "\nUsage:")
	for _, child := range listedCommand.FindAllStringSubmatch(listing, -1) {
		if child[1] != "planner" && child[1] != "help" {
			found = append(found, commandsAndFlags(build, append(slices.Clone(command), child[1])...)...)
		}
	}
	return found
}

// A specSchema is the part of a JSON Schema that says what a spec may hold.
type specSchema struct {
	Type       []string
	Enum       []json.RawMessage
	Required   []string
	AnyOf      []specSchema
	Properties map[string]specSchema
	Items      *specSchema
	// Others is a schema, or false.
	Others json.RawMessage `json:"additionalProperties"`
}

// allowed lists each field with its types and values, and says which may be left out.
func (s specSchema) allowed(path string) (found []string) {
	for _, kind := range s.Type {
		found = append(found, path+" may be of type "+kind)
	}
	for _, value := range s.Enum {
		found = append(found, path+" may be "+string(value))
	}
	for _, choice := range s.AnyOf {
		found = append(found, choice.allowed(path)...)
	}
	for name, field := range s.Properties {
		found = append(found, field.allowed(path+"."+name)...)
		if !slices.Contains(s.Required, name) {
			found = append(found, path+"."+name+" may be left out")
		}
	}
	if s.Items != nil {
		found = append(found, s.Items.allowed(path+"[]")...)
	}
	var others specSchema
	if json.Unmarshal(s.Others, &others) == nil {
		found = append(found, others.allowed(path+".NAME")...)
	}
	return found
}

// checkSchema covers the reference, which is made from the schema.
func (c comparison) checkSchema() {
	c.expectKept(func(build *cluster) []string {
		var schema specSchema
		testrig.Must(c.t, json.Unmarshal([]byte(build.ok("schema")), &schema))
		return schema.allowed("")
	})
}

func (c comparison) checkExamples() {
	for _, spec := range c.files("examples/*.yaml", "testdata/golden/*/cluster.yaml") {
		args := []string{"plan", "--offline", "-o", "json", "-f", spec}
		manifests := filepath.Join(filepath.Dir(spec), "manifests")
		if _, err := os.Stat(c.released.path(manifests)); err == nil {
			args = append(args, "-f", manifests)
		}
		released := c.released.ok(args...)
		current, complaint, err := c.current.run(args...)
		if err != nil {
			c.t.Log(complaint)
			expectKept(c.t, []string{spec + " can be planned"}, nil)
			continue
		}
		expectKept(c.t, namesInPlan(c.t, released), namesInPlan(c.t, current))
	}
}

// namesInPlan returns a plan's keys, its addresses, and the paths of each kind's fields.
func namesInPlan(t *testing.T, text string) []string {
	var plan struct {
		Changes []struct {
			Address, Kind string
			Fields        []struct{ Path string }
		}
	}
	testrig.Must(t, json.Unmarshal([]byte(text), &plan))
	names := jsonKeys(t, text)
	for _, change := range plan.Changes {
		names = append(names, change.Address)
		for _, field := range change.Fields {
			names = append(names, change.Kind+": "+field.Path)
		}
	}
	return names
}

// jsonKeys returns the path of every key in a stream of JSON. It leaves out what is inside the values of a plan's fields.
func jsonKeys(t *testing.T, stream string) []string {
	keys := map[string]bool{}
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		if json.Unmarshal(value, &list) == nil {
			for _, item := range list {
				walk(path+"[]", item)
			}
		}
		if json.Unmarshal(value, &object) == nil && !strings.Contains(path, ".fields[].") {
			for key, item := range object {
				keys[path+"."+key] = true
				walk(path+"."+key, item)
			}
		}
	}
	decoder := json.NewDecoder(strings.NewReader(stream))
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return slices.Sorted(maps.Keys(keys))
		}
		testrig.Must(t, err)
		walk("", value)
	}
}

// checkSpecsInPages lays each excerpt of a spec over an example.
func (c comparison) checkSpecsInPages() {
	c.current.write("charts/shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	c.current.wrapper = []string{"env", "SHOP_PASSWORD=secret"}
	checked := 0
	for _, page := range c.files("docs/*.md") {
		for _, block := range codeBlock.FindAllStringSubmatch(c.released.read(page), -1) {
			language, text := block[1], block[3]
			switch {
			case language != "yaml":
				continue
			case page == "docs/aws.md": // Its excerpt is of the provider's fields.
				text = "extends: examples/aws.yaml\nspec:\n  provider:\n    aws:" + strings.ReplaceAll("\n"+text, "\n", "\n      ")
			case strings.HasPrefix(text, "spec:"):
				text = "extends: examples/local.yaml\n" + text
			}
			if strings.HasPrefix(text, "extends:") {
				text = "apiVersion: planner/v1\nkind: Cluster\n" + text
			}
			c.current.write("excerpt.yaml", text)
			if _, complaint, err := c.current.run("plan", "--offline", "-f", "excerpt.yaml"); err != nil {
				c.t.Errorf("%s:\n%s\n%s", page, text, complaint)
			}
			checked++
		}
	}
	testrig.Equal(c.t, "the specs in the pages", checked, 6)
}

// checkOfflineCommands runs those that need no cluster, and compares the keys of any JSON that they print.
func (c comparison) checkOfflineCommands() {
	c.expectKept(func(build *cluster) (keys []string) {
		user := &cluster{t: c.t, dir: c.t.TempDir(), program: build.program}
		for _, line := range []string{
			"init dev", "validate", "plan --offline -o markdown", "plan --offline -o html", "why --offline local.NodeGroup/workers",
			"graph", "graph -o mermaid", "render --offline UserData/workers", "schema -o markdown", "test . --update", "test .",
			"completion bash",
		} {
			user.ok(strings.Fields(line)...)
		}
		for _, tool := range []string{"kops", "eksctl"} {
			// What the first release has imported is a spec that its user keeps.
			file := "testdata/golden/" + tool + "/cluster.yaml"
			for _, importer := range []*cluster{c.released, build} {
				user.write("imported.yaml", importer.ok("import", "-f", file))
				user.ok("plan", "--offline", "-f", "imported.yaml")
			}
		}
		user.write("net.d/10-a.conflist", `{"cniVersion": "1.0.0", "name": "a", "plugins": [{"type": "bridge"}]}`)
		user.write("bin/bridge", "#!/bin/sh\necho '{\"cniVersion\": \"1.0.0\", \"supportedVersions\": [\"1.0.0\"]}'\n")
		testrig.Must(c.t, os.Chmod(user.path("bin/bridge"), 0o700))
		for _, line := range []string{
			"version -o json", "render --offline NodeupConfig/workers", "fingerprint -o json --cni-config-dir net.d --cni-path bin",
		} {
			for _, key := range jsonKeys(c.t, user.ok(strings.Fields(line)...)) {
				keys = append(keys, line+": "+key)
			}
		}
		return keys
	})
}

// checkEventsAndStatus uses a bare control plane. The status of machines is compared by [carryOn].
func (c comparison) checkEventsAndStatus() {
	plane := testrig.StartControlPlane(c.t)
	c.expectKept(func(build *cluster) []string {
		user := newExisting(c.t, plane)
		user.program = build.program
		object := "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + user.name + "}, data: {a: b}}"
		user.declare("", object)
		printed := user.ok("apply", "--yes", "-o", "json")
		user.edit("a: b", "a: c")
		printed += user.ok("apply", "--yes", "-o", "json") + user.ok("status", "-o", "json") + user.ok("destroy", "--yes", "-o", "json")
		return slices.Concat(jsonKeys(c.t, printed), eventType.FindAllString(printed, -1))
	})
}

var (
	// eventType leaves out the events that only a slow run has.
	eventType = regexp.MustCompile(`"type": ?"(plan|started|finished|done|result)"`)
	goName    = regexp.MustCompile(`\b(engine|dryrun|cloud)\.([A-Z]\w*)`)
)

// checkGoNames runs the first release's example program against today's packages, and looks up each name in its pages.
func (c comparison) checkGoNames() {
	runGo := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir = testrig.Root()
		output, err := cmd.CombinedOutput()
		if err != nil {
			c.t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
		}
		return string(output)
	}
	example := filepath.Join(c.t.TempDir(), "example_test.go")
	// The text of a plan may be reworded, so the program only has to compile.
	testrig.Must(c.t, os.WriteFile(example, []byte(c.released.read("engine/example_test.go")), 0o600))
	runGo("test", "-c", "-o", os.DevNull, example)

	folders := map[string]string{"engine": "./engine", "dryrun": "./targets/dryrun", "cloud": "./targets/cloud"}
	looked := map[string]bool{}
	for _, page := range c.files("docs/*.md") {
		for _, name := range goName.FindAllStringSubmatch(c.released.read(page), -1) {
			if !looked[name[0]] {
				looked[name[0]] = true
				runGo("doc", "-c", folders[name[1]], name[2])
			}
		}
	}
	// The page on the library names these without their package.
	for _, name := range []string{"Map2", "Whole", "Ref.ID", "Ref.Out", "Options.OnEvent", "Options.Concurrency"} {
		runGo("doc", "-c", folders["engine"], name)
	}
	runGo("doc", "-c", folders["dryrun"], "Report.WriteWhy")
}
