// Package local turns a spec into the tasks of the local provider.
package local

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/machines"
	"github.com/planner/planner/internal/nodeconfig"
	"github.com/planner/planner/internal/pki"
	"github.com/planner/planner/internal/rollout"
	"github.com/planner/planner/internal/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/local"
)

// Options are what a model needs beyond the spec.
type Options struct {
	// Client is nil for an offline plan, in which nothing exists and nothing is looked up.
	Client *local.Client
	FS     afero.Fs
	// AssetsFolder and Nodeup are where to find assets, and the planner build for machines, that are not pinned yet.
	AssetsFolder, Nodeup string
	// Arch is this host's.
	Arch string
	// Upgrade pins every asset afresh, and moves the presets to this planner's versions.
	Upgrade bool
}

var keysetTypes = []struct {
	name string
	kind pki.Type
}{
	{pki.ClusterCA, pki.Authority}, {pki.FrontProxyCA, pki.Authority}, {pki.EtcdCA, pki.Authority},
	{pki.ServiceAccount, pki.Signing}, {pki.SSH, pki.Login},
}

type groupRef = engine.Ref[local.NodeGroup, local.GroupStatus]

type builder struct {
	models.Model
	cluster *models.Cluster
	store   *engine.Scope[*store.Store]
	host    *engine.Scope[*local.Client]
	client  engine.Value[*local.Client]

	bundles     map[string]engine.Value[string]
	apiServers  engine.Value[[]string]
	initialised engine.Value[bool]
	machines    engine.Value[[]machines.Machine]
	assets      pinnedAssets
}

// Empty returns the model in which nothing is wanted, whose plan destroys the cluster.
func Empty(cluster *models.Cluster, client *local.Client) models.Model {
	return newBuilder(cluster, client).Model
}

func newBuilder(cluster *models.Cluster, client *local.Client) *builder {
	g := engine.NewGraph(cluster.Metadata.Name)
	storeClient, hostClient := engine.Unknown[*store.Store](), engine.Unknown[*local.Client]()
	if client != nil {
		hostClient = engine.Known(client)
	}
	if client != nil && client.Store != nil {
		storeClient = engine.Known(client.Store)
	}
	b := &builder{
		Model:   models.Model{Graph: g, Documents: map[engine.Address][]engine.Value[string]{}},
		cluster: cluster, store: engine.NewScope(g, "store", storeClient), host: engine.NewScope(g, "local", hostClient), client: hostClient,
	}
	tasks.Manage(b.store)
	local.Manage(b.host)
	return b
}

// Build returns the model of a spec whose provider is local.
func Build(cluster *models.Cluster, options Options) (models.Model, error) {
	b, spec := newBuilder(cluster, options.Client), cluster.Spec
	record := engine.Add(b.store, cluster.Metadata.Name, tasks.Cluster{
		Provider: "local", Distribution: spec.Kubernetes.Distribution, Network: spec.Network.Ranges(),
		EncryptSecrets: spec.Kubernetes.EncryptSecrets, DeletionProtection: spec.DeletionProtection,
	})
	b.lookUpProgress()
	b.addKeysets()
	b.assets = b.addAssets(options)

	egress := *spec.Provider.Local.Egress
	if egress {
		engine.Lookup(b.host, "egress", func(context.Context, *local.Client) (struct{}, error) { return struct{}{}, machines.CheckEgress() })
	}
	network := engine.Add(b.host, local.NetworkName, local.Network{CIDR: spec.Network.CIDR, Egress: egress, State: local.Running})
	balancer := engine.Add(b.host, local.LoadBalancerName, local.LoadBalancer{Network: network.ID(), Port: spec.Provider.Local.APIPort, State: local.Running})
	b.apiServers = tasks.Addresses(tasks.APIServer, balancer)

	groups := make([]groupRef, len(spec.NodeGroups))
	for i, group := range spec.NodeGroups {
		var err error
		if groups[i], err = b.addGroup(group); err != nil {
			return models.Model{}, err
		}
	}
	controlPlane := slices.IndexFunc(spec.NodeGroups, func(g models.NodeGroup) bool { return g.Role == nodeconfig.ControlPlane })
	first := groups[controlPlane]
	first.DependsOn(record)
	workers := slices.Delete(groups, controlPlane, controlPlane+1)
	for _, group := range workers {
		group.DependsOn(first)
	}
	return b.Model, b.addContents(options, first, workers)
}

