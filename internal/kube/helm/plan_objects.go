package helm

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
)

const (
	// concurrency bounds one release's requests in flight.
	concurrency = 8
	// maxErrors keeps one cause, such as a webhook that is down, from being repeated for each of a hundred objects.
	maxErrors = 10
)

// inParallel calls f for each item, and returns the errors in the order of the items.
func inParallel[T any](items []T, f func(i int, item T) error) error {
	errs := make([]error, len(items))
	var workers errgroup.Group
	workers.SetLimit(concurrency)
	for i, item := range items {
		workers.Go(func() error {
			errs[i] = f(i, item)
			return nil
		})
	}
	_ = workers.Wait() // The errors are in errs.
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if more := len(errs) - maxErrors; more > 0 {
		errs = append(errs[:maxErrors], fmt.Errorf("and %d more", more))
	}
	return errors.Join(errs...)
}

// planEach returns the steps that plan gives, which may be nil for an item that needs none.
func planEach[T any](items []T, plan func(T) (*Step, error)) ([]*Step, error) {
	steps := make([]*Step, len(items))
	err := inParallel(items, func(i int, item T) (err error) {
		steps[i], err = plan(item)
		return err
	})
	return slices.DeleteFunc(steps, func(step *Step) bool { return step == nil }), err
}

func newStep(o rendered, wanted *objects.Object) *Step {
	return &Step{
		Action:   engine.Create,
		Write:    objects.Write{Manager: objects.Helm, Wanted: wanted},
		Rendered: o.Object,
		Reroll:   o.reroll,
		hook:     o.hook,
	}
}

// live returns nil if there is no such object, or no cluster.
func (p *planner) live(ctx context.Context, o *objects.Object) (*objects.Object, error) {
	if p.Client == nil {
		return nil, nil
	}
	return p.Client.Get(ctx, o)
}

// planNamespace plans to make the release's namespace if it is missing, since the revisions are kept there.
func (p *planner) planNamespace(ctx context.Context) error {
	namespace := objects.Named(objects.Namespace.WithVersion("v1"), "", p.Namespace)
	key := objects.KeyOf(namespace)
	_, isComing := p.world.coming[key]
	if isComing || objects.IsBuiltInNamespace(p.Namespace) || p.own[key] != nil {
		return nil
	}
	live, err := p.live(ctx, namespace)
	if err == nil && live == nil {
		p.namespace = []*Step{newStep(rendered{Object: namespace}, namespace)}
	}
	return err
}

// planObjects compares the release's own objects with the cluster's.
func (p *planner) planObjects(ctx context.Context, members []rendered) error {
	members, err := withoutRepeats(members)
	if err != nil {
		return err
	}
	p.objects, err = planEach(members, func(o rendered) (*Step, error) {
		step, err := p.planObject(ctx, o)
		return step, withSource(o, err)
	})
	return err
}

// withoutRepeats lets a chart give an object twice only if both are the same, since the second would undo the first.
func withoutRepeats(members []rendered) ([]rendered, error) {
	first := map[objects.Key]rendered{}
	var distinct []rendered
	for _, o := range members {
		key := objects.KeyOf(o.Object)
		earlier, seen := first[key]
		switch {
		case !seen:
			first[key] = o
			distinct = append(distinct, o)
		case o.template == "": // It is installed already, and the last one took effect.
			distinct[slices.IndexFunc(distinct, func(other rendered) bool { return objects.KeyOf(other.Object) == key })] = o
		case !reflect.DeepEqual(earlier.Object, o.Object):
			return nil, fmt.Errorf("%s and %s give two forms of %s", earlier.template, o.template, key)
		}
	}
	return distinct, nil
}

// withSource names the object, and the template that it came from, in an error.
func withSource(o rendered, err error) error {
	switch {
	case err == nil:
		return nil
	case o.template == "":
		return fmt.Errorf("%s: %w", objects.KeyOf(o.Object), err)
	}
	return fmt.Errorf("%s: %s: %w", o.template, objects.KeyOf(o.Object), err)
}

var errInInput = errors.New("the input has it too; leave it to either the chart or the input")

