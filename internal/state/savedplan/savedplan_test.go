package savedplan_test

import (
	"os"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/savedplan"
)

// FuzzSavedPlan checks that a plan that opens is not made stale by being saved.
func FuzzSavedPlan(f *testing.F) {
	sample, err := os.ReadFile("../../../testdata/saved-v1.plan")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Fuzz(func(t *testing.T, data []byte) {
		saved, err := savedplan.Parse(data)
		if err != nil {
			return
		}
		if data, err = saved.Marshal(); err != nil {
			t.Fatal(err)
		}
		again, err := savedplan.Parse(data)
		if err == nil {
			err = again.Verify(engine.Plan{Changes: saved.Changes, Deferred: saved.Deferred})
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
