//go:build e2e && linux

package speed

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// A rig is a folder to run commands in, and an API server with no controllers unless they need none.
type rig struct {
	b     *testing.B
	plane *testrig.ControlPlane
	dir   string
}

func newRig(b *testing.B, serverFlags ...string) rig {
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(b, err)
	return rig{b, testrig.StartAPIServer(b, key, serverFlags...), b.TempDir()}
}

func (r rig) write(name, content string) {
	testrig.WriteFiles(r.b, r.dir, map[string]string{name: content})
}

// app returns the five objects of a small service.
func (r rig) app(namespace, name string) string {
	text, err := os.ReadFile("testdata/app.yaml")
	testrig.Must(r.b, err)
	return strings.NewReplacer("SPACE", namespace, "NAME", name).Replace(string(text))
}

func namespace(name string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}\n"
}

// A cost is what some work took. cpu is that of the client, and serverCPU that of the API server and etcd.
type cost struct {
	wall, cpu, serverCPU time.Duration
	// peakMB is the most that the client had resident.
	peakMB float64
}

// command returns a line of shell that has planner, kubectl and helm, and reaches the rig's server.
func (r rig) command(line string) *exec.Cmd {
	folders := []string{filepath.Dir(testrig.Tool(r.b, "bin/planner")), testrig.Tool(r.b, ".tools/bin"), os.Getenv("PATH")}
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", line)
	cmd.Dir = r.dir
	cmd.Env = []string{"HOME=" + r.dir, "PATH=" + strings.Join(folders, ":")}
	if r.plane != nil {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+r.plane.Kubeconfig)
	}
	return cmd
}

// run returns the cost of a line of shell, which must succeed.
func (r rig) run(line string) cost {
	cmd := r.command(line)
	serverBefore := r.serverCPU()
	began := time.Now()
	output, err := cmd.CombinedOutput()
	wall := time.Since(began)
	if err != nil {
		r.b.Fatalf("%s: %v\n%s", line, err, output)
	}
	state := cmd.ProcessState
	peakKiB := state.SysUsage().(*syscall.Rusage).Maxrss
	return cost{wall, state.UserTime() + state.SystemTime(), r.serverCPU() - serverBefore, float64(peakKiB) * 1024 / 1e6}
}

func (r rig) serverCPU() time.Duration {
	if r.plane == nil {
		return 0
	}
	return r.plane.CPUTime()
}

// compare runs an empty plan and its peer in turn, so that both meet the same load, and reports the medians.
// Each exits with 0 only if it finds no difference.
func (r rig) compare(peer string) {
	const plan = "planner plan --detailed-exitcode"
	r.run(peer) // This fills kubectl's cache of the server's kinds.
	var ours, theirs []cost
	for r.b.Loop() {
		ours = append(ours, r.run(plan))
		theirs = append(theirs, r.run(peer))
	}
	own := r.report("planner", ours)
	other := r.report("peer", theirs)
	r.b.ReportMetric(other.wall.Seconds()/own.wall.Seconds(), "times-faster")
	r.b.ReportMetric(0, "ns/op")
}

// report reports the median of each part of some costs, and returns those.
func (r rig) report(name string, costs []cost) cost {
	median := func(unit string, part func(cost) time.Duration) time.Duration {
		var values []time.Duration
		for _, c := range costs {
			values = append(values, part(c))
		}
		slices.Sort(values)
		middle := values[len(values)/2]
		r.b.ReportMetric(middle.Seconds(), name+"-"+unit)
		return middle
	}
	return cost{
		wall:      median("wall-s", func(c cost) time.Duration { return c.wall }),
		cpu:       median("cpu-s", func(c cost) time.Duration { return c.cpu }),
		serverCPU: median("server-cpu-s", func(c cost) time.Duration { return c.serverCPU }),
	}
}