func (p *planner) planObject(ctx context.Context, o rendered) (*Step, error) {
	key := objects.KeyOf(o.Object)
	if p.settings.Input.Has(key) {
		return nil, errInInput
	}
	step := newStep(o, objects.InRelease(o.Object, p.Namespace, p.Name))
	step.IsGoing = p.isGoing
	if previous := p.previous[key]; previous != nil {
		step.Previous = objects.InRelease(previous, p.Namespace, p.Name)
	}
	var err error
	if step.Live, err = p.live(ctx, o.Object); err != nil {
		return nil, err
	}
	isRepair := p.revision == nil
	hasRun := step.Live == nil && endsByItself(o.Object)
	// An object in a version that the server has dropped cannot be compared until the chart moves on.
	isVersionDropped := step.Live != nil && step.Live.GetAPIVersion() != o.GetAPIVersion()
	if isRepair && (hasRun || isVersionDropped) {
		return nil, nil
	}
	if step.Live != nil {
		if err := p.claim(step); err != nil {
			return nil, err
		}
	}
	return p.compare(ctx, step)
}

// isGoing reports whether an object has left this release, or the input.
func (p *planner) isGoing(live *objects.Object) bool {
	key := objects.KeyOf(live)
	return (p.previous[key] != nil && p.own[key] == nil) || (p.Client.Owns(live) && !p.settings.Input.Has(key))
}

// endsByItself is true of what Kubernetes deletes once it has run.
func endsByItself(o *objects.Object) bool {
	spec, _ := o.Object["spec"].(mapping)
	switch o.GetKind() {
	case "Job":
		return spec["ttlSecondsAfterFinished"] != nil
	case "Pod":
		return spec["restartPolicy"] == "Never" || spec["restartPolicy"] == "OnFailure"
	}
	return false
}

// claim returns why the release cannot have an object that exists.
func (p *planner) claim(step *Step) error {
	const remedy = "remove it from there in an apply of its own first"
	live := step.Live
	step.Unrecorded = step.Previous == nil && objects.Helm.HasFieldsIn(live) && step.Key().GroupKind != objects.Definition
	if objects.ReleaseOf(live) == p.Path() || p.isMarkedOurs(live) {
		return nil
	}
	if mark := live.GetAnnotations()[objects.DefinitionOwner]; mark != "" {
		return fmt.Errorf("it belongs to the add-on %s; %s", mark, remedy)
	}
	if objects.ReleaseOf(live) != "" {
		return fmt.Errorf("it is managed by %s; %s. If that release has gone, remove the object's meta.helm.sh annotations",
			p.Client.Rival(live), remedy)
	}
	if rival := p.Client.Rival(live); rival != "" {
		return fmt.Errorf("it is managed by %s; %s", rival, remedy)
	}
	if p.Client.Owns(live) {
		return fmt.Errorf("planner applied it from the input; %s", remedy)
	}
	if step.Previous != nil || p.Client.OnceOwned(live) {
		return nil
	}
	if !p.Adopt {
		return errors.New("it exists already; set spec.objects.adopt to take it over")
	}
	step.Notes = append(step.Notes, "it exists already, and the release takes it over")
	return nil
}

// compare has the server judge a step, and returns it with its action, or nil if the object is as wanted.
func (p *planner) compare(ctx context.Context, step *Step) (*Step, error) {
	if p.Client == nil {
		return step, p.checkAgainstDefinition(step.Wanted)
	}
	if step.Live != nil && step.Live.GetDeletionTimestamp() != nil {
		step.Notes = append(step.Notes, "it is being deleted, and is made again once it has gone")
		return step, nil
	}
	// After a revision that failed, nothing says which form of an object was last written.
	isSound := p.installed != nil && p.installed.revisions.isSound()
	// What is generated counts as changed even if it came out the same, since in the apply it may not.
	isGenerated := step.Reroll != nil && !reflect.DeepEqual(step.Reroll, step.Rendered)
	if isSound && !isGenerated && step.IsUntouched() {
		return nil, nil
	}
	if !isGenerated && p.pendingDefinition(step.Wanted) == nil && step.ChangesNothing() {
		return nil, nil
	}
	if err := p.judge(ctx, step); err != nil {
		return nil, err
	}
	if step.Live == nil || step.Action == engine.Replace {
		return step, nil
	}
	if !isGenerated && reflect.DeepEqual(step.Current(step.Wanted), step.Wanted) {
		return nil, nil
	}
	step.Action = engine.Update
	return step, nil
}
