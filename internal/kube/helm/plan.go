package helm

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/kube/redact"
)

// A Step is what a plan does to one object. A deletion has only Live.
type Step struct {
	Action engine.Action
	objects.Write
	// Rendered is Wanted as the chart gives it, without the marks of its owner.
	Rendered *objects.Object
	// Reroll, if set, is Rendered from a second rendering. The chart generates whatever differs between the two.
	Reroll *objects.Object
	// Orphan says that a deletion leaves the object where it is.
	Orphan bool
	// Claims are the volume claims that a deletion takes with it.
	Claims []objects.Key
	// Unrecorded says that a chart wrote the live object, and that no revision says which of its values were secret.
	Unrecorded bool
	Notes      []string
	// Refusal says why the step must never be taken.
	Refusal string

	hook *release.Hook
	done bool
}

// Key returns the key of the step's object.
func (s *Step) Key() objects.Key {
	if s.Wanted != nil {
		return objects.KeyOf(s.Wanted)
	}
	return objects.KeyOf(s.Live)
}

// A Plan is every write that brings one release to what is wanted. Apply makes those, and no others.
type Plan struct {
	Notes []string
	// Provisional says that the chart was rendered without the cluster, or could not be. Such a plan cannot be applied.
	Provisional bool
	// Secrets must never be shown. Earlier are the installed revision's secrets, which must not be shown as a field's old value.
	Secrets, Earlier redact.Set

	release  Release
	settings Settings
	// The steps are taken in this order.
	namespace, definitions, preHooks, objects, removals, postHooks []*Step

	// installed is nil for a release that has no revision yet.
	installed *Installed
	// revision is nil unless the plan makes a new one.
	revision *release.Release
	// begun says that an attempt has been made to store it.
	begun bool
	// origin is that of the revision that the release ends at.
	origin Origin
	// shipped are the objects in the chart's crds/ folders, if the plan has read them.
	shipped Manifest
}

// Steps returns the plan's steps in order. A hook that runs twice is listed once.
func (p *Plan) Steps() []*Step {
	steps := slices.Concat(p.namespace, p.definitions, p.preHooks, p.objects, p.removals)
	for _, step := range p.postHooks {
		if !slices.ContainsFunc(p.preHooks, func(earlier *Step) bool { return earlier.Key() == step.Key() }) {
			steps = append(steps, step)
		}
	}
	return steps
}

// Wanted returns the objects that the release is to have, without its hooks and definitions.
func (p *Plan) Wanted() (wanted []*objects.Object) {
	for _, step := range p.objects {
		wanted = append(wanted, step.Wanted)
	}
	return wanted
}

// writes returns the steps that leave an object behind as the release's.
func (p *Plan) writes() []*Step { return slices.Concat(p.namespace, p.definitions, p.objects) }

func (p *Plan) newDefinitions() Manifest {
	var definitions Manifest
	for _, step := range p.writes() {
		if step.Action == engine.Create && step.Key().GroupKind == objects.Definition {
			definitions = append(definitions, step.Wanted)
		}
	}
	return definitions
}

// lockDefinition keeps two releases from creating one definition at once. It returns the function that unlocks it.
func (run *Run) lockDefinition(key objects.Key) (unlock func()) {
	stored, _ := run.definitionLocks.LoadOrStore(key, &sync.Mutex{})
	lock := stored.(*sync.Mutex)
	lock.Lock()
	return lock.Unlock
}

// snapshot returns the plans so far, by release. A nil Run has none.
func (run *Run) snapshot() map[string]*Plan {
	if run == nil {
		return nil
	}
	run.mutex.Lock()
	defer run.mutex.Unlock()
	return maps.Clone(run.plans)
}

// add refuses a plan that would create what another release's would. Two may have the same definition in crds/, if it is identical.
func (run *Run) add(plan *Plan) error {
	if run == nil {
		return nil
	}
	run.mutex.Lock()
	defer run.mutex.Unlock()
	ours := map[objects.Key]*Step{}
	for _, step := range slices.Concat(plan.definitions, plan.objects) {
		ours[step.Key()] = step
	}
	for name, other := range run.plans {
		for _, theirs := range slices.Concat(other.definitions, other.objects) {
			step := ours[theirs.Key()]
			if step == nil || name == plan.release.Path() {
				continue
			}
			isShipped := slices.Contains(plan.definitions, step) && slices.Contains(other.definitions, theirs)
			if !isShipped || !reflect.DeepEqual(step.Rendered.Object["spec"], theirs.Rendered.Object["spec"]) {
				names := []string{name, plan.release.Path()}
				slices.Sort(names)
				return fmt.Errorf("the add-ons %s and %s both have %s; leave it to one of them", names[0], names[1], step.Key())
			}
		}
	}
	if run.plans == nil {
		run.plans = map[string]*Plan{}
	}
	run.plans[plan.release.Path()] = plan
	return nil
}
