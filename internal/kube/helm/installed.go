package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"

	"github.com/planner/planner/internal/kube/objects"
)

// changedWithHelm is the Status of a release whose last revision was made with the helm command.
const changedWithHelm = "changed with helm"

// Installed is a release as its revisions describe it.
type Installed struct {
	Origin
	// Values are the ones that planner last gave it. Values from anyone else are left out, since nothing says which are secret.
	Values
	Owner        string
	EverDeployed bool
	// Status is empty for a release that planner has deployed.
	Status string
	// Objects are all that may exist: those of the last deployed revision, and of each attempt since.
	Objects Manifest

	revisions history
	// manifests holds the manifests of the current revisions, by number.
	manifests map[int]Manifest
}

// Read returns what is installed, or nil if nothing is.
// The values at secretPaths are kept apart, as are those that the revision took as secrets.
func (r Release) Read(ctx context.Context, secretPaths []string) (*Installed, error) {
	revisions, err := r.recentHistory(ctx)
	if err != nil || len(revisions) == 0 {
		return nil, err
	}
	last := revisions[0]
	installed := &Installed{EverDeployed: revisions.everDeployed(), revisions: revisions}
	for _, revision := range revisions { // A rollback to before an adoption leaves the label off the last.
		installed.Owner = cmp.Or(installed.Owner, revision.Labels[objects.OwnerLabel])
	}
	switch {
	case last.Info.Status != common.StatusDeployed:
		installed.Status = last.Info.Status.String()
	case !isPlanners(last):
		installed.Status = changedWithHelm
	}
	if err := installed.readSettings(secretPaths); err != nil {
		return nil, err
	}
	installed.manifests = map[int]Manifest{}
	for _, revision := range revisions.current() {
		manifest, err := parse(revision.Manifest)
		if err != nil {
			return nil, fmt.Errorf("reading the manifest of revision %d: %w", revision.Version, err)
		}
		if err := r.place(manifest, objects.NewSet(manifest)); err != nil {
			return nil, err
		}
		installed.manifests[revision.Version] = manifest
		installed.Objects = append(installed.Objects, manifest.Without(installed.Objects)...)
	}
	return installed, nil
}

func (i *Installed) readSettings(secretPaths []string) error {
	last, err := originOf(i.revisions[0])
	if err != nil {
		return err
	}
	i.Origin = last
	own := slices.IndexFunc(i.revisions, isPlanners)
	if own < 0 {
		return nil
	}
	if i.Origin, err = originOf(i.revisions[own]); err != nil {
		return err
	}
	i.Version = last.Version
	i.Values, err = separate(cloneValues(i.revisions[own].Config), slices.Concat(secretPaths, i.SecretPaths))
	return err
}

// cloneValues copies the mappings and lists. Unlike Kubernetes's copy, it takes any scalar.
func cloneValues(values mapping) mapping {
	clone := mapping{}
	for name, value := range values {
		clone[name] = cloneValue(value)
	}
	return clone
}

func cloneValue(value tree) tree {
	switch value := value.(type) {
	case mapping:
		return cloneValues(value)
	case list:
		items := make(list, len(value))
		for i, item := range value {
			items[i] = cloneValue(item)
		}
		return items
	}
	return value
}

// ExtendsAPI reports whether the release has definitions or webhooks.
func (i *Installed) ExtendsAPI() bool {
	groups := []string{objects.Definition.Group, admissionGroup, "apiregistration.k8s.io"}
	extends := func(o *objects.Object) bool { return slices.Contains(groups, o.GroupVersionKind().Group) }
	return len(i.Definitions) > 0 || len(i.revisions[0].Chart.CRDObjects()) > 0 || slices.ContainsFunc(i.Objects, extends)
}
