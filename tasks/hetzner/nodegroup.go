package hetzner

import (
	"context"
	"net/netip"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/nodegroup"
)

// A NodeGroup is a number of servers that boot alike, and have joined the cluster.
type NodeGroup struct {
	Role  nodeconfig.Role `plan:"role,immutable"`
	Shape `plan:",update"`
	// Machines has the state of each server, by name.
	Machines map[string]rollout.State                `plan:"machines,update"`
	UserData engine.Value[engine.ID[tasks.UserData]] `plan:"userData,update"`
	// Restore is the snapshot that a control plane is to be rebuilt from.
	Restore engine.Value[string] `plan:"restore,update,omitempty"`
	// Replace names the servers that this run is told to replace.
	Replace []string `plan:"replace,update,set"`
	// Drift is empty in every task. A listed group has what others have done to each server, by name.
	Drift map[string]hetznerapi.Drift `plan:"drift,update"`

	Launch Launch `plan:"-"`
}

// A Shape is what the spec says of a group, beyond its user data.
type Shape struct {
	Count       int    `json:"count"`
	MachineType string `json:"machineType"`
	// Image is empty for the operating system's default image.
	Image     string       `json:"image,omitempty"`
	Locations []string     `json:"locations"`
	Addresses netip.Prefix `json:"addresses" plan:"addresses,immutable"`
	// The labels, the taints, SSHKeys and AdminPeer change on the running servers.
	kubeapi.LabelsAndTaints
	SSHKeys   []string `json:"sshKeys,omitempty"`
	AdminPeer bool     `json:"adminPeer,omitempty"`

	DrainTimeout rollout.DrainTimeout `json:"drainTimeout,omitempty"`
}

// A Slot is what follows from a server's number in its group, which starts at 1.
type Slot struct {
	Location string
	Private  netip.Addr
}

// Slot returns the location and the private address of the server that has a number.
func (s Shape) Slot(number int) Slot {
	return Slot{s.Locations[(number-1)%len(s.Locations)], mesh.Private(s.Addresses, number)}
}

// Launch is what it takes to bring a group's servers up.
type Launch struct {
	rollout.GroupSettings
	Cluster          string
	UserData, Config engine.Value[string]
	// Assets are the hashes of the files that planner delivers to a new server.
	Assets engine.Value[[]string]
	// Offer says what Hetzner has for the group.
	Offer   engine.Value[Offer]
	Network engine.Value[engine.ID[Network]]
	SSHKey  engine.Value[engine.ID[SSHKey]]
	// PlacementGroups has one for each ten servers, and PrimaryIPs one for each server or none. A spare may go without either.
	PlacementGroups []engine.Value[engine.ID[PlacementGroup]]
	PrimaryIPs      []engine.Value[engine.ID[PrimaryIP]]
	// Peers are the servers that the spec wants, of every group.
	Peers engine.Value[[]nodeconfig.Peer]
	// Existing are the cluster's servers as the run found them.
	Existing engine.Value[[]hetznerapi.Server]
}

// An Offer is what Hetzner has for new servers: their image, and for each location that can make none, the reason.
type Offer struct {
	Image    int64
	Refusals map[string]string
}

// GroupStatus is a NodeGroup's output.
type GroupStatus = nodegroup.Status[groupRecord, hetznerapi.Server]

type groupObject = engine.Object[NodeGroup, GroupStatus]

// Kind implements engine.Kind.
func (NodeGroup) Kind() string { return "hetzner.NodeGroup" }

// List implements engine.Kind.
func (g NodeGroup) List(ctx context.Context, c *Client) ([]groupObject, error) {
	if _, err := c.ListServers(ctx); err != nil {
		return nil, err
	}
	groups, err := g.lifecycle(c).List(ctx)
	if err != nil {
		return nil, err
	}
	return groups, c.addDrift(ctx, groups)
}

// Create implements engine.Kind.
func (g NodeGroup) Create(ctx context.Context, c *Client, request engine.Request) (groupObject, error) {
	return g.Update(ctx, c, groupObject{Name: request.Name})
}

// Update implements engine.Updater.
func (g NodeGroup) Update(ctx context.Context, c *Client, current groupObject) (groupObject, error) {
	if err := current.Spec.repairDrift(ctx, c); err != nil {
		return current, err
	}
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

func (g NodeGroup) wanted() nodegroup.Wanted[groupRecord] {
	record := groupRecord{Role: g.Role, Shape: g.Shape, UserData: nodegroup.Text(g.UserData)}
	return nodegroup.Wanted[groupRecord]{Record: record, Replace: g.Replace, Config: g.Launch.Config, Settings: g.Launch.GroupSettings}
}

func (g NodeGroup) lifecycle(c *Client) nodegroup.Lifecycle[NodeGroup, groupRecord, hetznerapi.Server] {
	return nodegroup.Lifecycle[NodeGroup, groupRecord, hetznerapi.Server]{
		Provider:   groupProvider{Client: c, launch: g.Launch},
		Cluster:    c.Nodes,
		Table:      groupRecords,
		Records:    c.Store,
		Store:      c.Store,
		Login:      c.Login,
		Destroying: c.Destroying,
		Run:        &c.Run,
	}
}
