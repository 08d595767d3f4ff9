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
	// Arch is this host's.
	Arch string
	// Upgrade pins every asset afresh, and moves the presets to this planner's versions.
	Upgrade bool
	// Login, if set, is the way to the API server, in place of one that the CA's key gives.
	Login *rest.Config
}

type groupRef = engine.Ref[local.NodeGroup, local.GroupStatus]

type builder struct {
	*nodes.Builder
	host   *engine.Scope[*local.Client]
	client engine.Value[*local.Client]

	apiServers engine.Value[[]string]
	census     nodes.FoundMachines[machines.Machine]
	assets     nodes.Assets
	image      engine.Value[engine.ID[local.Image]]
	archs      engine.Value[[]string]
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
	b, spec := newBuilder(cluster, options.Client), cluster.Spec
	record := b.AddRecord(tasks.Cluster{Provider: "local"})
	b.census = nodes.FindMachines(b.Builder, b.host, "machines", func(ctx context.Context, c *local.Client) ([]machines.Machine, error) { return c.Host.Machines(ctx) })
	// Only the contents of the cluster take this client from here on.
	b.client = nodes.AfterRestore(b.census.Rollouts, b.client)
	b.AddKeysets(b.census.InUse)
	b.AddKeyset(pki.SSH, pki.Login, b.census.InUse)
	b.addAssets(options)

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
	err := b.addContents(options, first, workers)
	return b.Model, err
}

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

func (b *builder) addGroup(group models.NodeGroup) (ref groupRef, err error) {
	settings, err := b.Settings(group)
	if err != nil {
		return ref, err
	}
	settings.SharedKernel, settings.Labels, settings.Taints = true, nil, nil
	documents := b.AddDocuments(
		tasks.NodeupConfig{Settings: settings, APIServers: b.apiServers, Assets: b.assets.ForRole(group.Role, b.archs)},
		tasks.UserData{Nodeup: b.assets.Nodeup(group.Name, b.archs), Parts: group.UserData})
	terms := b.census.Rollouts.GroupSettings(group)
	ref = engine.Add(b.host, group.Name, local.NodeGroup{
		Role: group.Role, Count: *group.Count, Machines: rollout.WantedStates(group.Name, *group.Count), Image: b.image, UserData: documents.UserData.ID,
		LabelsAndTaints: nodes.LabelsAndTaints(group), Replace: b.Cluster.RunOptions.ToReplace(group.Name, rollout.Names(group.Name, *group.Count)),
		DrainTimeout: terms.DrainTimeout(), Restore: nodes.Snapshot(terms),
		Launch: local.Launch{
			GroupSettings: terms, Network: settings.Network, UserData: documents.UserData.Contents, Config: documents.Config.Contents,
			AuthorizedKeys: b.Bundles[pki.SSH], Room: nodes.Pick(b.census.Machines, b.room),
		},
	})
	b.WarnOfHeld(nodes.Pick(ref.Out(), func(status local.GroupStatus) []string { return status.Held }))
	return ref, nil
}
