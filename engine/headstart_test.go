package engine_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
)

// A booter takes a minute to begin, and no time to finish.
type booter struct {
	Label string `plan:"label,replace"`
}

type booterObject = engine.Object[booter, struct{}]

func toBooter(r row) booterObject {
	return booterObject{ID: engine.ID[booter](r.id), Name: r.name, Spec: booter{r.label}}
}

func (booter) Kind() string { return "Booter" }

func (booter) List(_ context.Context, c *fakeCloud) ([]booterObject, error) {
	return list(c, "boot", toBooter)
}

func (booter) Begin(_ context.Context, c *fakeCloud, name string) error {
	_, err := c.write("begin "+name, func() (row, error) { return row{}, nil })
	time.Sleep(time.Minute)
	return err
}

func (b booter) Create(_ context.Context, c *fakeCloud, request engine.Request) (booterObject, error) {
	r, err := c.create(row{kind: "boot", label: b.Label}, request)
	return toBooter(r), err
}

func (booter) Delete(_ context.Context, c *fakeCloud, o booterObject) error {
	return c.remove(string(o.ID), o.Name)
}

func workerBeside(control server, label string) func(scope) {
	return func(s scope) {
		control.Network = engine.Add(s, "main", network{}).ID()
		first := engine.Add(s, "control", control)
		worker := engine.Add(s, "worker", booter{label})
		worker.BeginBeside(first)
		worker.DependsOn(first)
	}
}

func TestAHeadStartOverlapsTheTaskThatItDependsOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCloud()
		g := c.graph(workerBeside(slow(time.Minute), "a"))
		plan := mustPlan(t, g)
		equal(t, c.log, nil)
		for _, change := range plan.Changes {
			if change.Address == "Booter/worker" {
				equal(t, change.DependsOn, []engine.Address{"Server/control"})
			}
		}

		began := time.Now()
		mustApply(t, g)
		equal(t, time.Since(began).Round(time.Minute), time.Minute)
		equal(t, []string{c.log[0], c.log[3]}, []string{"create main", "create worker"})

		c.log = nil
		mustApply(t, c.graph(workerBeside(server{}, "b")))
		equal(t, c.log, []string{"create worker", "delete worker"})
	})
}

func TestAHeadStartIsHeldToThePlanAndToItsDependencies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCloud()
		approved := cloud.Approval{Plan: mustPlan(t, c.graph(workerBeside(server{}, "a")))}
		_, err := cloud.Apply(t.Context(), c.graph(workerBeside(server{}, "b")), approved, heldLock{}, quick)
		failsWith(t, err, "the plan did not show this change to label")
		equal(t, c.log, []string{"create main", "create control"})

		c.log = nil
		broken := server{OnReady: func(context.Context) error { return errors.New("it broke") }}
		failsWith(t, apply(t.Context(), c.graph(workerBeside(broken, "a")), quick), "it broke")
		equal(t, c.log, []string{"begin worker"})
	})
}
