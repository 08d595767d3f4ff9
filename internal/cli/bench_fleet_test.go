package cli_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

// BenchmarkFleet plans 200 clusters offline with one process, and then with a process for each, one after another.
func BenchmarkFleet(b *testing.B) {
	specs := variedSpecs(b, 200)
	root := testrig.WriteFiles(b, b.TempDir(), specs)
	var together, apart cost
	for b.Loop() {
		together.run(b, "fleet", "plan", "--offline", root)
		for _, path := range slices.Sorted(maps.Keys(specs)) {
			apart.run(b, "plan", "--offline", "-f", filepath.Join(root, path))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(together.wall.Seconds()/float64(b.N), "fleet-s")
	b.ReportMetric(together.cpu.Seconds()/float64(b.N), "fleet-cpu-s")
	b.ReportMetric(apart.wall.Seconds()/float64(b.N), "each-s")
	b.ReportMetric(apart.cpu.Seconds()/float64(b.N), "each-cpu-s")
	b.ReportMetric(float64(apart.wall)/float64(together.wall), "times-faster")
}

// A cost adds up what some runs of the program have taken.
type cost struct{ wall, cpu time.Duration }

func (c *cost) run(b *testing.B, args ...string) {
	cmd := exec.Command("planner", args...) // TestMain has put it on the path.
	var stderr strings.Builder
	cmd.Stderr = &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("planner %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	c.wall += time.Since(began)
	c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// variedSpecs returns each provider's example in turn, by path, with up to 6 more groups and up to 20 objects.
func variedSpecs(b *testing.B, count int) map[string]string {
	examples := []struct{ file, group string }{
		{"aws.yaml", "min: 1, max: 5, machineType: m7i.large"},
		{"eks.yaml", "min: 1, max: 5, machineType: m7i.large"},
		{"hetzner.yaml", "count: 2, machineType: cx33"},
		{"local.yaml", "count: 2"},
		{"existing.yaml", ""},
	}
	name := regexp.MustCompile(`(?m)^metadata:\n  name: (shop|edge|demo)$`)
	specs := map[string]string{}
	for i := range count {
		example := examples[i%len(examples)]
		data, err := os.ReadFile(testrig.Root("examples", example.file))
		testrig.Must(b, err)
		var spec strings.Builder
		spec.Write(name.ReplaceAll(data, fmt.Appendf(nil, "metadata:\n  name: c%d\n  labels: {wave: %d}", i, i%3)))
		for group := 0; example.group != "" && group < i%7; group++ {
			fmt.Fprintf(&spec, "    - {name: group%d, %s}\n", group, example.group)
		}
		for object := range i % 21 {
			fmt.Fprintf(&spec, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings%d}, data: {size: s%d}}\n", object, i%4)
		}
		specs[fmt.Sprintf("c%03d/cluster.yaml", i)] = spec.String()
	}
	return specs
}
