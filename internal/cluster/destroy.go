package cluster

import (
	"cmp"
	"context"
	"fmt"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/models"
	"github.com/planner/planner/targets/dryrun"
)

// Destroy plans the deletion of all that the cluster owns, asks for approval, and deletes it. It can be killed at any moment.
func (c *Cluster) Destroy(ctx context.Context, approval Approval) error {
	r := c.newRun()
	if err := r.connect(ctx); err != nil {
		return err
	}
	if c.Spec.Spec.DeletionProtection {
		return fmt.Errorf("%s: deletionProtection is on; set it to false and apply, then destroy", c.Spec.Locate("spec.deletionProtection"))
	}
	return r.locked(ctx, Destroying, func() error { return r.destroy(ctx, approval) })
}

// IsDestroy reports whether the plan is that of a destroy.
func (p *Plan) IsDestroy() bool { return p.DestroyWarning != "" }

func (r *run) destroy(ctx context.Context, approval Approval) error {
	if err := r.backend.CheckClaim(ctx); err != nil {
		return err
	}
	destruction, err := r.backend.PrepareDestroy(ctx)
	if err != nil {
		return err
	}
	options := engine.Options{Concurrency: writeConcurrency, Destroy: true, OnEvent: r.emitReading}
	changes, result, err := dryrun.Plan(ctx, destruction.Graph, options)
	if err != nil {
		return err
	}
	if err := r.checkPlan(ctx, changes); err != nil {
		return err
	}
	plan := &Plan{
		Report:         dryrun.Report{Cluster: r.name(), Plan: changes},
		DestroyWarning: cmp.Or(destruction.Warning, "This deletes the cluster with all its data."),
		Leftovers:      destruction.Leftovers,
		run:            r,
		model:          models.Model{Graph: destruction.Graph},
		result:         result,
	}

	approval.AllowDestructive = true
	approved, err := approval.approve(ctx, plan)
	if err != nil {
		return err
	}
	outcome := cmp.Or(destruction.Outcome, "The cluster "+r.name()+" is gone")
	return r.makeChanges(ctx, plan, approved, func() (string, error) { return outcome, destruction.Finish(ctx) })
}
