package helm

import (
	"context"
	"errors"
	"slices"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
)

// IsKept reports whether an object asks Helm never to delete it.
func IsKept(o *objects.Object) bool { return o.GetAnnotations()["helm.sh/resource-policy"] == "keep" }

// planRemovals finds what the release has, and is no longer to have.
func (p *planner) planRemovals(ctx context.Context) error {
	if p.installed == nil {
		return nil
	}
	leaving := slices.Clone(p.installed.Objects)
	slices.SortStableFunc(leaving, func(a, b *objects.Object) int { return removalRank(a) - removalRank(b) })
	var shipped Manifest
	for _, revision := range p.installed.revisions.current() {
		origin, err := originOf(revision)
		if err != nil {
			return err
		}
		for _, record := range origin.Definitions {
			if record.Digest != "" { // The others were skipped, or someone else's.
				shipped = append(shipped, Manifest{record.object()}.Without(shipped)...)
			}
		}
	}
	leaving = append(leaving, shipped.Without(leaving)...)
	leaving = slices.DeleteFunc(leaving, func(o *objects.Object) bool { return p.own[objects.KeyOf(o)] != nil })
	var err error
	p.removals, err = planEach(leaving, func(o *objects.Object) (*Step, error) {
		live, err := p.Client.Get(ctx, o)
		if live == nil || live.GetDeletionTimestamp() != nil || !p.mayRemove(live) {
			return nil, err
		}
		step := &Step{Action: engine.Delete, Write: objects.Write{Live: live, Previous: o}}
		step.Orphan = IsKept(o) || IsKept(live) || (objects.HoldsData(step.Key().GroupKind) && !p.DeleteData)
		step.Claims, err = p.Client.ClaimsOf(ctx, live)
		return step, err
	})
	return err
}

// removalRank follows Helm's order, except that custom objects go first, while their controller is still there.
func removalRank(o *objects.Object) int {
	return slices.Index(releaseutil.UninstallOrder, o.GetKind())
}

// mayRemove is asked when a removal is planned, and again just before it is made.
func (r Release) mayRemove(live *objects.Object) bool {
	if r.Client.Owns(live) || r.Client.IsOrphan(live) {
		return false
	}
	if objects.ReleaseOf(live) == r.Path() || r.isMarkedOurs(live) {
		return true
	}
	// Someone may have taken the marks off.
	return r.Client.Rival(live) == "" && live.GetAnnotations()[objects.DefinitionOwner] == "" && objects.Helm.HasFieldsIn(live)
}

func (p *Plan) remove(ctx context.Context, step *Step) error {
	client := p.release.Client
	live, err := client.Get(ctx, step.Live)
	if err != nil || live == nil {
		return err
	}
	isOurs := live.GetUID() == step.Live.GetUID() && p.release.mayRemove(live)
	switch {
	case step.Orphan && isOurs:
		return client.Orphan(ctx, live)
	case step.Orphan: // Another add-on has taken it already.
		return nil
	case !isOurs:
		return errors.New("it has been replaced or has changed hands since the plan, and was left alone; plan again")
	}
	if step.Key().GroupKind == objects.Kustomization && !p.release.DeleteData {
		if live, err = client.DecideWorkloads(ctx, live, false); err != nil {
			return err
		}
	}
	return client.Delete(ctx, live)
}
