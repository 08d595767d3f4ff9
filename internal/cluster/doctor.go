package cluster

import (
	"context"
	"time"

	"github.com/planner/planner/internal/node/assets"
)

// checkLimit keeps a server that does not answer from holding up the other checks.
const checkLimit = time.Minute

// A Check is one thing that a provider needs.
type Check struct {
	Name string
	Try  func(context.Context) error
	// Remedy completes "To fix it, ...". It is empty where the error has one.
	Remedy string
}

// A Checklist is what a provider needs before it can plan.
type Checklist struct {
	Checks []Check
	// PlanRemedy is for a plan that fails although the checks pass.
	PlanRemedy string
}

// Doctor runs the provider's checks and, if they pass, tries a plan. It tells report of each result, and changes nothing.
func (c *Cluster) Doctor(ctx context.Context, report func(Check, error)) (healthy bool) {
	passes := func(check Check) bool {
		bounded, cancel := context.WithTimeout(ctx, checkLimit)
		defer cancel()
		err := check.Try(bounded)
		report(check, err)
		return err == nil
	}

	var list Checklist
	if checker, ok := c.newRun().backend.(Checker); ok {
		list = checker.Checks()
	}
	healthy = true
	for _, check := range list.Checks {
		if !passes(check) {
			healthy = false
		}
	}
	tryPlan := func(ctx context.Context) error {
		_, err := c.Plan(ctx)
		return err
	}
	return healthy && passes(Check{Name: "a plan can be made", Try: tryPlan, Remedy: list.PlanRemedy})
}

// NodeupCheck looks for planner's Linux build for an architecture.
func (r *Request) NodeupCheck(arch string) Check {
	return Check{
		Name: "planner's build for linux/" + arch,
		Try: func(context.Context) error {
			return assets.Release{Arch: arch}.CheckProgram(r.assetsFS(), r.NodeupPath(arch))
		},
		Remedy: "keep the release archive's planner-linux-" + arch + " beside planner, or pass --nodeup",
	}
}
