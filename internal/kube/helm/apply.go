package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/client-go/util/retry"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
)

// Apply takes the steps of a plan from PlanRevision or PlanRepair. After an error it may be called again, and carries on.
//
// A new revision is stored as pending before any of its objects is written, so the next run finds whatever a dead one left.
func (p *Plan) Apply(ctx context.Context) error {
	return p.Secrets.With(p.Earlier).Error(p.apply(ctx))
}

func (p *Plan) apply(ctx context.Context) error {
	if p.Provisional {
		return errors.New("the chart was rendered without its cluster")
	}
	client := p.release.Client
	if err := client.Track(ctx, objects.Key{GroupKind: Kind}); err != nil {
		return err
	}
	if err := client.EnsureNamespace(ctx, p.release.Namespace); err != nil {
		return err
	}
	for _, step := range p.namespace {
		step.done = true
	}
	if err := takeSteps(ctx, p.definitions, p.writeDefinition); err != nil {
		return err
	}
	if err := p.recordDefinitions(ctx); err != nil {
		return err
	}
	if p.revision == nil {
		if err := p.updateOrigin(); err != nil {
			return err
		}
		return takeSteps(ctx, p.objects, p.write)
	}
	if err := p.begin(); err != nil {
		return err
	}
	if err := p.writeAll(ctx); err != nil {
		return errors.Join(err, p.fail(err))
	}
	return p.finish(ctx)
}

func (p *Plan) writeAll(ctx context.Context) error {
	if err := p.runHooks(ctx, p.preHooks); err != nil {
		return err
	}
	if err := takeSteps(ctx, p.objects, p.write); err != nil {
		return err
	}
	if err := takeSteps(ctx, p.removals, p.remove); err != nil {
		return err
	}
	return p.runHooks(ctx, p.postHooks)
}

// Uninstall is Apply for a plan from PlanRemoval.
func (p *Plan) Uninstall(ctx context.Context) error {
	if err := p.runHooks(ctx, p.preHooks); err != nil {
		return err
	}
	last := p.installed.revisions[0]
	if p.installed.EverDeployed {
		last.Labels[deployedLabel] = "true"
	}
	last.SetStatus(common.StatusUninstalling, "Deletion in progress")
	if err := p.store(last); err != nil {
		return err
	}
	// The release's own Namespace goes last, since its hooks run there and its revisions are kept there.
	isHome := func(step *Step) bool {
		return step.Key() == objects.Key{GroupKind: objects.Namespace, Name: p.release.Namespace}
	}
	if err := takeSteps(ctx, slices.DeleteFunc(slices.Clone(p.removals), isHome), p.remove); err != nil {
		return err
	}
	if err := p.runHooks(ctx, p.postHooks); err != nil {
		return err
	}
	if err := takeSteps(ctx, p.removals, p.remove); err != nil {
		return err
	}
	return p.trimHistory(ctx, 0)
}

// takeSteps takes the steps of one kind in parallel, and the kinds in turn.
func takeSteps(ctx context.Context, steps []*Step, take func(context.Context, *Step) error) error {
	for len(steps) > 0 {
		end := slices.IndexFunc(steps, func(step *Step) bool { return step.Key().GroupKind != steps[0].Key().GroupKind })
		if end < 0 {
			end = len(steps)
		}
		err := inParallel(steps[:end], func(_ int, step *Step) error {
			if step.done {
				return nil
			}
			if err := take(ctx, step); err != nil {
				return fmt.Errorf("%s: %w", step.Key(), err)
			}
			step.done = true
			return nil
		})
		if err != nil {
			return err
		}
		steps = steps[end:]
	}
	return nil
}

func (p *Plan) write(ctx context.Context, step *Step) error {
	if step.Live == nil || step.Action == engine.Update {
		return p.perform(ctx, &step.Write)
	}
	// It is being replaced, or someone has begun to delete it.
	if err := p.deleteAndAwait(ctx, step.Live); err != nil {
		return err
	}
	return p.perform(ctx, &objects.Write{Manager: objects.Helm, Wanted: step.Wanted})
}

// writeDefinition looks once more, since another release may have made the same definition since the plan.
func (p *Plan) writeDefinition(ctx context.Context, step *Step) error {
	if step.Live != nil {
		return p.write(ctx, step)
	}
	defer p.release.Run.lockDefinition(step.Key())()
	live, err := p.release.Client.Get(ctx, step.Wanted)
	if err != nil {
		return err
	}
	if live == nil || p.release.isMarkedOurs(live) {
		return p.write(ctx, step)
	}
	same, err := p.release.isIdentical(ctx, step.Rendered, live)
	if err == nil && !same {
		return errors.New("someone else has made it since the plan, and it was left alone; plan again")
	}
	return err
}

func (p *Plan) perform(ctx context.Context, write *objects.Write) error {
	client := p.release.Client
	written, err := client.Perform(ctx, write)
	if errors.Is(err, objects.ErrNoKind) || objects.PassesByItself(err) {
		return engine.Transient(err) // The plan has refused a kind that cannot follow.
	}
	if err != nil || objects.KeyOf(written).GroupKind != objects.Definition {
		return err
	}
	return client.AwaitCurrent(ctx, "the kind of "+written.GetName()+" to be served", p.release.Timeout, written)
}

// deleteAndAwait deletes the object of a name, if there is one, so that another can be made.
func (p *Plan) deleteAndAwait(ctx context.Context, o *objects.Object) error {
	client := p.release.Client
	var live *objects.Object
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		live, err = client.Get(ctx, o)
		if err != nil || live == nil || live.GetDeletionTimestamp() != nil {
			return err
		}
		return client.Delete(ctx, live)
	})
	if err != nil || live == nil {
		return err
	}
	return client.AwaitGone(ctx, live, p.release.Timeout)
}
