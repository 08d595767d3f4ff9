// Package local turns a spec into the tasks of the local provider.
package local

import (
	"context"
	"slices"

	"github.com/spf13/afero"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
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
	// Arch is this host's architecture.
	Arch string
	// Upgrade pins every asset afresh, and moves the presets to this planner's versions.
	Upgrade bool
	// Login, if set, is used to reach the API server, in place of a login made with the CA's key.
	Login *rest.Config
}

const providerPath = "spec.provider.local"

type groupRef = engine.Ref[local.NodeGroup, local.GroupStatus]

type builder struct {
	*nodes.Builder
	host   *engine.Scope[*local.Client]
	client engine.Value[*local.Client]

	apiServers engine.Value[[]string]
	balancer   engine.Value[engine.ID[local.LoadBalancer]]
	found      nodes.FoundMachines[machines.Machine]
	assets     nodes.Assets
	image      engine.Value[engine.ID[local.Image]]
	archs      engine.Value[[]string]
	// volumes is nil for a cluster that has no StorageClass of planner's.
	volumes *volumesRef
}

// Empty returns the model in which nothing is wanted, whose plan destroys the cluster.
func Empty(cluster *models.Cluster, client *local.Client) models.Model {
	return newBuilder(cluster, client).Model
}

func newBuilder(cluster *models.Cluster, client *local.Client) *builder {
	var s *store.Store
	if client != nil {
		s = client.Store
	}
	b := &builder{Builder: nodes.New(cluster, s), client: nodes.UnknownIfNil(client)}
	b.host = engine.NewScope(b.Graph, "local", b.client)
	local.Manage(b.host)
	return b
}

// Build returns the model of a spec whose provider is local.
func Build(cluster *models.Cluster, options Options) (models.Model, error) {
	b := newBuilder(cluster, options.Client)
	record := b.AddRecord(tasks.Cluster{Provider: "local"}, nil)
	b.found = nodes.FindMachines(b.Builder, b.host, "machines", listMachines)
	b.AddKeysets(b.found.InUse)
	b.AddKeyset(pki.SSH, pki.Login, b.found.InUse)
	b.addAssets(options)
	b.addNetwork()
	b.Standalone = cluster.Spec.IsStandalone() && cluster.SafeDefault("running pods on the control plane")
	mounted := slices.Concat(b.addMounts(options), b.addVolumes())

	var controlPlane groupRef
	var workers []groupRef
	for path, group := range b.Groups {
		added, err := b.addGroup(path, group)
		if err != nil {
			return models.Model{}, err
		}
		nodes.After(added, mounted...)
		if group.Role == nodeconfig.ControlPlane {
			controlPlane = added
		} else {
			workers = append(workers, added)
		}
	}
	controlPlane.DependsOn(record)
	for _, group := range workers {
		group.BeginBeside(controlPlane)
		group.DependsOn(controlPlane)
	}
	err := b.addContents(options, controlPlane, workers)
	return b.Model, err
}

func listMachines(ctx context.Context, c *local.Client) ([]machines.Machine, error) {
	return c.Host.Machines(ctx)
}

// addNetwork declares the network, and the load balancer in front of the API servers.
func (b *builder) addNetwork() {
	spec := b.Cluster.Spec
	egress := *spec.Provider.Local.Egress
	if egress {
		engine.Lookup(b.host, "egress", func(context.Context, *local.Client) (struct{}, error) {
			return struct{}{}, machines.CheckEgress()
		})
	}
	network := engine.Add(b.host, local.NetworkName, local.Network{
		CIDR:   spec.Network.CIDR,
		Egress: egress,
		State:  local.Running,
	}).From(engine.At("spec.network").WithSame("cidr").With(engine.Origins{
		"egress": engine.At(providerPath + ".egress"),
		"state":  nodes.FromDrift(),
	}))
	balancer := engine.Add(b.host, local.LoadBalancerName, local.LoadBalancer{
		Network: network.ID(),
		Port:    spec.Provider.Local.APIPort,
		State:   local.Running,
	}).From(engine.At(providerPath).With(engine.Origins{
		"port":  engine.At(providerPath + ".apiPort"),
		"state": nodes.FromDrift(),
	}))
	b.balancer = balancer.ID()
	b.apiServers = tasks.Addresses(tasks.APIServer, balancer)
}

// room returns how many addresses the network has left, beyond those of the existing machines and the wanted ones.
func (b *builder) room(existing []machines.Machine) int {
	names := map[string]bool{}
	for _, m := range existing {
		names[m.Name] = true
	}
	for _, group := range b.Cluster.Spec.NodeGroups {
		for _, name := range rollout.Names(group.Name, *group.Count) {
			names[name] = true
		}
	}
	return b.Cluster.Spec.Network.Ranges().Slots() - len(names)
}

func (b *builder) addGroup(path string, group models.NodeGroup) (groupRef, error) {
	settings, err := b.Settings(group)
	if err != nil {
		return groupRef{}, err
	}
	settings.SharedKernel = true
	settings.Snapshots.Scheduled = group.Role == nodeconfig.ControlPlane && b.SchedulesSnapshots()
	// Labels and taints stay out of the config, so that they change without replacing machines.
	settings.Labels, settings.Taints = nil, nil
	config := tasks.NodeupConfig{Settings: settings, APIServers: b.apiServers, Assets: b.assets.ForRole(group.Role, b.archs)}
	data := tasks.UserData{Nodeup: b.assets.Nodeup(group.Name, b.archs), Parts: group.UserData}
	documents := b.AddDocuments(config, data, nil)
	groupSettings := b.found.Rollouts.GroupSettings(group)
	ref := engine.Add(b.host, group.Name, local.NodeGroup{
		Role:            group.Role,
		Count:           *group.Count,
		Machines:        rollout.WantedStates(group.Name, *group.Count),
		Image:           b.image,
		UserData:        documents.UserData.ID,
		LabelsAndTaints: nodes.LabelsAndTaints(group),
		Replace:         b.Cluster.RunOptions.ToReplace(group.Name, rollout.Names(group.Name, *group.Count)),
		DrainTimeout:    groupSettings.DrainTimeout(),
		Restore:         nodes.Snapshot(groupSettings),
		Launch: local.Launch{
			GroupSettings:  groupSettings,
			Network:        settings.Network,
			UserData:       documents.UserData.Contents,
			Config:         documents.Config.Contents,
			AuthorizedKeys: b.Bundles[pki.SSH],
			Room:           nodes.Pick(b.found.Machines, b.room),
		},
	}).From(nodes.GroupOrigin(path).With(engine.Origins{"image": nodes.FromPins()}))
	b.WarnOfHeld(nodes.Pick(ref.Out(), func(status local.GroupStatus) []string { return status.Held }))
	return ref, nil
}
