package hetzner_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/dryrun"
	"github.com/planner/planner/tasks"
)

// unfinishedStage asks what `planner rotate` asks ahead of a step. The spec stands for its own digest.
func (w *world) unfinishedStage(keyset string) (*pki.Rotation, error) {
	_, model := w.start()
	plan, _, err := dryrun.Plan(w.t.Context(), model.Graph, engine.Options{})
	testrig.Must(w.t, err)
	return tasks.UnfinishedStage(w.t.Context(), w.store, keyset, w.spec, plan)
}

// killDuring begins a step, and reports whether it was killed before its end.
func (w *world) killDuring(step pki.Rotation, halfWrites int) bool {
	w.Spend(3600) // So many runs would reach the rate limit.
	testrig.Must(w.t, tasks.BegunStage{Step: step, Input: w.spec}.Record(w.t.Context(), w.store))
	w.runOptions.Rotation = step
	w.fuse.Set(halfWrites)
	err := w.apply()
	killed := w.fuse.Blown()
	if !killed {
		testrig.Must(w.t, err)
	}
	w.fuse.Set(0)
	w.runOptions.Rotation = pki.Rotation{}
	return killed
}

func (w *world) stageOf(name string) pki.Stage {
	keyset, _, err := pki.Keysets.Row(name).Read(w.t.Context(), w.store)
	testrig.Must(w.t, err)
	return keyset.Stage()
}

// Each round takes a whole rotation, and kills every step of it at a later write than the round before.
func TestAStageThatWasCutShortIsToldFromAnEdit(t *testing.T) {
	keysets, stride := []string{pki.EtcdCA}, 19
	if os.Getenv("SOAK") != "" {
		keysets, stride = []string{pki.EtcdCA, pki.SSH, pki.ServiceAccount}, 1
	}
	t.Parallel()
	for _, keyset := range keysets {
		t.Run(keyset, func(t *testing.T) {
			w := newWorld(t, "", "{name: web, machineType: cx33}")
			w.edit("count: 3", "count: 1")
			w.store = store.Open(w.fuse.FS(w.fs), "/store")
			w.converge()
			kills := 0
			for halfWrites, before := 1, -1; kills > before; halfWrites += stride {
				before = kills
				for i, from := range pki.Stages {
					step := pki.Rotation{Keyset: keyset, From: from, To: pki.Stages[(i+1)%len(pki.Stages)]}
					if w.killDuring(step, halfWrites) {
						kills++
						w.finish(step, fmt.Sprint(step, " killed at ", halfWrites))
					}
				}
			}
			t.Logf("%d kills", kills)
			w.edit("machineType: cx33", "machineType: cx43")
			_, err := w.unfinishedStage(keyset)
			testrig.Fails(t, err, "the plan is not empty: ", "hetzner.NodeGroup/web", "Nothing was changed")
		})
	}
}

// finish checks that a step which was killed is refused with an edit, and can be finished without one.
func (w *world) finish(step pki.Rotation, what string) {
	w.edit("machineType: cx33", "machineType: cx43")
	_, err := w.unfinishedStage(step.Keyset)
	testrig.Fails(w.t, err, "Nothing was changed")
	w.edit("machineType: cx43", "machineType: cx33")

	unfinished, err := w.unfinishedStage(step.Keyset)
	if err != nil {
		w.t.Fatalf("%s: %v", what, err)
	}
	switch {
	case unfinished != nil:
		testrig.Equal(w.t, what, *unfinished, step)
		_, err := w.unfinishedStage(pki.FrontProxyCA)
		testrig.Fails(w.t, err, "the plan is not empty")
	case w.stageOf(step.Keyset) == step.From:
		w.runOptions.Rotation = step
	default:
		testrig.Contains(w.t, w.plan(), "No changes")
	}
	w.converge()
	testrig.Equal(w.t, what, w.stageOf(step.Keyset), step.To)
}

func TestAnEditBackToTheInputOfAFinishedStageIsRefused(t *testing.T) {
	w := newWorld(t, "", "{name: web, machineType: cx33}")
	w.converge()
	w.killDuring(pki.Rotation{Keyset: pki.EtcdCA, From: pki.None, To: pki.Added}, 0)
	w.killDuring(pki.Rotation{Keyset: pki.EtcdCA, From: pki.Added, To: pki.Trusted}, 5)
	w.edit("machineType: cx33", "machineType: cx43")
	w.converge()
	w.edit("machineType: cx43", "machineType: cx33")
	_, err := w.unfinishedStage(pki.EtcdCA)
	testrig.Fails(t, err, "the plan is not empty")
}
