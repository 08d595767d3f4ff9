package engine_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/dryrun"
)

// A job has no field that could differ, so only its unfinished work can call for a change.
type job struct{}

type jobObject = engine.Object[job, struct{}]

// A jobQueue holds the one job that exists.
type jobQueue struct {
	unfinished []engine.Work
	// stuck has Update leave the work undone.
	stuck bool
}

func (q *jobQueue) object() jobObject { return jobObject{ID: "1", Name: "a", Unfinished: q.unfinished} }

func (job) Kind() string { return "Job" }

func (job) List(_ context.Context, q *jobQueue) ([]jobObject, error) {
	return []jobObject{q.object()}, nil
}

func (job) Create(_ context.Context, q *jobQueue, _ engine.Request) (jobObject, error) {
	return q.object(), nil
}

func (job) Update(_ context.Context, q *jobQueue, current jobObject) (jobObject, error) {
	if !q.stuck && current.HasUnfinished("draining") {
		q.unfinished = nil
	}
	return q.object(), nil
}

func (job) Delete(context.Context, *jobQueue, jobObject) error { return nil }

func (job) Describe(change engine.Change) engine.Description {
	return engine.Description{Brief: "job " + change.Name}
}

func jobGraph(q *jobQueue) *engine.Graph {
	g := engine.NewGraph("test")
	engine.Add(engine.NewScope(g, "queue", engine.Known(q)), "a", job{})
	return g
}

func TestUnfinishedWorkIsPlannedAndDone(t *testing.T) {
	g := jobGraph(&jobQueue{unfinished: []engine.Work{engine.NeedsUpdate("draining", true)}})
	plan := mustPlan(t, g)
	equal(t, actions(plan), []string{"update Job/a"})
	want := []engine.FieldChange{{Path: "draining", Before: json.RawMessage("true"), Unfinished: true}}
	if diff := cmp.Diff(want, plan.Changes[0].Fields, cmpopts.IgnoreUnexported(engine.FieldChange{})); diff != "" {
		t.Fatal(diff)
	}
	var text strings.Builder
	equal(t, dryrun.Report{Plan: plan}.WriteText(&text, dryrun.TextOptions{}), nil)
	equal(t, strings.Contains(text.String(), "draining = true -> (corrected)\n"), true)
	mustApply(t, g)
}

func TestAnUpdateThatLeavesItsWorkUndoneFails(t *testing.T) {
	g := jobGraph(&jobQueue{unfinished: []engine.Work{engine.NeedsUpdate("draining", true)}, stuck: true})
	failsWith(t, apply(t.Context(), g, quick), "did not take the wanted value: draining")
}

func TestWorkThatNoUpdateFinishesReplacesTheObject(t *testing.T) {
	g := jobGraph(&jobQueue{unfinished: []engine.Work{engine.NeedsReplacement("failure", "create failed")}})
	equal(t, actions(mustPlan(t, g)), []string{"replace Job/a"})
}

func TestAPlanHasWhatAKindSaysOfItsChange(t *testing.T) {
	g := jobGraph(&jobQueue{unfinished: []engine.Work{engine.NeedsUpdate("draining", true)}})
	equal(t, mustPlan(t, g).Changes[0].Description.Brief, "job a")
	equal(t, g.Describe(engine.Change{Kind: "Other", Name: "a"}).Brief, "")
}
