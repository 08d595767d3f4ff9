// Package contents turns what a spec puts inside its cluster into tasks, for any provider.
package contents

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/afero"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/kube"
)

// Options are what the tasks need beyond the spec.
type Options struct {
	FS afero.Fs
	// Offline leaves secrets unread, and so unknown.
	Offline bool
	// Upgrade moves the presets to this planner's versions.
	Upgrade bool
	// Workers is unknown while any group of them has a change pending.
	Workers []engine.Value[struct{}]
	// NoClusterYet, if set, is given what to check of an add-on while there is no cluster to try it on.
	NoClusterYet func(addon string, check func() error)
	// Values are the provider's for its add-ons, by name. The spec's own are laid over them.
	Values map[string]engine.Value[json.RawMessage]
	// Late are the fields of the provider's objects that come from its tasks. See kube.Document.
	Late map[objects.Key]map[string]engine.Value[json.RawMessage]
	// Accounts are the provider's ServiceAccounts, whose namespaces are made on demand, each with the annotations that come from its tasks.
	Accounts map[objects.Key]map[string]engine.Value[string]
}

// Connect returns the client for one run. With destroy, the spec declares nothing.
func Connect(ctx context.Context, cluster *models.Cluster, config *rest.Config, home objects.Home, destroy bool) (*kube.Client, error) {
	spec := cluster.Spec
	policy := kube.Policy{Adopt: spec.Objects.Adopt, Timeout: spec.Objects.Timeout.Duration}
	for _, address := range spec.Objects.Cascade {
		policy.Cascade = append(policy.Cascade, engine.Address(address))
	}
	if !destroy {
		policy.Exclusive, policy.Needed = spec.Kustomizations.Exclusive, needed(cluster)
	}
	client, err := objects.Connect(ctx, config, home)
	if err != nil {
		return nil, err
	}
	client.Controllers = spec.Objects.Controllers
	return &kube.Client{Objects: client, Policy: policy}, nil
}

func needed(cluster *models.Cluster) map[objects.Key]bool {
	keys := map[objects.Key]bool{}
	for _, m := range cluster.Manifests {
		key := objects.KeyOf(m.Object)
		keys[key] = true
		if key.GroupKind != objects.Kustomization {
			continue
		}
		dependencies, _ := objects.KustomizationNeeds(m.Object)
		for _, dependency := range dependencies {
			keys[dependency] = true
		}
	}
	for _, addon := range cluster.Spec.Addons {
		keys[objects.Key{GroupKind: helm.Kind, Namespace: addon.Namespace, Name: addon.Name}] = true
	}
	return keys
}

// NewScope returns the scope of the cluster's contents, in which whatever is not added is pruned.
func NewScope(g *engine.Graph, client engine.Value[*kube.Client]) *engine.Scope[*kube.Client] {
	scope := engine.NewScope(g, "kubernetes", client)
	kube.Manage(scope)
	return scope
}

// Settled is unknown while a task has a change pending.
func Settled[R, O any](task engine.Ref[R, O]) engine.Value[struct{}] {
	return engine.Map(task.Latest(), func(O) (struct{}, error) { return struct{}{}, nil })
}

func allOf(needs []engine.Value[struct{}]) engine.Value[struct{}] {
	return engine.Map(engine.All(needs), func([]struct{}) (struct{}, error) { return struct{}{}, nil })
}

// A builder adds each task after those that it needs. Loading has refused any cycle.
type builder struct {
	Options
	cluster   *models.Cluster
	scope     *engine.Scope[*kube.Client]
	set       objects.Set
	manifests map[objects.Key]models.Manifest

	objects map[objects.Key]engine.Value[struct{}]
	addons  map[string]addedAddon
	errs    []error
}

// Add declares the cluster's objects and add-ons. It returns the add-ons that workers must come after.
func Add(scope *engine.Scope[*kube.Client], cluster *models.Cluster, options Options) (bootstrap []engine.Task, err error) {
	b := &builder{
		Options: options, cluster: cluster, scope: scope, manifests: map[objects.Key]models.Manifest{},
		objects: map[objects.Key]engine.Value[struct{}]{}, addons: map[string]addedAddon{},
	}
	var all []*objects.Object
	for _, m := range cluster.Manifests {
		all, b.manifests[objects.KeyOf(m.Object)] = append(all, m.Object), m
	}
	b.set = objects.NewSet(all)
	for _, addon := range cluster.Spec.Addons {
		if task := b.addon(addon).task; addon.Bootstrap {
			bootstrap = append(bootstrap, task)
		}
	}
	for _, o := range all {
		b.object(objects.KeyOf(o))
	}
	return bootstrap, errors.Join(b.errs...)
}

func (b *builder) object(key objects.Key) engine.Value[struct{}] {
	if settled, added := b.objects[key]; added {
		return settled
	}
	m, addons := b.manifests[key], b.cluster.Spec.Addons
	var needs []engine.Value[struct{}]
	for _, need := range b.set.Needs(m.Object) {
		needs = append(needs, b.object(need))
	}
	defined := b.set.Defines(key.GroupKind)
	if !defined && !objects.IsBuiltIn(key.Group) && len(addons) > 0 {
		// Only installing a chart tells which kinds it brings, and its operator needs somewhere to run.
		needs = append(needs, b.Workers...)
		for _, addon := range addons {
			needs = append(needs, Settled(b.addon(addon).task))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.Late[key])) {
		needs = append(needs, engine.Map(b.Late[key][name], func(json.RawMessage) (struct{}, error) { return struct{}{}, nil }))
	}
	annotations, isAccount := b.Accounts[key]
	hasAddon := slices.ContainsFunc(addons, func(a models.Addon) bool { return a.Namespace == key.Namespace })
	onDemand := (isAccount || hasAddon) && !b.set.Has(objects.Key{GroupKind: objects.Namespace, Name: key.Namespace})
	document := kube.NewDocument(kube.Source{
		Object: m.Object, Position: m.Position, Settled: allOf(needs), Defined: defined,
		InAddonNamespace: onDemand, BringsNamespace: onDemand && !hasAddon && !objects.IsBuiltInNamespace(key.Namespace),
	})
	if document.Late, document.LateMetadata.Annotations = b.Late[key], annotations; key.GroupKind == objects.Kustomization {
		b.objects[key] = Settled(engine.Add(b.scope, key.Path(), kube.Kustomization{Document: document, Wait: b.cluster.Spec.Kustomizations.Wait}))
		return b.objects[key]
	}
	task := engine.Add(b.scope, key.String(), kube.Object{Document: document})
	if b.cluster.Spec.Objects.Wait && isWorkload(key.GroupKind) {
		engine.Await(b.scope, task, kube.AwaitObject)
	}
	b.objects[key] = Settled(task)
	return b.objects[key]
}

// isWorkload is true of a kind that runs pods, and of a custom one, which may report that it is ready.
func isWorkload(kind schema.GroupKind) bool {
	return !objects.IsBuiltIn(kind.Group) || kind.Group == "apps" || kind.Kind == "Pod" || kind.Kind == "Job"
}
