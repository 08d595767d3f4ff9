//go:build e2e && linux

package speed

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// A sequence is commands that run in turn on one input.
type sequence struct {
	name  string
	input input
	// needsServer gives the commands a bare control plane of their own.
	needsServer bool
	commands    []string
}

var sequences = []sequence{
	{name: "start", input: noInput, commands: []string{
		"version", "init dev --out -", "schema", "schema -o markdown", "completion bash",
	}},
	{name: "aws", input: awsGroups, commands: []string{
		"validate", "plan --offline", "plan --offline -v", "plan --offline -o json", "plan --offline -o markdown", "plan --offline -o html",
		"render Spec", "render --offline UserData/pool-1", "graph", "graph -o mermaid", "why --offline aws.AutoScalingGroup/pool-1",
	}},
	{name: "eks", input: groupsOn("eks", 20), commands: []string{"plan --offline"}},
	{name: "hetzner", input: groupsOn("hetzner", 5), commands: []string{"plan --offline"}},
	{name: "local", input: groupsOn("local", 20), commands: []string{"plan --offline"}},
	{name: "kops", input: kopsGroups, commands: []string{"import", "plan --offline"}},
	{name: "eksctl", input: eksctlGroups, commands: []string{"import", "plan --offline"}},
	{name: "manifests", input: manifestFiles, commands: []string{
		"validate", "plan --offline", "plan --offline -v", "plan --offline -o json", "plan --offline -o markdown", "plan --offline -o html",
		"graph",
	}},
	{name: "file", input: oneFile, commands: []string{"plan --offline"}},
	{name: "kustomize", input: kustomization, commands: []string{"plan --offline"}},
	{name: "fleet", input: clusters, commands: []string{
		"test clusters --update", "test clusters", "fleet plan --offline clusters", "fleet plan --offline clusters -o markdown",
	}},
	{name: "cni", input: cniNetworks, commands: []string{"fingerprint --cni-config-dir net.d --cni-path plugins"}},
	{name: "server", input: input{"objects on a server", 200, rig.writeManifests}, needsServer: true, commands: []string{
		"plan", "apply --yes", "plan --detailed-exitcode", "status", "doctor", "output", "destroy --yes",
	}},
}

// BenchmarkCommands runs each command that needs no machine at a usual size and at ten times that, and prints one table.
// PLANNER_TEST_SCALE multiplies both sizes, since start-up can hide a small input's growth.
func BenchmarkCommands(b *testing.B) {
	scale, err := strconv.Atoi(cmp.Or(os.Getenv("PLANNER_TEST_SCALE"), "1"))
	testrig.Must(b, err)
	rows := []string{"| Command | Input | Time | At ten times the size | CPU grows | Peak memory there |", "|---|---|---|---|---|---|"}
	for _, s := range sequences {
		b.Run(s.name, func(b *testing.B) {
			size := scale * s.input.usual
			var usual, tenfold [][]cost
			for b.Loop() {
				usual = append(usual, s.run(b, size))
				tenfold = append(tenfold, s.run(b, 10*size))
			}
			for i, command := range s.commands {
				rows = append(rows, s.row(command, size, medianOf(usual, i), medianOf(tenfold, i)))
			}
			b.ReportMetric(0, "ns/op")
		})
	}
	fmt.Printf("\n%s\n\n", strings.Join(rows, "\n"))
}

// run returns the cost of each command, in a new folder.
func (s sequence) run(b *testing.B, size int) (costs []cost) {
	r := rig{b: b, dir: b.TempDir()}
	if s.needsServer {
		r = newRig(b)
	}
	s.input.write(r, size)
	for _, command := range s.commands {
		costs = append(costs, r.run("planner "+command+" >/dev/null"))
	}
	return costs
}

// medianOf returns a command's cost in the round that took the median time.
func medianOf(rounds [][]cost, command int) cost {
	sorted := slices.SortedFunc(slices.Values(rounds), func(a, b []cost) int { return cmp.Compare(a[command].wall, b[command].wall) })
	return sorted[len(sorted)/2][command]
}

func (s sequence) row(command string, size int, usual, tenfold cost) string {
	if size == 0 {
		return fmt.Sprintf("| `%s` | | %.2f s | | | %.0f MB |", command, usual.wall.Seconds(), usual.peakMB)
	}
	growth := tenfold.cpu.Seconds() / usual.cpu.Seconds()
	return fmt.Sprintf("| `%s` | %d %s | %.2f s | %.2f s | %.1f times | %.0f MB |",
		command, size, s.input.unit, usual.wall.Seconds(), tenfold.wall.Seconds(), growth, tenfold.peakMB)
}

// BenchmarkPeakOfAnOfflinePlan reports the most memory that the whole process has resident, for 5,000 groups on AWS.
func BenchmarkPeakOfAnOfflinePlan(b *testing.B) {
	r := rig{b: b, dir: b.TempDir()}
	const group = "    - {name: group-N, min: 1, max: 5, machineType: m7i.large, labels: {team: team-N}}\n"
	r.write("cluster.yaml", r.example("aws")+numbered(group, 5000))
	for _, format := range []string{"text", "json", "markdown", "html"} {
		b.Run(format, func(b *testing.B) {
			r.b = b
			var worst cost
			for b.Loop() {
				one := r.run("planner plan --offline -o " + format + " >/dev/null")
				worst.cpu = max(worst.cpu, one.cpu)
				worst.peakMB = max(worst.peakMB, one.peakMB)
			}
			b.ReportMetric(worst.cpu.Seconds(), "most-cpu-s")
			b.ReportMetric(worst.peakMB, "peak-MB")
		})
	}
}
