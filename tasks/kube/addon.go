package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/kube/objects"
)

// An Addon is a Helm release. Its name is its namespace and name, and its objects are its parts.
//
// Its fields are what it is made from. While they stay the same the chart is not rendered again, since
// some give a new key each time, and its objects are compared with what its revision has.
type Addon struct {
	Chart        string                          `plan:"chart,update"`
	Version      string                          `plan:"version,update"`
	Digest       string                          `plan:"digest,update"`
	Values       engine.Value[json.RawMessage]   `plan:"values,update,exact,keys=name"`
	SecretValues map[string]engine.Value[string] `plan:"secretValues,update,secret"`
	// Patches set what the chart has no value for.
	Patches helm.Patches `plan:"patches,update"`
	// Needs are the names of the add-ons that must outlive this one.
	Needs []string `plan:"dependsOn,update,set"`

	Source *helm.Chart `plan:"-"`
	// KeepsVersion, if set, reports whether an installed release keeps its own version. Version then applies only to a first install.
	KeepsVersion func(installed string) bool `plan:"-"`
	// UpgradeObstacle, if set, returns why an installed release cannot go to Version, or "".
	UpgradeObstacle func(installed string) string `plan:"-"`
	// KubeVersion, if set, is the range of Kubernetes's versions on which Version can be installed.
	KubeVersion string `plan:"-"`
	// Obstacle, if set, refuses the add-on with that reason.
	Obstacle string `plan:"-"`
	// Check, if set, is given the chart's objects. Its error ends the plan.
	Check ObjectsCheck `plan:"-"`
	// SkippedDefinitions are patterns for the names of the definitions in the chart's crds/ that are left alone.
	SkippedDefinitions []string `plan:"-"`
	// Wait turns Ready on. See also AwaitAddon.
	Wait bool `plan:"-"`
	// Offline keeps a chart that is not on this host from being fetched.
	Offline bool              `plan:"-"`
	Around  helm.Surroundings `plan:"-"`
	// Position and Settled mean the same as in a Source.
	Position string                 `plan:"-"`
	Settled  engine.Value[struct{}] `plan:"-"`

	// planned is set by Prepare, or by List for a release that is to be removed.
	planned *releasePlan
}

// An ObjectsCheck is a provider's check of an add-on's objects. position is the add-on's, in the spec.
type ObjectsCheck func(ctx context.Context, position string, wanted []*objects.Object) error

// A releasePlan is the steps that a release needs, and how a plan shows them.
type releasePlan struct {
	plan    *helm.Plan
	verdict engine.Verdict
}

// Installed is a release as it was read.
type Installed struct {
	release *helm.Installed
	// kept is the release's version, where that stands in for the wanted one.
	kept string
}

type addonObject = engine.Object[Addon, Installed]

// Kind implements engine.Kind.
func (Addon) Kind() string { return "Addon" }

func addonAddress(name string) engine.Address { return engine.Address(Addon{}.Kind() + "/" + name) }

// release returns the Helm release of a name. c is nil for a cluster that cannot be asked yet.
func (c *Client) release(name string) helm.Release {
	var release helm.Release
	release.Namespace, release.Name, _ = strings.Cut(name, "/")
	if c == nil {
		return release
	}
	release.Client = c.Objects
	release.Run = &c.releases
	release.Adopt = c.Policy.Adopt
	release.DeleteData = c.cascades(addonAddress(name))
	release.Timeout = c.Policy.Timeout
	return release
}

// List leaves out the releases that the spec declares, since each of those observes its own.
func (Addon) List(ctx context.Context, c *Client) ([]addonObject, error) {
	removable, err := c.listRemovable(ctx)
	if err != nil {
		return nil, err
	}
	var listed []addonObject
	for _, release := range removable.releases {
		if c.Policy.Needed[objects.Key{GroupKind: helm.Kind, Namespace: release.Namespace, Name: release.Name}] {
			continue
		}
		object, err := c.readForRemoval(ctx, release.Path())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", release.Path(), err)
		}
		if object == nil {
			continue
		}
		for _, o := range removable.objects {
			if key := objects.KeyOf(o); AddonMayNeed(release.Namespace, key) {
				object.Uses = append(object.Uses, referenceTo(key))
			}
		}
		listed = append(listed, *object)
	}
	return listed, nil
}

