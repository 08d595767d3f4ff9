package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	helmrelease "helm.sh/helm/v4/pkg/release"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/internal/objects"
)

const (
	historyLength = 10
	// originAnnotation is added to the chart that a revision stores, so that the two are written together.
	originAnnotation = "planner/origin"
)

// Kind stands for Helm releases in a cluster's inventory.
var Kind = schema.GroupKind{Group: "helm.sh", Kind: "Release"}

// A Release is a name in a cluster, whether or not anything is installed under it.
type Release struct {
	Client          *objects.Client
	Namespace, Name string
	// DeleteData lets Helm delete Namespaces, definitions and volume claims.
	DeleteData bool
	// Timeout bounds each hook.
	Timeout time.Duration
}

// An Origin is what a revision was installed from.
type Origin struct {
	Chart   string `json:"chart"`
	Version string `json:"version"`
	Digest  string `json:"digest,omitempty"`
	// SecretPaths are those of the values that must never be shown.
	SecretPaths []string `json:"secretPaths,omitempty"`
	// Needs are the releases that must outlive this one.
	Needs []string `json:"needs,omitempty"`
}

// Settings are everything that a revision is made from.
type Settings struct {
	Origin
	Source *Chart
	Values
}

// Owned returns the cluster's releases.
func Owned(ctx context.Context, client *objects.Client) (releases []Release, err error) {
	if !slices.Contains(client.Tracked(), Kind) {
		return nil, nil
	}
	revisions, err := client.List(ctx, objects.Secret, "owner=helm,"+client.Selector())
	for _, revision := range revisions {
		if r := (Release{Client: client, Namespace: revision.GetNamespace(), Name: revision.GetLabels()["name"]}); !slices.Contains(releases, r) {
			releases = append(releases, r)
		}
	}
	return releases, err
}

// Converge installs or upgrades the release, whatever state an earlier run left it in.
func (r Release) Converge(ctx context.Context, settings Settings) error {
	if err := r.Client.Track(ctx, Kind); err != nil {
		return err
	} else if err := r.Client.EnsureNamespace(ctx, r.Namespace); err != nil {
		return err
	}
	revisions, err := r.settle()
	if err != nil {
		return err
	}
	if len(revisions) > 0 && !revisions.everDeployed() {
		// An upgrade would skip the install hooks.
		if err := r.uninstall(false); err != nil {
			return err
		}
	}
	_, err = r.run(ctx, settings, revisions.everDeployed(), action.DryRunNone)
	return err
}

// Render returns the objects that Converge would leave. It changes nothing.
func (r Release) Render(ctx context.Context, settings Settings, installed bool) (Manifest, error) {
	rendered, err := r.run(ctx, settings, installed, action.DryRunServer)
	if err != nil {
		return nil, err
	}
	return r.parse(rendered.(*release.Release).Manifest)
}

func (r Release) run(ctx context.Context, settings Settings, upgrading bool, dryRun action.DryRunStrategy) (_ helmrelease.Releaser, err error) {
	defer func() { err = settings.redact(err) }()
	helm, err := r.configure()
	if err != nil {
		return nil, err
	}
	loaded, err := settings.Source.load(settings.Version)
	if err != nil {
		return nil, err
	}
	settings.SecretPaths = slices.Sorted(maps.Keys(settings.Secret))
	origin, err := json.Marshal(settings.Origin)
	if err != nil {
		return nil, err
	}
	if loaded.Metadata.Annotations == nil {
		loaded.Metadata.Annotations = map[string]string{}
	}
	loaded.Metadata.Annotations[originAnnotation] = string(origin)
	values, err := settings.merged()
	if err != nil {
		return nil, err
	}
	labels := map[string]string{objects.OwnerLabel: r.Client.Owner}
	if upgrading {
		upgrade := action.NewUpgrade(helm)
		upgrade.Namespace, upgrade.Labels, upgrade.DryRunStrategy = r.Namespace, labels, dryRun
		upgrade.WaitStrategy, upgrade.Timeout, upgrade.MaxHistory = kube.HookOnlyStrategy, r.Timeout, historyLength
		upgrade.ResetValues, upgrade.ServerSideApply, upgrade.ForceConflicts = true, "true", true
		return upgrade.RunWithContext(ctx, r.Name, loaded, values)
	}
	install := action.NewInstall(helm)
	install.Namespace, install.ReleaseName, install.Labels, install.DryRunStrategy = r.Namespace, r.Name, labels, dryRun
	install.WaitStrategy, install.Timeout, install.ForceConflicts = kube.HookOnlyStrategy, r.Timeout, true
	rendered, err := install.RunWithContext(ctx, loaded, values)
	if err != nil && dryRun != action.DryRunNone && len(loaded.CRDObjects()) > 0 && IsMissingKind(err) {
		err = ErrNeedsOwnKinds
	}
	return rendered, err
}

// ErrNeedsOwnKinds is Render's error for a chart that uses definitions which only installing it adds.
var ErrNeedsOwnKinds = errors.New("the chart uses its own definitions")

// IsMissingKind reports whether a chart has an object of a kind that the cluster lacks.
func IsMissingKind(err error) bool { return strings.Contains(err.Error(), "no matches for kind") }

// Uninstall removes the release and its history.
func (r Release) Uninstall() error {
	revisions, err := r.settle()
	if err != nil || len(revisions) == 0 {
		return err
	}
	return r.uninstall(revisions.everDeployed())
}

func (r Release) uninstall(withHooks bool) error {
	helm, err := r.configure()
	if err != nil {
		return err
	}
	uninstall := action.NewUninstall(helm)
	uninstall.WaitStrategy, uninstall.Timeout, uninstall.DisableHooks = kube.HookOnlyStrategy, r.Timeout, !withHooks
	uninstall.IgnoreNotFound, uninstall.DeletionPropagation = true, "background"
	if _, err := uninstall.Run(r.Name); err != nil {
		return fmt.Errorf("uninstalling: %w", err)
	}
	return nil
}
