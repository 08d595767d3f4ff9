// Package nodes holds what the providers that make machines have in common: keysets, and each group's config and user data.
package nodes

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks"
)

// A Builder adds the tasks that live in a cluster's store.
type Builder struct {
	models.Model
	Cluster *models.Cluster
	Store   *engine.Scope[*store.Store]
	// Bundles are those of the keysets that have been added, by name.
	Bundles map[string]engine.Value[string]

	store engine.Value[*store.Store]
	// nodeups are those of the groups that have been added, by name.
	nodeups map[string]engine.Value[builds]
}

// New returns the builder of an empty model. s is nil offline, and for a store that is lost.
func New(cluster *models.Cluster, s *store.Store) *Builder {
	g := engine.NewGraph(cluster.Metadata.Name)
	b := &Builder{
		Model:   models.Model{Graph: g, Documents: map[engine.Address][]engine.Value[string]{}},
		Cluster: cluster, Store: engine.NewScope(g, "store", UnknownIfNil(s)), Bundles: map[string]engine.Value[string]{}, store: UnknownIfNil(s),
		nodeups: map[string]engine.Value[builds]{},
	}
	tasks.Manage(b.Store)
	return b
}

// UnknownIfNil returns a scope's client.
func UnknownIfNil[C any](client *C) engine.Value[*C] {
	if client == nil {
		return engine.Unknown[*C]()
	}
	return engine.Known(client)
}

// Pick is engine.Map for a function that cannot fail.
func Pick[A, T any](from engine.Value[A], f func(A) T) engine.Value[T] {
	return engine.Map(from, func(a A) (T, error) { return f(a), nil })
}

// AddRecord declares what is fixed for the cluster's life. It takes what only the provider knows.
func (b *Builder) AddRecord(record tasks.Cluster) engine.Task {
	b.warnOfFlannel()
	spec := b.Cluster.Spec
	record.Distribution, record.Network = spec.Kubernetes.Distribution, spec.Network.Ranges()
	record.EncryptSecrets, record.DeletionProtection = spec.Kubernetes.EncryptSecrets, spec.DeletionProtection
	return engine.Add(b.Store, b.Cluster.Metadata.Name, record)
}

// AddKeyset declares one. inUse says that machines would not trust a new one.
func (b *Builder) AddKeyset(name string, kind pki.Type, inUse engine.Value[bool]) engine.Task {
	wanted, rotation := tasks.Keyset{Type: kind, InUse: inUse}, b.Cluster.RunOptions.Rotation
	if rotation.Keyset == name {
		wanted.Stage = rotation.To
	}
	keyset := engine.Add(b.Store, name, wanted)
	if b.Bundles[name] = tasks.Bundle(keyset); rotation.Keyset == name && rotation.KeepsBundle() {
		b.Bundles[name] = keyset.Out()
	}
	b.Warn(Pick(keyset.Out(), func(bundle string) []string {
		if end := pki.Expiry(bundle); !end.IsZero() && time.Until(end) < rollout.CertificateLife {
			return []string{fmt.Sprintf("the CA %[1]s expires on %s; `planner rotate %[1]s` renews it", name, end.Format(time.DateOnly))}
		}
		return nil
	}))
	return keyset
}

// AddKeysets declares those of kubeadm.
func (b *Builder) AddKeysets(inUse engine.Value[bool]) {
	for _, name := range []string{pki.ClusterCA, pki.FrontProxyCA, pki.EtcdCA} {
		b.AddKeyset(name, pki.Authority, inUse)
	}
	b.AddKeyset(pki.ServiceAccount, pki.Signing, inUse)
	if b.Cluster.Spec.Kubernetes.EncryptSecrets {
		// Where it is being turned on, the Cluster's own refusal says why that cannot be.
		encrypted := engine.Lookup(b.Store, "encryption", func(ctx context.Context, s *store.Store) (bool, error) {
			record, err := tasks.Recorded(ctx, s, b.Cluster.Metadata.Name)
			return record.EncryptSecrets, err
		})
		b.AddKeyset(pki.Encryption, pki.Symmetric, engine.Map2(inUse, encrypted, func(a, b bool) (bool, error) { return a && b, nil }))
	}
}

// Settings returns the part of a group's config that is the same on every provider.
func (b *Builder) Settings(group models.NodeGroup) (settings nodeconfig.Settings, err error) {
	spec := b.Cluster.Spec
	settings = nodeconfig.Settings{
		Cluster: b.Cluster.Metadata.Name, Group: group.Name, Role: group.Role, Kubernetes: spec.Kubernetes.Version, Network: spec.Network.Ranges(),
		Labels: group.Labels, Taints: slices.Sorted(slices.Values(group.Taints)), RegistryMirrors: spec.RegistryMirrors,
	}
	if len(group.Kubelet) > 0 {
		settings.Kubelet, err = json.Marshal(group.Kubelet)
	}
	if err == nil && group.Role == nodeconfig.ControlPlane {
		settings.Components, err = spec.Kubernetes.Normalised()
	}
	return settings, err
}

// Documents are what a group's machines read.
type Documents struct {
	Config   tasks.Document[tasks.NodeupConfig]
	UserData tasks.Document[tasks.UserData]
	// Preview is the user data before it is stored, made from stand-ins where need be.
	Preview engine.Value[string]
}

// AddDocuments declares a group's. It fills in the config's trust, and all of the user data that follows from the config.
func (b *Builder) AddDocuments(config tasks.NodeupConfig, data tasks.UserData) (d Documents) {
	config.Trust = map[string]engine.Value[string]{pki.ClusterCA: b.Bundles[pki.ClusterCA]}
	if config.Role == nodeconfig.ControlPlane {
		for _, name := range config.Components.Keysets() {
			config.Trust[name] = b.Bundles[name]
		}
	}
	config.Rotating = engine.Map2(b.Bundles[pki.ServiceAccount], b.Bundles[pki.SSH], rotating)
	d.Config = tasks.AddNodeupConfig(b.Store, config)
	data.Boot.FormatVersion, data.Boot.Config, data.Config = nodeconfig.FormatVersion, nodeconfig.ConfigPath, d.Config.ID
	data.Boot.Cluster, data.Boot.Group, data.Boot.Role = config.Cluster, config.Group, config.Role
	d.UserData, d.Preview = tasks.AddUserData(b.Store, data)
	b.noteNodeup(config.Group, data.Nodeup)
	b.Documents[engine.Address("NodeupConfig/"+config.Group)] = []engine.Value[string]{d.Config.Contents}
	b.Documents[engine.Address("UserData/"+config.Group)] = []engine.Value[string]{d.UserData.Contents, d.Preview}
	return d
}

// BeforeInitialising makes a first plan fail on a chart that cannot be fetched, before any machine is made for it.
func (b *Builder) BeforeInitialising(addon string, check func() error) {
	engine.Lookup(b.Store, "the chart of "+addon, func(ctx context.Context, s *store.Store) (struct{}, error) {
		initialised, err := rollout.Initialised(ctx, s)
		if err == nil && !initialised {
			err = check()
		}
		return struct{}{}, err
	})
}
