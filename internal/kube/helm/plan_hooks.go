package helm

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
)

// deletesHook reports whether a hook's object is deleted at some point. As with Helm, a definition never is.
func deletesHook(hook *release.Hook, when release.HookDeletePolicy) bool {
	if hook.Kind == objects.Definition.Kind {
		return false
	}
	if len(hook.DeletePolicies) == 0 {
		return when == release.HookBeforeHookCreation
	}
	return slices.Contains(hook.DeletePolicies, when)
}

// planHooks works out the hooks that run before the release's objects are written, and after.
func (p *planner) planHooks(ctx context.Context, hooks []rendered, pre, post release.HookEvent) error {
	hooks = slices.Clone(hooks)
	slices.SortStableFunc(hooks, func(a, b rendered) int {
		return cmp.Or(a.hook.Weight-b.hook.Weight, strings.Compare(a.GetName(), b.GetName()))
	})
	planEvent := func(event release.HookEvent) ([]*Step, error) {
		return planEach(hooks, func(o rendered) (*Step, error) {
			if !slices.Contains(o.hook.Events, event) {
				return nil, nil
			}
			step, err := p.planHook(ctx, o, pre, post)
			return step, withSource(o, err)
		})
	}
	var err error
	if p.preHooks, err = planEvent(pre); err != nil {
		return err
	}
	p.postHooks, err = planEvent(post)
	return err
}

func (p *planner) planHook(ctx context.Context, o rendered, events ...release.HookEvent) (*Step, error) {
	if p.settings.Input.Has(objects.KeyOf(o.Object)) {
		return nil, errInInput
	}
	step := newStep(o, o.Object)
	step.Notes = []string{describeHook(o.hook, events)}
	live, err := p.live(ctx, o.Object)
	if err != nil {
		return nil, err
	}
	step.Live = live
	step.Previous = p.previous[step.Key()]
	if live != nil && live.GetAnnotations()[release.HookAnnotation] == "" && p.revision != nil {
		if err := p.claim(step); err != nil {
			return nil, err
		}
	}
	switch {
	case live != nil && deletesHook(o.hook, release.HookBeforeHookCreation):
		step.Action = engine.Replace
	case live != nil:
		step.Action = engine.Update
		step.Unrecorded = true
	}
	// The dry run of a removal's hook could keep a release that is not being removed from being listed.
	if p.Client == nil || p.revision == nil {
		return step, nil
	}
	if step.Action != engine.Replace {
		return step, p.judge(ctx, step)
	}
	// The server would judge the new object as a change to the old, but it validates a create before it finds the name taken.
	if err := p.Client.RehearseCreate(ctx, o.Object); objects.IsMalformed(err) && !p.mayPass(step, err) {
		return nil, objects.WithRemedy(err, false)
	}
	return step, nil
}

func describeHook(hook *release.Hook, events []release.HookEvent) string {
	var names []string
	for _, event := range events {
		if slices.Contains(hook.Events, event) {
			names = append(names, event.String())
		}
	}
	description := "a " + strings.Join(names, " and ") + " hook"
	if deletesHook(hook, release.HookSucceeded) {
		description += ", which is deleted once it has succeeded"
	}
	return description
}

// planDeleteHooks finds the delete hooks of the last revision. A release that was never deployed runs none.
func (p *planner) planDeleteHooks(ctx context.Context) error {
	if !p.installed.EverDeployed {
		return nil
	}
	last := p.installed.revisions[0]
	var stored rendering
	for _, hook := range last.Hooks {
		if err := stored.add(hook.Path, hook.Manifest, hook); err != nil {
			return err
		}
	}
	if err := p.place(manifestOf(stored.objects)); err != nil {
		return err
	}
	err := p.planHooks(ctx, stored.objects, release.HookPreDelete, release.HookPostDelete)
	if last.Info.Status == common.StatusUninstalling { // These have run, and what they need may have gone since.
		p.preHooks = nil
	}
	return err
}

// IsDeletedAfterwards reports whether the step is a hook whose object does not stay.
func (s *Step) IsDeletedAfterwards() bool {
	return s.hook != nil && (deletesHook(s.hook, release.HookSucceeded) || deletesHook(s.hook, release.HookFailed))
}

// IsDisposable reports whether the live object is only what an earlier hook, or an install that did not finish, has left.
func (s *Step) IsDisposable() bool {
	return !IsKept(s.Live) && (s.hook == nil || s.Live.GetAnnotations()[release.HookAnnotation] != "")
}