// lookUpProgress finds how far the cluster has come.
func (b *builder) lookUpProgress() {
	b.initialised = engine.Lookup(b.store, "initialisation", rollout.Initialised)
	b.machines = engine.Lookup(b.host, "machines", func(ctx context.Context, c *local.Client) ([]machines.Machine, error) {
		all, err := c.Host.Machines(ctx)
		if err != nil {
			return nil, err
		}
		initialised, err := rollout.Initialised(ctx, c.Store)
		if err == nil && !initialised && slices.ContainsFunc(all, func(m machines.Machine) bool { return m.Phase.Member() }) {
			err = rollout.ErrNoInitialisation
		}
		return all, err
	})
}

func (b *builder) shortfall(existing []machines.Machine) int {
	names := map[string]bool{}
	for _, m := range existing {
		names[m.Name] = true
	}
	for _, group := range b.cluster.Spec.NodeGroups {
		for _, name := range rollout.Names(group.Name, *group.Count) {
			names[name] = true
		}
	}
	return len(names) - b.cluster.Spec.Network.Ranges().Slots()
}

func (b *builder) addKeysets() {
	inUse := engine.Map2(b.initialised, b.machines, func(initialised bool, all []machines.Machine) (bool, error) { return initialised || len(all) > 0, nil })
	b.bundles = map[string]engine.Value[string]{}
	for _, keyset := range keysetTypes {
		b.bundles[keyset.name] = tasks.Bundle(engine.Add(b.store, keyset.name, tasks.Keyset{Type: keyset.kind, InUse: inUse}))
	}
	if b.cluster.Spec.Kubernetes.EncryptSecrets {
		// Where it is being turned on, the Cluster's own refusal says why that cannot be.
		encrypted := engine.Lookup(b.store, "encryption", func(ctx context.Context, s *store.Store) (bool, error) {
			record, err := tasks.Recorded(ctx, s, b.cluster.Metadata.Name)
			return record.EncryptSecrets, err
		})
		inUse := engine.Map2(inUse, encrypted, func(a, b bool) (bool, error) { return a && b, nil })
		b.bundles[pki.Encryption] = tasks.Bundle(engine.Add(b.store, pki.Encryption, tasks.Keyset{Type: pki.Symmetric, InUse: inUse}))
	}
}

func (b *builder) addGroup(group models.NodeGroup) (ref groupRef, err error) {
	settings := nodeconfig.Settings{
		Cluster: b.cluster.Metadata.Name, Group: group.Name, Role: group.Role, Kubernetes: b.cluster.Spec.Kubernetes.Version,
		Network: b.cluster.Spec.Network.Ranges(), SharedKernel: true, Labels: group.Labels, Taints: slices.Sorted(slices.Values(group.Taints)),
		RegistryMirrors: b.cluster.Spec.RegistryMirrors,
	}
	if len(group.Kubelet) > 0 {
		if settings.Kubelet, err = json.Marshal(group.Kubelet); err != nil {
			return ref, err
		}
	}
	trust := map[string]engine.Value[string]{pki.ClusterCA: b.bundles[pki.ClusterCA]}
	if group.Role == nodeconfig.ControlPlane {
		if settings.Components, err = b.cluster.Spec.Kubernetes.Normalised(); err != nil {
			return ref, err
		}
		for _, name := range settings.Components.Keysets() {
			trust[name] = b.bundles[name]
		}
	}

	config := tasks.AddNodeupConfig(b.store, tasks.NodeupConfig{Settings: settings, APIServers: b.apiServers, Trust: trust, Assets: b.assets.forRole(group.Role)})
	userData, preview := tasks.AddUserData(b.store, tasks.UserData{
		Boot:   nodeconfig.Boot{FormatVersion: nodeconfig.FormatVersion, Cluster: settings.Cluster, Group: group.Name, Role: group.Role, Config: nodeconfig.ConfigPath},
		Config: config.ID, Nodeup: b.assets.nodeup(group.Name), Parts: group.UserData,
	})
	b.Documents[engine.Address("NodeupConfig/"+group.Name)] = []engine.Value[string]{config.Contents}
	b.Documents[engine.Address("UserData/"+group.Name)] = []engine.Value[string]{userData.Contents, preview}

	return engine.Add(b.host, group.Name, local.NodeGroup{
		Role: group.Role, Count: *group.Count, Machines: local.WantedMachines(group.Name, *group.Count),
		Image: b.assets.image, UserData: userData.ID,
		Launch: local.Launch{
			Settings: settings, UserData: userData.Contents, Config: config.Contents,
			AuthorizedKeys: b.bundles[pki.SSH], Initialised: b.initialised, Shortfall: pick(b.machines, b.shortfall),
		},
	}), nil
}
