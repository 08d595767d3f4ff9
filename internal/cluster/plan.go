package cluster

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/targets/dryrun"
	"github.com/planner/planner/tasks"
)

const (
	// writeConcurrency bounds the reads and writes that an apply has in flight.
	writeConcurrency = 16
	// planConcurrency lets every kind be listed at once.
	planConcurrency = 48
)

// A Plan is what an apply would do, with what that was worked out from.
type Plan struct {
	dryrun.Report
	// DestroyWarning is set in the plan of a destroy, and says what is lost. Leftovers then name what stays.
	DestroyWarning string
	Leftovers      []string
	// Handover is set in the plan of an adoption, or of its undoing.
	Handover *Handover

	run    *run
	model  models.Model
	result *engine.Result
}

// Plan returns what an apply would do. It takes no lock, and changes nothing.
func (c *Cluster) Plan(ctx context.Context) (*Plan, error) {
	r := c.newRun()
	r.ReadsOnce = true
	if !r.Offline {
		if err := r.connectToRead(ctx); err != nil {
			return nil, err
		}
	}
	return r.plan(ctx)
}

// Validate plans offline, which finds what reading the spec cannot: a chart on this host that is missing, or user data that is too large.
// It returns the warnings about the spec itself.
func (c *Cluster) Validate(ctx context.Context) (warnings []string, _ error) {
	r := c.newRun()
	r.Offline = true
	_, err := r.plan(ctx)
	return r.Spec.Warnings, err
}

// Tasks returns the cluster's tasks with their edges. It looks nothing up.
func (c *Cluster) Tasks() ([]engine.Node, error) {
	r := c.newRun()
	r.Offline = true
	model, err := r.backend.Model()
	if err != nil {
		return nil, err
	}
	return model.Graph.Nodes()
}

// findDefaults keeps a running cluster on the defaults that it was made with, until it is upgraded.
// It also finds how far the cluster has come with encrypting its Secrets.
func (r *run) findDefaults(ctx context.Context) error {
	owner, hasStore := r.backend.(StoreOwner)
	if !hasStore || r.Offline {
		return nil
	}
	s := owner.Store()
	if viewer, hasView := owner.(StoreViewer); hasView {
		s = viewer.StoreView()
	}
	record, err := tasks.Recorded(ctx, s, r.name())
	if err != nil {
		return err
	}
	isOld := record.Provider != "" && record.Defaults < models.DefaultsVersion
	r.Spec.OldDefaults = isOld && !r.Upgrade
	r.Spec.RaisesDefaults = isOld && r.Upgrade
	r.Spec.HoldCorrections()
	if _, runsControlPlane := r.backend.(ControlPlaneOwner); runsControlPlane {
		r.Spec.Encryption, err = nodes.FindEncryption(ctx, s, record)
	}
	return err
}

func (r *run) plan(ctx context.Context) (*Plan, error) {
	if err := r.checkPlaceholders(ctx); err != nil {
		return nil, err
	}
	if err := r.findDefaults(ctx); err != nil {
		return nil, err
	}
	model, err := r.backend.Model()
	if err != nil {
		return nil, err
	}
	changes, result, err := dryrun.Plan(ctx, model.Graph, engine.Options{Concurrency: planConcurrency, OnEvent: r.emitReading})
	if err != nil {
		return nil, r.explainFailure(ctx, err)
	}
	if err := r.checkPlan(ctx, changes); err != nil {
		return nil, err
	}
	rollout.NameGroupsThatRollTogether(changes.Changes, r.Spec.Spec.Rollout.MaxGroups)
	found, _, err := engine.Peek(result, model.Warnings)
	if err != nil {
		return nil, err
	}
	cost, _, err := engine.Peek(result, model.Cost)
	if err != nil {
		return nil, err
	}

	warnings := slices.Concat(r.Spec.Warnings, found)
	for _, change := range changes.Changes {
		if change.Blocker != "" {
			warnings = append(warnings, "apply will refuse this plan because of "+string(change.Address))
		}
	}
	report := dryrun.Report{Cluster: r.name(), Warnings: warnings, Plan: changes, Cost: dryrun.Cost(cost)}
	return &Plan{Report: report, run: r, model: model, result: result}, nil
}

func (r *run) checkPlan(ctx context.Context, plan engine.Plan) error {
	checker, checks := r.backend.(PlanChecker)
	if !checks || r.Offline {
		return nil
	}
	return checker.CheckPlan(ctx, plan)
}

func (r *run) explainFailure(ctx context.Context, failure error) error {
	explainer, explains := r.backend.(FailureExplainer)
	if !explains || r.Offline {
		return failure
	}
	return explainer.ExplainFailure(ctx, failure)
}

// Tasks returns all of the cluster's tasks, changed or not, with their edges.
func (p *Plan) Tasks() ([]engine.Node, error) { return p.model.Graph.Nodes() }

// Render plans, and then is [Plan.Render]. A provider that makes no machines is refused before it is connected to.
func (c *Cluster) Render(ctx context.Context, address engine.Address) (text string, exact bool, _ error) {
	if _, err := capability[MachineReplacer](c.newRun(), MachinesFeature); err != nil {
		return "", false, err
	}
	plan, err := c.Plan(ctx)
	if err != nil {
		return "", false, err
	}
	return plan.Render(address)
}

// Render returns a group's user data or node config as its machines read it.
// If some of it is not known until apply, it returns a preview with stand-ins, and exact is false.
func (p *Plan) Render(address engine.Address) (text string, exact bool, err error) {
	forms, ok := p.model.Documents[address]
	if !ok {
		known := slices.Sorted(maps.Keys(p.model.Documents))
		return "", false, fmt.Errorf("there is no %s to render; %s", address, decode.Suggest(address, known...))
	}
	for _, form := range forms {
		text, exact, err = engine.Peek(p.result, form)
		if err == nil {
			break
		}
	}
	return text, exact, err
}

// Why writes the chain from one task's change back to the input.
func (p *Plan) Why(w io.Writer, address engine.Address, options dryrun.TextOptions) error {
	tasks, err := p.Tasks()
	if err != nil {
		return err
	}
	var known []engine.Address
	for _, task := range tasks {
		known = append(known, task.Address)
	}
	for _, change := range p.Plan.All() {
		known = append(known, change.Address)
	}
	if !slices.Contains(known, address) {
		slices.Sort(known)
		return fmt.Errorf("there is no task %q; %s", address, decode.Suggest(address, slices.Compact(known)...))
	}
	if slices.Contains(p.Plan.Deferred, address) {
		return fmt.Errorf("%s could not be planned: %s", address, p.Plan.Unreachable[0])
	}
	return p.WriteWhy(w, address, p.model.Origin(p.run.Spec), options)
}
