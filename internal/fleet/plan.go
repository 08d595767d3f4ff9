package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/savedplan"
	"github.com/planner/planner/targets/dryrun"
)

// A Plan has the plan of each of a fleet's members.
type Plan struct {
	Fleet *Fleet
	// Members are in the order of the fleet's.
	Members []Planned
}

// A Planned is one member with its plan.
type Planned struct {
	*Member
	// Plan is nil if Failure says why there is none.
	Plan *cluster.Reviewed
	// Failure is also set for a plan that is refused or incomplete.
	Failure error

	// file is the plan as it is saved, if that was asked for. notSaved says why there is none.
	file     savedplan.File
	notSaved error
	// identity is the same by whichever address the cluster is reached. It is "" if that is not known, or no other has its name.
	identity string
}

// Plan plans each member. It takes no lock, and changes nothing. If the fleet is that of a saved plan, a member whose
// plan has gone stale fails.
func (f *Fleet) Plan(ctx context.Context) *Plan { return f.plan(ctx, false) }

// PlanToSave is Plan for a caller that goes on to [Plan.Save].
func (f *Fleet) PlanToSave(ctx context.Context) *Plan { return f.plan(ctx, true) }

func (f *Fleet) plan(ctx context.Context, toSave bool) *Plan {
	planOne := func(m *Member) Planned { return m.plan(f.contextOf(ctx, m), toSave) }
	members := sideBySide(f, f.Members, planOne)
	refuseSameIdentity(members)
	return &Plan{Fleet: f, Members: members}
}

// refuseSameIdentity finds the twins that reach one cluster by different addresses.
func refuseSameIdentity(members []Planned) {
	folders := map[string][]string{}
	for _, m := range members {
		folders[m.identity] = append(folders[m.identity], m.Folder)
	}
	for i, m := range members {
		if twins := folders[m.identity]; m.identity != "" && len(twins) > 1 {
			members[i] = Planned{Member: m.Member, Failure: twinsError(twins, m.Name, "different addresses")}
		}
	}
}

// plan keeps only what the plan shows, so that memory grows with the clusters in flight and hardly with the fleet.
func (m *Member) plan(ctx context.Context, toSave bool) Planned {
	if m.Err != nil {
		return Planned{Member: m, Failure: m.Err}
	}
	if ctx.Err() != nil {
		return Planned{Member: m, Failure: errInterrupted}
	}
	plan, err := m.Cluster.Plan(ctx)
	if err == nil && m.saved != nil {
		err = m.saved.Verify(ctx, plan)
	}
	var identity string
	hasNamesake := m.Label != m.Name
	if err == nil && hasNamesake {
		identity, err = plan.Identity(ctx)
	}
	if err != nil {
		return Planned{Member: m, Failure: m.withAdvice(err)}
	}

	planned := Planned{Member: m, Plan: plan.Reviewed(), Failure: errors.Join(plan.Refusals(), gapsOf(plan)), identity: identity}
	planned.Plan.Warnings = slices.Concat(m.warnings, plan.Warnings)
	if toSave {
		planned.file, planned.notSaved = plan.Save(ctx)
	}
	return planned
}

var errInterrupted = errors.New("the run was interrupted first")

func gapsOf(plan *cluster.Plan) error {
	if !plan.Plan.Incomplete() {
		return nil
	}
	return errors.New("the plan is incomplete: " + strings.Join(plan.Plan.Unreachable, "\n"))
}

// HasChanges reports whether any member's plan has a change.
func (p *Plan) HasChanges() bool {
	return slices.ContainsFunc(p.Members, func(m Planned) bool { return m.CountTasks() > 0 })
}

// CountTasks returns how many tasks the member's plan changes.
func (p Planned) CountTasks() int {
	if p.Plan == nil {
		return 0
	}
	tasks := map[engine.Address]bool{}
	for _, change := range p.Plan.Plan.Changes {
		tasks[change.Address] = true
	}
	return len(tasks)
}

// Err counts the members that have failed, or returns nil if none has.
func (p *Plan) Err() error {
	failed := those(p.Members, func(m Planned) bool { return m.Failure != nil })
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d clusters failed", len(failed), len(p.Members))
}

// Losses names each cluster in which the plan destroys something, with what that is.
func (p *Plan) Losses() (losses []string) {
	for _, m := range p.Members {
		if m.Plan == nil {
			continue
		}
		if lost := m.Plan.Losses(); len(lost) > 0 {
			losses = append(losses, m.Label+": "+strings.Join(lost, ", "))
		}
	}
	return losses
}

// Merged returns the report, in which the changes that several members have are shown once.
func (p *Plan) Merged() dryrun.Merged {
	members := make([]dryrun.Member, len(p.Members))
	for i, m := range p.Members {
		members[i] = dryrun.Member{Label: m.Label, Failure: textOf(m.Failure)}
		if m.Plan != nil {
			members[i].Report = &m.Plan.Report
		}
	}
	return dryrun.Merge(members)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
