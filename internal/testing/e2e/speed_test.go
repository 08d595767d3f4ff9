//go:build e2e && linux

package e2e

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

// TestTimeToThreeReadyNodes measures the demo cluster with this build and with the first release, in turn. It sets no limit.
// Each time runs from the start of the process, so it includes the plan.
func TestTimeToThreeReadyNodes(t *testing.T) {
	testrig.Soak(t)
	const rounds = 5
	builds := []struct {
		name, program string
		ready, whole  []time.Duration
	}{
		{name: firstRelease, program: buildRelease(t, firstRelease)},
		{name: "this build"},
	}
	example, err := os.ReadFile(testrig.Root() + "/examples/local.yaml")
	testrig.Must(t, err)
	_, body, _ := strings.Cut(string(example), "\nspec:")

	// The first round fills the caches, and is not counted.
	for round := range rounds + 1 {
		for i := range builds {
			build := &builds[i]
			t.Run(build.name, func(t *testing.T) {
				c := newCluster(t, body)
				c.program = build.program
				ready, whole := c.timeFirstApply()
				if round > 0 {
					build.ready = append(build.ready, ready)
					build.whole = append(build.whole, whole)
				}
			})
		}
	}
	for _, build := range builds {
		slices.Sort(build.ready)
		slices.Sort(build.whole)
		t.Logf("%s: three Ready nodes after %v; the apply ends after %v", build.name, build.ready, build.whole)
	}
}

// timeFirstApply returns how long it took until kubectl saw three Ready nodes, and until the apply had ended.
func (c *cluster) timeFirstApply() (ready, whole time.Duration) {
	began := time.Now()
	apply, rest := c.runUntil("local.NodeGroup/workers: created", "apply", "--yes")
	// A group is created once its machines have joined, and then the apply waits for its Nodes.
	c.ok("kubeconfig", "--out", "kubeconfig")
	c.kubectl("wait", "--for=condition=Ready", "node/control-1", "node/workers-1", "node/workers-2")
	ready = time.Since(began)
	output, err := io.ReadAll(rest)
	testrig.Must(c.t, err)
	testrig.Must(c.t, apply.Wait())
	whole = time.Since(began)
	_, path, _ := strings.Cut(string(output), "Critical path:")
	c.t.Log(path)
	return ready.Round(100 * time.Millisecond), whole.Round(100 * time.Millisecond)
}
