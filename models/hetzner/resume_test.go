package hetzner_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/cloud"
)

func (w *world) seal() cloud.Sealed {
	client, model := w.start()
	plan, err := checkedPlan(w.t.Context(), client, model)
	testrig.Must(w.t, err)
	return cloud.Seal([]byte("key"), plan)
}

// The controller finishes an apply that was killed only if the approved plan covers what is left.
func TestAnApprovedPlanCoversWhatAKillLeavesOfIt(t *testing.T) {
	t.Parallel()
	const groups = "{name: web, count: 2, machineType: cx33}"
	stride := 13
	if os.Getenv("SOAK") != "" {
		stride = 1
	}
	for name, edit := range map[string][]string{
		"create":  nil,
		"upgrade": {"version: 1.34.3", "version: 1.35.0"},
		"resize":  {"cx33", "cx43"},
		"grow":    {"count: 2", "count: 4"},
		"shrink":  {"count: 2", "count: 1"},
		"rename":  {"name: web", "name: app"},
	} {
		prepare := func(w *world) {
			if edit != nil {
				w.converge()
				w.edit(edit[0], edit[1])
			}
		}
		t.Run(name, func(t *testing.T) {
			whole := newWorld(t, "", groups)
			prepare(whole)
			whole.fuse.Set(0)
			testrig.Must(t, whole.apply())
			for halfWrite := 2; halfWrite <= 2*whole.fuse.Writes(); halfWrite += stride {
				t.Run(fmt.Sprint(halfWrite), func(t *testing.T) {
					w := newWorld(t, "", groups)
					prepare(w)
					approved := w.seal()
					w.fuse.Set(halfWrite)
					_ = w.apply() // It fails, unless this run has fewer writes.
					w.fuse.Set(0)
					testrig.Must(t, approved.Covers(w.seal()))
				})
			}
		})
	}
}

func TestAnApprovedPlanDoesNotCoverAServerThatWentMeanwhile(t *testing.T) {
	w := newWorld(t, "", "{name: web, count: 2, machineType: cx33}, {name: db, count: 2, machineType: cx33}")
	w.converge()
	w.edit("name: web, count: 2, machineType: cx33", "name: web, count: 2, machineType: cx43")
	approved := w.seal()
	w.deleteServer("edge-db-1")
	testrig.Fails(t, approved.Covers(w.seal()), "NodeGroup/db")
}
