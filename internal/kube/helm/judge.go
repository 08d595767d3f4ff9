package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
)

// judge returns the error that a step would meet when its turn comes.
func (p *planner) judge(ctx context.Context, step *Step) error {
	if err := p.checkAgainstDefinition(step.Wanted); err != nil {
		return err
	}
	step.Refusal = objects.RefuseNarrowing(step.Live, step.Wanted)
	if step.Refusal != "" {
		return nil
	}
	err := p.Client.Rehearse(ctx, &step.Write)
	switch {
	case err == nil || p.mayPass(step, err):
		return nil
	case apierrors.IsForbidden(err) && step.Key().Group == admissionGroup:
		// The right to try a change to these is the right to make it, so a job that only plans must not have it.
		step.Notes = append(step.Notes, "this user may not ask for a dry run of it, so the server has not judged it")
		return nil
	case step.Live != nil && objects.IsImmutable(err) && p.settings.Patches.remakes(step.Key()):
		step.Action = engine.Replace
		step.Notes = append(step.Notes, "it cannot be changed in place; its volumes and claims stay as they are")
		return nil
	case p.isLeftOver(step, err):
		step.Action = engine.Replace
		step.Notes = append(step.Notes, "an install that did not finish left it, and it cannot be changed in place")
		return nil
	}
	return objects.WithRemedy(err, step.Live != nil)
}

// isLeftOver reports whether an immutable field is in the way, in an object that has never been part of a deployed release.
func (p *planner) isLeftOver(step *Step, err error) bool {
	isFromFailedInstall := step.Live != nil && step.Previous != nil && !p.isUpgrade()
	return isFromFailedInstall && objects.IsImmutable(err) && !objects.HoldsData(step.Key().GroupKind)
}

// pendingDefinition returns the definition of an object's kind, if that is applied ahead of the object in this run.
func (p *planner) pendingDefinition(o *objects.Object) *objects.Object {
	kind := o.GroupVersionKind().GroupKind()
	if objects.IsBuiltIn(kind.Group) {
		return nil
	}
	for _, definition := range slices.Concat(p.changingDefinitions, p.world.definitions()) {
		if objects.Defines(definition) == kind {
			return definition
		}
	}
	return nil
}

// checkAgainstDefinition stands in for the server, which cannot judge an object by a definition that it does not have yet.
func (p *planner) checkAgainstDefinition(o *objects.Object) error {
	if definition := p.pendingDefinition(o); definition != nil {
		return objects.CheckAgainst(definition, o)
	}
	return nil
}

// mayPass reports whether a write could succeed although its dry run failed, because of what comes before it.
func (p *planner) mayPass(step *Step, err error) bool {
	key := step.Key()
	switch {
	case objects.IsMalformed(err) && objects.IsBuiltIn(key.Group):
		return false // No other change can alter those rules.
	case errors.Is(err, objects.ErrNoKind):
		return p.pendingDefinition(step.Wanted) != nil || (p.world.afterChanges && !objects.IsBuiltIn(key.Group))
	case objects.IsMissingNamespace(err):
		return key.Namespace == p.Namespace || p.isOnItsWay(objects.Key{GroupKind: objects.Namespace, Name: key.Namespace})
	case slices.ContainsFunc(p.changingDefinitions, func(d *objects.Object) bool { return objects.Defines(d) == key.GroupKind }):
		return true
	case p.settings.Unsettled && (!objects.IsMalformed(err) || p.pendingDefinition(step.Wanted) != nil):
		return true
	}
	return objects.PassesByItself(err) || p.lacksOwnObject(err)
}

func (p *planner) isOnItsWay(key objects.Key) bool {
	_, isComing := p.world.coming[key]
	return isComing || p.own[key] != nil
}

// lacksOwnObject reports whether the server misses something that the release makes first, such as a pod's account.
func (p *planner) lacksOwnObject(err error) bool {
	for key := range p.own {
		for _, complaint := range []string{"%q not found", "with name %s was found"} {
			if strings.Contains(err.Error(), fmt.Sprintf(complaint, key.Name)) {
				return true
			}
		}
	}
	return false
}
