// Package nodes holds what the providers that make machines have in common: keysets, and each group's config and user data.
package nodes

import (
	"context"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/system"
)

// A Builder adds the tasks that live in a cluster's store.
type Builder struct {
	models.Model
	Cluster *models.Cluster
	Store   *engine.Scope[*store.Store]
	// Bundles are those of the keysets that have been added, by name.
	Bundles map[string]engine.Value[string]
	// Standalone says that the control planes run the cluster's pods.
	Standalone bool
	// KubeProxy is nil until it is declared.
	KubeProxy *engine.Ref[system.Addon, struct{}]

	// store is nil offline, and if the store is lost.
	store *store.Store
	// nodeups are the builds of the groups that have been added, by name.
	nodeups map[string]engine.Value[builds]
	// groupPaths is nil until GroupPath is first called.
	groupPaths map[string]string
	// record and pins are nil until they are declared.
	record *engine.Ref[tasks.Cluster, struct{}]
	pins   engine.Task
}

// New returns the builder of an empty model. s is nil offline, and for a store that is lost.
func New(cluster *models.Cluster, s *store.Store) *Builder {
	g := cluster.NewGraph()
	b := &Builder{
		Model:   models.Model{Graph: g, Documents: map[engine.Address][]engine.Value[string]{}},
		Cluster: cluster,
		Store:   engine.NewScope(g, "store", UnknownIfNil(s)),
		Bundles: map[string]engine.Value[string]{},
		store:   s,
		nodeups: map[string]engine.Value[builds]{},
	}
	tasks.Manage(b.Store)
	return b
}

// AddRecord declares what is fixed for the cluster's life. It takes the fields that only the provider knows, and their origins.
func (b *Builder) AddRecord(record tasks.Cluster, origins engine.Origins) engine.Task {
	b.warnOfFlannel()
	spec := b.Cluster.Spec
	record.Distribution = spec.Kubernetes.Distribution
	record.Network = spec.Network.Ranges()
	record.EncryptSecrets = b.Cluster.EncryptsSecrets()
	record.EncryptionStage = string(b.Cluster.EncryptionStage())
	record.DeletionProtection = spec.DeletionProtection
	record.Snapshots = spec.Kubernetes.Snapshots.Retention()
	record.Defaults = b.Cluster.RecordedDefaults()
	b.record = new(engine.Add(b.Store, b.Cluster.Metadata.Name, record).From(RecordOrigin().With(origins)))
	b.raiseDefaultsAfterPins()
	return *b.record
}

// raiseDefaultsAfterPins adds its edge once both tasks are declared. With a kill between the two in the other order,
// the next apply would give the new defaults to the old nodeup, which refuses them, and no new machine would boot.
func (b *Builder) raiseDefaultsAfterPins() {
	if b.Cluster.RaisesDefaults && b.record != nil && b.pins != nil {
		b.record.DependsOn(b.pins)
	}
}

// Warn adds warnings that come from what a run finds. While that is unknown there are none.
func (b *Builder) Warn(more engine.Value[[]string]) {
	b.Warnings = engine.Map2(b.Warnings, engine.StandIn(more, nil), func(earlier, more []string) ([]string, error) {
		return slices.Concat(earlier, more), nil
	})
}

// BeforeInitialising makes a first plan fail on a chart that cannot be fetched, before any machine is made for it.
func (b *Builder) BeforeInitialising(addon string, check func() error) {
	engine.Lookup(b.Store, "the chart of "+addon, func(ctx context.Context, s *store.Store) (struct{}, error) {
		initialised, err := rollout.Initialised(ctx, s)
		if err != nil || initialised {
			return struct{}{}, err
		}
		return struct{}{}, check()
	})
}
