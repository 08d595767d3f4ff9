package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/planner/planner/targets/cloud"
)

// An Approval decides whether an operation's plans are applied. An operation may make several, and asks about each.
// The zero value approves every plan that destroys nothing.
type Approval struct {
	// Show, if set, is given each plan first, even one that is empty or cannot be applied. An error stops the operation.
	Show func(*Plan) error
	// Confirm, if set, is asked about a plan that has changes and can be applied. An error stops the operation.
	Confirm func(context.Context, *Plan) error
	// AllowDestructive is the separate consent that destructive changes need. A destroy needs none.
	AllowDestructive bool

	// isSecond says that the run has already applied a plan.
	isSecond bool
}

func (a Approval) show(plan *Plan) error {
	if a.Show == nil {
		return nil
	}
	return a.Show(plan)
}

func (a Approval) confirm(ctx context.Context, plan *Plan) error {
	if a.Confirm == nil || len(plan.Plan.Changes) == 0 {
		return nil
	}
	return a.Confirm(ctx, plan)
}

// approve returns an error unless the plan may be applied.
func (a Approval) approve(ctx context.Context, plan *Plan) (cloud.Approval, error) {
	approved := cloud.Approval{Plan: plan.Plan, Destructive: a.AllowDestructive}
	if err := a.show(plan); err != nil {
		return approved, err
	}
	err := approved.Check()
	untouched := "Nothing was changed"
	if a.isSecond {
		untouched = "Nothing of this second plan was applied"
	}
	if errors.Is(err, cloud.ErrDestructive) {
		return approved, fmt.Errorf("%w\n%s; pass --allow-delete if that is meant", err, untouched)
	}
	if err != nil {
		return approved, fmt.Errorf("%w\n%s", err, untouched)
	}
	return approved, a.confirm(ctx, plan)
}
