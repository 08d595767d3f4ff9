// Package contents turns what a spec puts inside its cluster into tasks, for any provider.
package contents

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/afero"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/kube"
	"github.com/planner/planner/tasks/system"
)

// Options are what the tasks need beyond the spec.
type Options struct {
	FS afero.Fs
	// Offline leaves secrets unread, and so unknown.
	Offline bool
	// Upgrade moves the presets to this planner's versions.
	Upgrade bool
	// Workers has a value for each group of workers, which is unknown while the group has a change pending.
	Workers []engine.Value[struct{}]
	// Needs, if set, returns what else of the provider's an add-on must wait for.
	Needs func(models.Addon) []engine.Value[struct{}]
	// NoClusterYet, if set, is given what to check of an add-on while there is no cluster to try it on.
	NoClusterYet func(addon string, check func() error)
	// Values are the provider's values for its add-ons, by name. The spec's own are laid over them.
	Values map[string]engine.Value[json.RawMessage]
	// Patches are the provider's changes to the objects of its add-ons, by the add-on's name.
	Patches map[string]helm.Patches
	// Obstacles say why a preset cannot run on the provider's machines, by its name.
	Obstacles map[string]string
	// CheckAddon, if set, is given the objects of each add-on.
	CheckAddon kube.ObjectsCheck
	// Late are the fields of the provider's objects that come from its tasks. See kube.Document.
	Late map[objects.Key]map[string]engine.Value[json.RawMessage]
	// Origins are those of the provider's objects. Any other object's origin is its own document.
	Origins map[objects.Key]engine.Origin
	// Accounts are the provider's ServiceAccounts, each with the annotations that come from its tasks.
	// Their namespaces are made on demand.
	Accounts map[objects.Key]map[string]engine.Value[string]

	// stoppedProxy is the task that turns kube-proxy off. It waits for the bootstrap add-ons, one of which takes its place.
	stoppedProxy *engine.Ref[system.Addon, struct{}]
}

// NewOptions returns the options that follow from the host, with no values or objects of the provider's yet.
func NewOptions(host nodes.Host, offline bool, noClusterYet func(addon string, check func() error)) Options {
	return Options{
		FS:           host.FS,
		Offline:      offline,
		Upgrade:      host.Upgrade,
		NoClusterYet: noClusterYet,
		Values:       map[string]engine.Value[json.RawMessage]{},
		Accounts:     map[objects.Key]map[string]engine.Value[string]{},
	}
}

// Connect returns the client for one run. With destroy, the spec declares nothing.
func Connect(ctx context.Context, cluster *models.Cluster, config *rest.Config, home objects.Home, destroy bool) (*kube.Client, error) {
	spec := cluster.Spec
	policy := kube.Policy{Adopt: spec.Objects.Adopt, Timeout: spec.Objects.Timeout.Duration}
	for _, address := range spec.Objects.Cascade {
		policy.Cascade = append(policy.Cascade, engine.Address(address))
	}
	if !destroy {
		policy.Exclusive = spec.Kustomizations.Exclusive
		policy.Needed = needed(cluster)
		policy.Generated = generated(cluster)
	}
	client, err := objects.Connect(ctx, config, home)
	if err != nil {
		return nil, err
	}
	client.Controllers = spec.Objects.Controllers
	return &kube.Client{Objects: client, Policy: policy}, nil
}

// needed returns the objects that the input declares, or that its Kustomizations depend on.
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

// generated returns the names of the objects that kustomize has generated with a hash, by their keys without it.
func generated(cluster *models.Cluster) map[objects.Key]string {
	names := map[objects.Key]string{}
	for _, m := range cluster.Manifests {
		if shared, hasHash := kube.WithoutHash(objects.KeyOf(m.Object)); hasHash && m.Generated {
			names[shared] = m.Object.GetName()
		}
	}
	return names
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
		Options:   options,
		cluster:   cluster,
		scope:     scope,
		manifests: map[objects.Key]models.Manifest{},
		objects:   map[objects.Key]engine.Value[struct{}]{},
		addons:    map[string]addedAddon{},
	}
	var all []*objects.Object
	for _, m := range cluster.Manifests {
		m.Object, err = cluster.WholeObject(options.FS, m, options.Offline)
		b.errs = append(b.errs, err)
		all = append(all, m.Object)
		b.manifests[objects.KeyOf(m.Object)] = m
	}
	b.set = objects.NewSet(all)
	for _, addon := range cluster.Spec.Addons {
		added := b.addon(addon)
		if addon.Bootstrap {
			bootstrap = append(bootstrap, added.task)
		}
	}
	if b.stoppedProxy != nil {
		nodes.After(*b.stoppedProxy, bootstrap...)
	}
	for _, o := range all {
		b.object(objects.KeyOf(o))
	}
	return bootstrap, errors.Join(b.errs...)
}

// AddAround is [Add] for a cluster with groups of workers, which come after the bootstrap add-ons and ahead of the others.
func AddAround[R, O any](scope *engine.Scope[*kube.Client], cluster *models.Cluster, workers []engine.Ref[R, O], options Options) error {
	for _, group := range workers {
		options.Workers = append(options.Workers, Settled(group))
	}
	bootstrap, err := Add(scope, cluster, options)
	for _, group := range workers {
		nodes.After(group, bootstrap...)
	}
	return err
}