// readForRemoval returns nil for a release that has gone, or is no longer this cluster's.
func (c *Client) readForRemoval(ctx context.Context, name string) (*addonObject, error) {
	installed, err := c.release(name).Read(ctx, nil)
	if err != nil || installed == nil || installed.Owner != c.Objects.Owner {
		return nil, err
	}
	plan, err := c.release(name).PlanRemoval(ctx, installed)
	if err != nil {
		return nil, err
	}
	verdict := c.verdictOf(ctx, name, plan)
	verdict.Losses = loss.OfRelease(addonAddress(name))
	object := &addonObject{ID: engine.ID[Addon](name), Name: name, Spec: Addon{planned: &releasePlan{plan, verdict}}}
	for _, need := range installed.Needs {
		object.Uses = append(object.Uses, engine.ID[Addon](need))
	}
	return object, nil
}

// AddonMayNeed reports whether an object comes before the add-ons of a namespace, and goes after them.
func AddonMayNeed(namespace string, key objects.Key) bool {
	switch key.GroupKind {
	case objects.Namespace:
		return key.Name == namespace
	case objects.Secret, objects.ConfigMap:
		return key.Namespace == namespace
	}
	return key.GroupKind == objects.Definition
}

// Observe implements engine.Observer.
func (a Addon) Observe(ctx context.Context, c *Client, name string) (*addonObject, error) {
	installed, err := c.release(name).Read(ctx, slices.Collect(maps.Keys(a.SecretValues)))
	if err != nil || installed == nil {
		return nil, err
	}
	object := &addonObject{ID: engine.ID[Addon](name), Name: name, Out: Installed{release: installed}}
	object.Spec = Addon{
		Chart:        installed.Chart,
		Version:      installed.Version,
		Digest:       installed.Digest,
		Needs:        installed.Needs,
		Patches:      installed.Patches,
		Values:       engine.Known(installed.Plain),
		SecretValues: map[string]engine.Value[string]{},
	}
	if a.KeepsVersion != nil && installed.Chart == a.Chart && installed.EverDeployed && a.KeepsVersion(installed.Version) {
		object.Spec.Version = a.Version
		object.Out.kept = installed.Version
	}
	for path, secret := range installed.Secret {
		object.Spec.SecretValues[path] = engine.Known(secret)
	}
	switch {
	case installed.Owner != c.Objects.Owner || !c.Objects.Tracks(objects.Key{GroupKind: helm.Kind}):
		object.Unfinished = inCondition(unowned)
	case installed.Status != "":
		object.Unfinished = inCondition(installed.Status)
	}
	if installed.Owner != c.Objects.Owner { // What is in another spec's input is not for this one's plan to show.
		object.Spec.Values = engine.Value[json.RawMessage]{}
	}
	return object, nil
}

// Create implements engine.Kind.
func (a Addon) Create(ctx context.Context, c *Client, request engine.Request) (addonObject, error) {
	return a.Update(ctx, c, addonObject{Name: request.Name})
}

// Update implements engine.Updater.
func (a Addon) Update(ctx context.Context, c *Client, current addonObject) (addonObject, error) {
	c.mayGainKinds.Store(true)
	c.hasWritten.Store(true)
	if err := a.planned.plan.Apply(ctx); err != nil {
		return current, fmt.Errorf("%s: %w", a.Position, err)
	}
	object, err := a.Observe(ctx, c, current.Name)
	if err != nil {
		return current, err
	}
	if object == nil {
		return current, errors.New("the release has gone")
	}
	return *object, nil
}

// Ready waits only for a release that extends the API, since objects of its kinds come next.
// Any other release may need those objects before it can become ready.
func (a Addon) Ready(ctx context.Context, c *Client, object addonObject) error {
	if !a.Wait || !object.Out.release.ExtendsAPI() {
		return nil
	}
	return AwaitAddon(ctx, c, object.Out)
}

// AwaitAddon waits until a release's objects are ready.
func AwaitAddon(ctx context.Context, c *Client, installed Installed) error {
	err := c.Objects.AwaitCurrent(ctx, "its objects to be ready", c.Policy.Timeout, installed.release.Objects...)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w; to go on without it, set the add-on's wait to false", err)
	}
	return err
}

// Delete implements engine.Kind.
func (a Addon) Delete(ctx context.Context, _ *Client, _ addonObject) error {
	return a.planned.plan.Uninstall(ctx)
}

// Review implements engine.Reviewer.
func (a Addon) Review(engine.Proposal[Addon, Installed]) engine.Verdict { return a.planned.verdict }
