package cli_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/planner/planner/internal/cli"
	"github.com/planner/planner/internal/testing/testrig"
)

func BenchmarkOfflinePlan(b *testing.B) {
	example, err := os.ReadFile(testrig.Root("examples", "aws.yaml"))
	testrig.Must(b, err)
	for _, groups := range []int{50, 500} {
		var spec strings.Builder
		spec.Write(example)
		for i := range groups {
			fmt.Fprintf(&spec, "    - {name: group%d, min: 1, max: 5, machineType: m7i.large, labels: {team: t%[1]d}}\n", i)
		}
		for _, format := range []string{"text", "json", "markdown", "html"} {
			b.Run(fmt.Sprintf("%d/%s", groups, format), func(b *testing.B) {
				for b.Loop() {
					var stderr strings.Builder
					args := []string{"plan", "--offline", "-f", "-", "-o", format}
					if cli.Run(b.Context(), args, strings.NewReader(spec.String()), io.Discard, &stderr) != 0 {
						b.Fatal(&stderr)
					}
				}
			})
		}
	}
}
