package rollout_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestAReplacementKilledAtEveryWrite(t *testing.T) {
	for _, controlPlanes := range []int{1, 3} {
		for _, then := range []string{"new", "old"} {
			t.Run(fmt.Sprint(controlPlanes, " control planes, ending ", then), func(t *testing.T) {
				for halfWrites, killed := 1, true; killed; halfWrites++ {
					inWorld(t, func(t *testing.T, w *world) {
						w.fingerprint = "old"
						w.expect(controlPlanes, 2)
						w.fingerprint, w.fewest = "new", 2
						w.fuse.Set(halfWrites)
						t.Logf("killed at half-write %d: %v", halfWrites, w.converge(controlPlanes, 2))
						killed, w.fingerprint = w.fuse.Blown(), then
						w.expect(controlPlanes, 2)
						if then == "new" && (w.fewest < 2 || w.cluster.Snapshots == 0) {
							t.Fatalf("%d workers were serving, and there are %d snapshots", w.fewest, w.cluster.Snapshots)
						}
					})
				}
			})
		}
	}
}

func TestThePolicySetsThePace(t *testing.T) {
	for policy, want := range map[rollout.Policy]string{
		{MaxSurge: 1}:                    "5 launches, 4 serving",
		{MaxSurge: 9}:                    "8 launches, 4 serving",
		{MaxUnavailable: 2}:              "4 launches, 2 serving",
		{MaxSurge: 1, MaxUnavailable: 1}: "5 launches, 3 serving",
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.expect(1, 4)
			for _, name := range rollout.Names("workers", 4) {
				m := w.machines[name]
				m.Stale = "marked"
				w.machines[name] = m
			}
			w.policy, w.fewest = policy, 4
			w.expect(1, 4)
			testrig.Equal(t, fmt.Sprintf("%+v", policy), fmt.Sprintf("%d launches, %d serving", w.launched-5, w.fewest), want)
		})
	}
}

func TestASpareThatIsNeverReadyStopsTheRollout(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(1, 2)
		first := w.machines["workers-1"]
		marked := first
		marked.Stale = "marked"
		w.machines["workers-1"] = marked
		w.cluster.NeverReady = "workers-3"
		for range 2 {
			testrig.Fails(t, w.converge(1, 2), "workers-3 to be Ready", "the old machines are still serving")
		}
		w.machines["workers-1"] = first
		w.expect(1, 2)
		testrig.Equal(t, "the launches", w.launched, 4)
	})
}

func TestAHeldGroupKeepsItsMachines(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(3, 2)
		w.fingerprint, w.policy.Hold = "new", true
		w.expect(3, 2)
		testrig.Equal(t, "the launches", w.launched, 5)
	})
}

func TestAForcedDrainGoesOn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(1, 2)
		w.cluster.Undrainable, w.run.ForceDrain = "workers-2", true
		testrig.Must(t, w.converge(1, 1))
		testrig.Equal(t, "what went undrained", w.undrained, []string{"workers-2"})
	})
}

func TestALostControlPlaneLeavesEtcdBeforeAnotherJoins(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.expect(5, 0)
		delete(w.machines, "control-1")
		delete(w.machines, "control-4")
		w.expect(5, 0)
	})
}

func TestARestoreKilledAtEveryWriteStartsNoEmptyCluster(t *testing.T) {
	for halfWrites, killed := 1, true; killed; halfWrites++ {
		inWorld(t, func(t *testing.T, w *world) {
			w.expect(3, 1)
			snapshot, err := rollout.SaveSnapshot(t.Context(), w.store, []byte("data"))
			testrig.Must(t, err)
			maps.DeleteFunc(w.machines, func(name string, _ rollout.Machine) bool { return strings.HasPrefix(name, "control") })
			testrig.Fails(t, w.converge(3, 1), "planner restore")
			testrig.Must(t, rollout.BeginRestore(t.Context(), w.store, snapshot))
			w.fuse.Set(halfWrites)
			t.Logf("killed at half-write %d: %v", halfWrites, w.converge(3, 1))
			killed = w.fuse.Blown()
			w.expect(3, 1)
			testrig.Equal(t, "the restores", w.cluster.Restores, 1)
		})
	}
}

func TestOnlyTheNewestSnapshotsStay(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var saved []string
		for range 22 {
			name, err := rollout.SaveSnapshot(t.Context(), w.store, nil)
			testrig.Must(t, err)
			saved = append(saved, name)
			time.Sleep(time.Hour)
		}
		kept, err := rollout.Snapshots(t.Context(), w.store)
		testrig.Must(t, err)
		testrig.Equal(t, "the snapshots", kept, saved[2:])
	})
}
