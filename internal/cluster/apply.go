package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
)

// Apply plans, asks for approval, makes the changes and waits until the cluster is ready. It can be killed at any moment.
// If the first plan was incomplete, or the cluster changed meanwhile, it makes one more plan for the rest.
func (c *Cluster) Apply(ctx context.Context, approval Approval) error {
	r := c.newRun()
	if err := r.connect(ctx); err != nil {
		return err
	}
	return r.locked(ctx, Applying, func() error { return r.applyEveryStage(ctx, approval) })
}

// A preparation comes between a plan's approval and its first change.
type preparation func(context.Context) error

// apply needs the lock. prepare may be nil.
func (r *run) apply(ctx context.Context, approval Approval, prepare preparation) error {
	if err := r.backend.CheckClaim(ctx); err != nil {
		return err
	}
	warnings := slices.Clone(r.Spec.Warnings)
	first, err := r.plan(ctx)
	if err != nil {
		return err
	}
	err = r.applyPlan(ctx, first, approval, prepare)
	switch {
	case errors.Is(err, cloud.ErrIncomplete):
		// What could not be read may just have been repaired, as after a reboot.
		r.emit(NextStep("That plan was incomplete. Planning again."))
	case errors.Is(err, errDrifted):
		r.emit(NextStep("The cluster needs repairs that the plan could not foresee. Planning again."))
	default:
		return err
	}

	// Nothing that the first plan has done is asked for again.
	r.Spec.Warnings = warnings
	r.Spec.RunOptions.Replace = notReplaced(r.Spec.RunOptions.Replace, first.Plan)
	second, err := r.plan(ctx)
	if err != nil {
		return err
	}
	approval.isSecond = true
	return r.applyPlan(ctx, second, approval, nil)
}

// notReplaced returns those of the groups and machines to replace that a plan has left out.
func notReplaced(asked []string, plan engine.Plan) []string {
	var replaced []string
	for _, change := range plan.Changes {
		for _, field := range change.Fields {
			var machines []string
			if field.Path == "replace" && json.Unmarshal(field.After, &machines) == nil {
				replaced = append(replaced, change.Name)
				replaced = append(replaced, machines...)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(asked), func(name string) bool { return slices.Contains(replaced, name) })
}

// applyPlan applies an empty plan too, since the last run may have died before the cluster was ready.
func (r *run) applyPlan(ctx context.Context, plan *Plan, approval Approval, prepare preparation) error {
	approved, err := approval.approve(ctx, plan)
	if err != nil {
		return err
	}
	if err := r.backend.Claim(ctx); err != nil {
		return err
	}
	if prepare != nil {
		if err := prepare(ctx); err != nil {
			return err
		}
	}
	return r.makeChanges(ctx, plan, approved, func() (string, error) {
		if err := r.backend.FinishApply(ctx); err != nil {
			return "", err
		}
		return r.awaitReady(ctx, plan.model)
	})
}

// makeChanges walks the plan's graph against the live target. finish comes after the last change, and returns the outcome.
func (r *run) makeChanges(ctx context.Context, plan *Plan, approved cloud.Approval, finish func() (string, error)) error {
	r.emit(Started{Plan: plan.Plan})
	options := engine.Options{Concurrency: writeConcurrency, Destroy: plan.IsDestroy(), OnEvent: r.emitProgress}
	result, err := cloud.Apply(ctx, plan.model.Graph, approved, r.lock, options)
	var ended Ended
	if err == nil {
		ended.CriticalPath = result.CriticalPath()
		ended.Outcome, err = finish()
		ended.NotReady = r.isNotReady
	}
	ended.Err = err
	r.emit(ended)
	return err
}
