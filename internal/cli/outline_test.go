package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/testing/testrig"
)

// TestGoldenOutlines guards the plan that people read. The goldens of `planner test` have each field instead.
func TestGoldenOutlines(t *testing.T) {
	offline := func(*testing.T) cluster.Options {
		return cluster.Options{Offline: true, Environment: environment.Of(nil)}
	}
	for name, test := range map[string]struct {
		spec    string
		options func(*testing.T) cluster.Options
	}{
		"first-aws":     {"golden/aws/cluster.yaml", offline},
		"first-eks":     {"golden/eksctl/cluster.yaml", offline},
		"first-hetzner": {"golden/hetzner-k3s/cluster.yaml", offline},
		"objects":       {"golden-outline/objects/cluster.yaml", offline},
		"rollout":       {"golden-stored/kubelet-setting/cluster.yaml", storedOptions},
		"losses":        {"golden-stored/group-removed/cluster.yaml", storedOptions},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			a := newApp(nil, &out, t.Output())
			in := &input{files: []string{testrig.Root("testdata", test.spec)}, options: test.options(t)}
			plan, err := a.openAndPlan(t.Context(), in)
			testrig.Must(t, err)
			// A warning may name the spec by its path on this host.
			plan.Warnings = nil
			for extension, output := range map[string]format{".txt": textFormat, ".md": markdownFormat} {
				out.Reset()
				testrig.Must(t, a.printPlan(plan, output))
				expectGolden(t, testrig.Root("testdata", "golden-outline", name+extension), out.String())
			}

			out.Reset()
			a.verbose = true
			testrig.Must(t, a.printPlan(plan, textFormat))
			for _, change := range plan.Plan.All() {
				testrig.Contains(t, out.String(), " "+string(change.Address))
				for _, field := range change.Fields {
					testrig.Contains(t, out.String(), "  "+field.Path+" ")
				}
			}
		})
	}
}

func expectGolden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		testrig.Must(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	testrig.Must(t, err)
	testrig.Equal(t, filepath.Base(path)+", which `make golden` updates", got, strings.ReplaceAll(string(want), "\r\n", "\n"))
}

func TestAFirstPlanIsShortAndLeadsWithAnOpenAPI(t *testing.T) {
	example, err := os.ReadFile(testrig.Root("examples", "aws.yaml"))
	testrig.Must(t, err)
	spec := filepath.Join(t.TempDir(), "cluster.yaml")
	testrig.Must(t, os.WriteFile(spec, []byte(strings.ReplaceAll(string(example), "203.0.113.0/24", "0.0.0.0/0")), 0o600))
	lines := strings.Split(printed(t, "plan", "--offline", "-f", spec), "\n")
	want := []string{"access", "  + aws.SecurityGroupRule (13)", "      anyone (0.0.0.0/0) can reach api-public on tcp 443"}
	testrig.Equal(t, "the first lines", lines[:3], want)
	if len(lines) > 70 {
		t.Errorf("the plan has %d lines", len(lines))
	}
}
