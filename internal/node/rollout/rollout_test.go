package rollout_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
)

// inWorld runs a test on a fake clock, so that waits cost nothing.
func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t)) })
}

func TestKilledAtEveryWrite(t *testing.T) {
	type size struct{ controlPlanes, workers int }
	for name, steps := range map[string]struct{ from, killed, then size }{
		"create":                {size{}, size{3, 2}, size{3, 2}},
		"grow":                  {size{1, 1}, size{3, 3}, size{3, 3}},
		"shrink":                {size{1, 3}, size{1, 1}, size{1, 1}},
		"to one control plane":  {size{3, 1}, size{1, 1}, size{1, 1}},
		"to one, and go back":   {size{3, 1}, size{1, 1}, size{3, 1}},
		"to three, and go back": {size{1, 1}, size{3, 1}, size{1, 1}},
		"grow, and go back":     {size{1, 1}, size{1, 3}, size{1, 1}},
		"shrink, and go back":   {size{1, 3}, size{1, 1}, size{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			for halfWrites, killed := 1, true; killed; halfWrites++ {
				inWorld(t, func(t *testing.T, w *world) {
					if steps.from.controlPlanes > 0 {
						w.expect(steps.from.controlPlanes, steps.from.workers)
					}
					w.fuse.Set(halfWrites)
					t.Logf("killed at half-write %d: %v", halfWrites, w.converge(steps.killed.controlPlanes, steps.killed.workers))
					killed = w.fuse.Blown()
					w.expect(steps.then.controlPlanes, steps.then.workers)
				})
			}
		})
	}
}

func TestAFailedWorkerSparesItsSiblingsAndIsMadeAnew(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cluster.Failing = map[string]nodeconfig.Stage{"workers-1": nodeconfig.Installing}
		err := w.converge(1, 2)
		testrig.Fails(t, err, "workers-1 did not join: it broke while installing", "| the last words of workers-1")
		if strings.Contains(err.Error(), "the first line") || w.cluster.Nodes()["workers-2"] == nil {
			t.Fatalf("want the log's tail only, and workers-2 joined: %v", err)
		}
		w.cluster.Failing = nil
		w.expect(1, 2)
		testrig.Equal(t, "the launches", w.launched, 4)
	})
}

func TestTheClaimPassesOnFromAFailedFirstMachine(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cluster.Failing = map[string]nodeconfig.Stage{"control-1": nodeconfig.Joining}
		testrig.Fails(t, w.converge(3, 1), "control-1 did not join")
		testrig.Equal(t, "the launches", w.launched, 1)
		w.cluster.Failing = nil
		w.expect(3, 1)
	})
}

func TestAControlPlaneThatMayBeInEtcdIsRerunNotReplaced(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cluster.Failing = map[string]nodeconfig.Stage{"control-2": nodeconfig.Joining}
		testrig.Fails(t, w.converge(3, 0), "control-2 did not join")
		w.cluster.Failing = nil
		w.expect(3, 0)
		testrig.Equal(t, "the launches", w.launched, 3)
	})
}

func TestAControlPlaneThatDidNotJoinCanBeGivenUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cluster.Failing = map[string]nodeconfig.Stage{"control-2": nodeconfig.Installing}
		testrig.Fails(t, w.converge(3, 0), "control-2 did not join")
		w.expect(1, 0)

		w.cluster.Failing["control-2"] = nodeconfig.Joining
		testrig.Fails(t, w.converge(3, 0), "control-2 did not join")
		w.expect(1, 0)
	})
}

func TestAMachineThatStoppedInItsUserDataIsMadeAnew(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(1, 0)
		w.machines["workers-1"] = rollout.Machine{Name: "workers-1", Instance: "cut short", Phase: rollout.Booting}
		w.machines["workers-2"] = rollout.Machine{Name: "workers-2", Instance: "finished", Phase: rollout.Joining}
		w.expect(1, 2)
		instances := []string{w.machines["workers-1"].Instance, w.machines["workers-2"].Instance}
		testrig.Equal(t, "the instances", instances, []string{"i-2", "finished"})
	})
}

func TestALostRecordStartsNoSecondCluster(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(1, 0)
		testrig.Must(t, rollout.ForgetInitialisation(t.Context(), w.store))
		testrig.Fails(t, w.converge(3, 0), "lacks initialisation.json")
		testrig.Equal(t, "the initialisations", len(w.cluster.Initialisers), 1)
	})
}

func TestAClusterIsNeverInitialisedTwice(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(1, 1)
		delete(w.machines, "control-1")
		testrig.Fails(t, w.converge(1, 1), "an empty cluster is never started in its place")
		testrig.Equal(t, "the launches", w.launched, 2)
	})
}

func TestAVanishedWorkerIsReplacedUnderItsName(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.expect(1, 2)
		delete(w.machines, "workers-1")
		w.expect(1, 2)
	})
}

func TestADrainThatCannotFinishKeepsTheMachine(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(1, 2)
		w.cluster.Undrainable = "workers-2"
		testrig.Fails(t, w.converge(1, 1), "waiting for workers-2 to drain", "pod default/db cannot be evicted")
		w.expect(1, 2)
		testrig.Equal(t, "the launches", w.launched, 3)
	})
}
