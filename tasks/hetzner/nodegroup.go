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
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/tasks"
)

// A NodeGroup is a number of servers that boot alike, and have joined the cluster.
type NodeGroup struct {
	Role  nodeconfig.Role `plan:"role,immutable"`
	Shape `plan:",update"`
	// Machines has the state of each, by name.
	Machines map[string]rollout.State                `plan:"machines,update"`
	UserData engine.Value[engine.ID[tasks.UserData]] `plan:"userData,update"`
	// Restore is the snapshot that a control plane is to be rebuilt from.
	Restore engine.Value[string] `plan:"restore,update,omitempty"`
	// Replace are the servers that this run is told to. Unfinished is never asked for.
	Replace    []string `plan:"replace,update,set"`
	Unfinished bool     `plan:"unfinished,update,omitempty"`

	Launch Launch `plan:"-"`
}

// A Shape is what the spec says of a group, beyond its user data.
type Shape struct {
	Count       int    `json:"count"`
	MachineType string `json:"machineType"`
	// Image is empty for the system's own.
	Image     string       `json:"image,omitempty"`
	Locations []string     `json:"locations"`
	Addresses netip.Prefix `json:"addresses" plan:"addresses,immutable"`
	// These change on the running servers.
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

// Slot returns a server's.
func (s Shape) Slot(number int) Slot {
	return Slot{s.Locations[(number-1)%len(s.Locations)], mesh.Private(s.Addresses, number)}
}

// Launch is what it takes to bring a group's servers up.
type Launch struct {
	rollout.GroupSettings
	Cluster          string
	UserData, Config engine.Value[string]
	// Assets are the hashes of those that planner delivers.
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
	// Existing are those that the run found.
	Existing engine.Value[[]hetznerapi.Server]
}

// An Offer is an image, and why no server can be made in a location. Those that exist need neither.
type Offer struct {
	Image    int64
	Refusals map[string]string
}

type groupRecord struct {
	Role nodeconfig.Role `json:"role"`
	Shape
	UserData string `json:"userData"`
	rollout.Progress
	// Joined are the seeds of the servers that are nodes. A label would cost a request for each worker.
	Joined []string `json:"joined,omitempty"`
}

const groupRecords store.Table[groupRecord] = "hetzner/groups"

// GroupStatus is a NodeGroup's output.
type GroupStatus struct {
	// Held are the outdated servers that this run leaves alone.
	Held    []string
	record  groupRecord
	servers []hetznerapi.Server
	survey  rollout.Survey
}

type groupObject = engine.Object[NodeGroup, GroupStatus]

// Kind implements engine.Kind.
func (NodeGroup) Kind() string { return "hetzner.NodeGroup" }

// Create implements engine.Kind.
func (g NodeGroup) Create(ctx context.Context, c *Client, request engine.Request) (groupObject, error) {
	return g.Update(ctx, c, groupObject{Name: request.Name})
}

// Update implements engine.Updater.
func (g NodeGroup) Update(ctx context.Context, c *Client, object groupObject) (groupObject, error) {
	had, _, err := groupRecords.Row(object.Name).Read(ctx, c.Store) // not the object's, which a retry finds stale
	if err == nil && had.Destroying {
		had, err = groupRecord{}, destroyGroup(ctx, c, object.Name, had)
	}
	if err != nil {
		return object, err
	}
	record := groupRecord{Role: g.Role, Shape: g.Shape, UserData: string(g.UserData.Get()), Progress: had.Begin(had.LabelsAndTaints, had.toMachines(object.Out.servers), g.Replace)}
	if err := c.writeGroup(ctx, object.Name, record); err != nil {
		return object, err
	} else if err := (fleet{c, object.Name, record, g.Launch}).converge(ctx, object.Out.survey); err != nil {
		return object, err
	}
	record.Progress = record.Finish(g.Count)
	if err := c.writeGroup(ctx, object.Name, record); err != nil {
		return object, err
	}
	groups, err := listGroups(ctx, c)
	object = groups[object.Name]
	object.Spec.Replace, object.Spec.Restore = g.Replace, g.Restore
	return object, err
}

func (c *Client) writeGroup(ctx context.Context, group string, record groupRecord) error {
	c.recording.Lock()
	defer c.recording.Unlock()
	record.Joined = nil
	for _, s := range c.Servers() {
		if s.Group == group && s.Phase.Member() {
			record.Joined = append(record.Joined, s.Seed)
		}
	}
	return groupRecords.Row(group).Write(ctx, c.Store, record)
}

// Ready implements engine.Readier.
func (g NodeGroup) Ready(ctx context.Context, c *Client, object groupObject) error {
	r, err := fleet{c, object.Name, object.Out.record, g.Launch}.rollout(ctx)
	if err != nil {
		return err
	}
	return r.AwaitReady(ctx)
}

// Delete drains the group's servers, unless the whole cluster is going.
func (NodeGroup) Delete(ctx context.Context, c *Client, object groupObject) (err error) {
	record := object.Out.record
	if c.Destroying {
		err = destroyGroup(ctx, c, object.Name, record)
	} else {
		record.Count, record.Unfinished = 0, true
		if err = c.writeGroup(ctx, object.Name, record); err == nil {
			f := fleet{Client: c, group: object.Name, record: record}
			f.launch.DrainLimit = record.DrainTimeout.Limit()
			err = f.converge(ctx, object.Out.survey)
		}
	}
	if err != nil || c.Store == nil {
		return err
	}
	return groupRecords.Row(object.Name).Delete(ctx, c.Store)
}

func destroyGroup(ctx context.Context, c *Client, group string, record groupRecord) error {
	if record.Destroying = record.Role == nodeconfig.ControlPlane && c.Store != nil; record.Destroying {
		if err := groupRecords.Row(group).Write(ctx, c.Store, record); err != nil {
			return err
		}
	}
	f := fleet{Client: c, group: group}
	var names []string
	for _, s := range f.servers() {
		names = append(names, s.Name)
	}
	if err := rollout.Each(names, func(name string) error { return f.Terminate(ctx, name) }); err != nil || !record.Destroying {
		return err
	}
	return rollout.ForgetInitialisation(ctx, c.Store)
}
