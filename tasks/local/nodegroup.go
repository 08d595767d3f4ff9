package local

import (
	"context"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/nodegroup"
)

// A NodeGroup is a number of machines that boot alike, and have joined the cluster.
type NodeGroup struct {
	Role  nodeconfig.Role `plan:"role,immutable"`
	Count int             `plan:"count,update"`
	// Machines has the state of each machine, by name.
	Machines map[string]rollout.State                `plan:"machines,update"`
	Image    engine.Value[engine.ID[Image]]          `plan:"image,update"`
	UserData engine.Value[engine.ID[tasks.UserData]] `plan:"userData,update"`
	// LabelsAndTaints change on the running Nodes.
	kubeapi.LabelsAndTaints `plan:",update"`
	DrainTimeout            rollout.DrainTimeout `plan:"drainTimeout,update,omitempty"`
	// Restore is the snapshot that a control plane is to be rebuilt from.
	Restore engine.Value[string] `plan:"restore,update,omitempty"`
	// Replace names the machines that this run is told to replace.
	Replace []string `plan:"replace,update,set"`

	Launch Launch `plan:"-"`
}

// Launch is what it takes to bring a group's machines up. All that they keep of it is covered by the user data's ID.
type Launch struct {
	rollout.GroupSettings
	Network                          nodeconfig.Network
	UserData, Config, AuthorizedKeys engine.Value[string]
	// Room is how many slots the network has left, beyond the machines that exist and the ones that the spec adds.
	Room engine.Value[int]
}

// GroupStatus is a NodeGroup's output.
type GroupStatus = nodegroup.Status[groupRecord, machines.Machine]

type groupObject = engine.Object[NodeGroup, GroupStatus]

// Kind implements engine.Kind.
func (NodeGroup) Kind() string { return "local.NodeGroup" }

// List implements engine.Kind.
func (g NodeGroup) List(ctx context.Context, c *Client) ([]groupObject, error) {
	return g.lifecycle(c).List(ctx)
}

// Begin implements engine.HeadStarter.
func (g NodeGroup) Begin(ctx context.Context, c *Client, name string) error {
	return g.lifecycle(c).Begin(ctx, name, g.wanted())
}

// Create implements engine.Kind.
func (g NodeGroup) Create(ctx context.Context, c *Client, request engine.Request) (groupObject, error) {
	return g.Update(ctx, c, groupObject{Name: request.Name})
}

// Update implements engine.Updater.
func (g NodeGroup) Update(ctx context.Context, c *Client, current groupObject) (groupObject, error) {
	updated, err := g.lifecycle(c).Update(ctx, current, g.wanted())
	updated.Spec.Replace = g.Replace
	updated.Spec.Restore = g.Restore
	return updated, err
}

// Ready implements engine.Readier.
func (g NodeGroup) Ready(ctx context.Context, c *Client, current groupObject) error {
	return g.lifecycle(c).Ready(ctx, current, g.wanted())
}

// Delete implements engine.Kind.
func (g NodeGroup) Delete(ctx context.Context, c *Client, current groupObject) error {
	return g.lifecycle(c).Delete(ctx, current)
}

const noRoomForSpares = "new machines start before old ones go, and the network lacks room for %d of them; " +
	"remove the old ones in an apply of their own first, or lower rollout.maxSurge"

// Review also checks that the network has room for the spares.
func (g NodeGroup) Review(p engine.Proposal[NodeGroup, GroupStatus]) engine.Verdict {
	review := nodegroup.ReviewChange(p, g.wanted(), p.Name, "image", "userData")
	verdict := review.Verdict
	if len(review.Added) == 0 || !g.Launch.Room.IsKnown() || verdict.Refusal != "" || verdict.Blocker != "" {
		return verdict
	}
	spares := slices.DeleteFunc(review.Added, func(name string) bool { return g.Machines[name] != "" })
	if shortfall := len(spares) - g.Launch.Room.Get(); shortfall > 0 {
		verdict.Blocker = fmt.Sprintf(noRoomForSpares, shortfall)
	}
	return verdict
}

func (g NodeGroup) wanted() nodegroup.Wanted[groupRecord] {
	record := groupRecord{
		Role:            g.Role,
		Count:           g.Count,
		Image:           nodegroup.Text(g.Image),
		UserData:        nodegroup.Text(g.UserData),
		DrainTimeout:    g.DrainTimeout,
		LabelsAndTaints: g.LabelsAndTaints,
	}
	return nodegroup.Wanted[groupRecord]{Record: record, Replace: g.Replace, Config: g.Launch.Config, Settings: g.Launch.GroupSettings}
}

func (g NodeGroup) lifecycle(c *Client) nodegroup.Lifecycle[NodeGroup, groupRecord, machines.Machine] {
	return nodegroup.Lifecycle[NodeGroup, groupRecord, machines.Machine]{
		Provider:      groupProvider{Client: c, launch: g.Launch},
		Cluster:       c.Nodes,
		Table:         groupRecords,
		Records:       c.Host.Records,
		Store:         c.Store,
		Login:         c.Login,
		Destroying:    c.Destroying,
		SharedFolders: c.Host.SharedFolders,
		Run:           &c.Run,
	}
}
