package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
)

// runHooks runs the hooks of one event in turn, and then deletes the ones that ask for it.
func (p *Plan) runHooks(ctx context.Context, steps []*Step) error {
	for i, step := range steps {
		if step.done {
			continue
		}
		if err := p.startHook(ctx, step); err != nil {
			return fmt.Errorf("the hook %s: %w", step.Key(), err)
		}
		if err := p.awaitHook(ctx, step); err != nil {
			err = fmt.Errorf("the hook %s: %w", step.Key(), err)
			if step.hook.LastRun.Phase != release.HookPhaseFailed {
				return err
			}
			err = errors.Join(err, p.deleteHooks(ctx, steps[i:i+1], release.HookFailed))
			return errors.Join(err, p.deleteHooks(ctx, steps[:i], release.HookSucceeded))
		}
		step.done = true
	}
	return p.deleteHooks(ctx, steps, release.HookSucceeded)
}

func (p *Plan) startHook(ctx context.Context, step *Step) error {
	// What holds data goes only if the plan saw it there, and so counted the loss.
	isShown := step.Live != nil || !objects.HoldsData(step.Key().GroupKind)
	write := step.Write
	if deletesHook(step.hook, release.HookBeforeHookCreation) && isShown {
		if err := p.deleteAndAwait(ctx, step.Wanted); err != nil {
			return err
		}
		write = objects.Write{Manager: objects.Helm, Wanted: step.Wanted}
	}
	step.hook.LastRun = release.HookExecution{StartedAt: time.Now(), Phase: release.HookPhaseRunning}
	return p.perform(ctx, &write)
}

func (p *Plan) awaitHook(ctx context.Context, step *Step) error {
	run := &step.hook.LastRun
	if runsToCompletion(step.Key()) {
		err := engine.Wait(ctx, "the hook "+step.Key().String()+" to finish", p.release.Timeout, func(ctx context.Context) error {
			live, err := p.release.Client.Get(ctx, step.Wanted)
			if err != nil || live == nil { // One with no time to live goes as soon as it has run.
				return err
			}
			return outcomeOf(live)
		})
		if err != nil && !errors.Is(err, context.Canceled) {
			run.CompletedAt, run.Phase = time.Now(), release.HookPhaseFailed
		}
		if err != nil {
			return err
		}
	}
	run.CompletedAt, run.Phase = time.Now(), release.HookPhaseSucceeded
	return nil
}

func runsToCompletion(key objects.Key) bool {
	return (key.Kind == "Job" && key.Group == "batch") || (key.Kind == "Pod" && key.Group == "")
}

// outcomeOf returns nil for a Job or a Pod that has succeeded, and a Transient error for one that is still running.
func outcomeOf(live *objects.Object) error {
	switch objects.Text(live, "status", "phase") {
	case "Succeeded":
		return nil
	case "Failed":
		return fmt.Errorf("it failed; `kubectl logs -n %s %s` may say why", live.GetNamespace(), live.GetName())
	}
	status, _ := live.Object["status"].(mapping)
	conditions, _ := status["conditions"].(list)
	for _, item := range conditions {
		condition, _ := item.(mapping)
		if condition["status"] == "True" && condition["type"] == "Complete" {
			return nil
		}
		if condition["status"] == "True" && condition["type"] == "Failed" {
			return fmt.Errorf("it failed: %v; `kubectl logs -n %s job/%s` may say why",
				condition["message"], live.GetNamespace(), live.GetName())
		}
	}
	return engine.Transient(errors.New("it is still running"))
}

func (p *Plan) deleteHooks(ctx context.Context, steps []*Step, when release.HookDeletePolicy) error {
	for _, step := range slices.Backward(steps) {
		if deletesHook(step.hook, when) {
			if err := p.deleteAndAwait(ctx, step.Wanted); err != nil {
				return fmt.Errorf("deleting the hook %s: %w", step.Key(), err)
			}
		}
	}
	return nil
}
