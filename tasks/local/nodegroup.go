package local

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/tasks"
)

// A NodeGroup is a number of machines that boot alike, and have joined the cluster.
type NodeGroup struct {
	Role  nodeconfig.Role `plan:"role,immutable"`
	Count int             `plan:"count,update"`
	// Machines has the state of each, by name.
	Machines map[string]rollout.State                `plan:"machines,update"`
	Image    engine.Value[engine.ID[Image]]          `plan:"image,update"`
	UserData engine.Value[engine.ID[tasks.UserData]] `plan:"userData,update"`
	// LabelsAndTaints change on the running Nodes.
	kubeapi.LabelsAndTaints `plan:",update"`
	DrainTimeout            rollout.DrainTimeout `plan:"drainTimeout,update,omitempty"`
	// Restore is the snapshot that a control plane is to be rebuilt from.
	Restore engine.Value[string] `plan:"restore,update,omitempty"`
	// Replace are the machines that this run is told to. Unfinished is never asked for.
	Replace    []string `plan:"replace,update,set"`
	Unfinished bool     `plan:"unfinished,update,omitempty"`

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

type groupRecord struct {
	Role         nodeconfig.Role      `json:"role"`
	Count        int                  `json:"count"`
	Image        string               `json:"image"`
	UserData     string               `json:"userData"`
	DrainTimeout rollout.DrainTimeout `json:"drainTimeout,omitempty"`
	kubeapi.LabelsAndTaints
	rollout.Progress
}

const groupRecords store.Table[groupRecord] = "groups"

// GroupStatus is a NodeGroup's output.
type GroupStatus struct {
	// Held are the outdated machines that this run leaves alone.
	Held     []string
	record   groupRecord
	machines []rollout.Machine
	survey   rollout.Survey
}

type groupObject = engine.Object[NodeGroup, GroupStatus]

// Kind implements engine.Kind.
func (NodeGroup) Kind() string { return "local.NodeGroup" }

// Create implements engine.Kind.
func (g NodeGroup) Create(ctx context.Context, c *Client, request engine.Request) (groupObject, error) {
	return g.Update(ctx, c, groupObject{ID: engine.ID[NodeGroup](request.Name), Name: request.Name})
}

// Update implements engine.Updater.
func (g NodeGroup) Update(ctx context.Context, c *Client, object groupObject) (groupObject, error) {
	row := groupRecords.Row(object.Name)
	had, _, err := row.Read(ctx, c.Host.Records) // not the object's, which a retry finds stale
	if err == nil && had.Destroying {
		had, err = groupRecord{}, destroyGroup(ctx, c, object)
	}
	record := groupRecord{
		Role: g.Role, Count: g.Count, Image: string(g.Image.Get()), UserData: string(g.UserData.Get()), LabelsAndTaints: g.LabelsAndTaints,
		DrainTimeout: g.DrainTimeout, Progress: had.Begin(had.LabelsAndTaints, object.Out.machines, g.Replace),
	}
	if err == nil {
		err = g.converge(ctx, c, object, record)
	}
	if record.Progress = record.Finish(g.Count); err != nil {
		return object, err
	} else if err := row.Write(ctx, c.Host.Records, record); err != nil {
		return object, err
	}
	groups, err := listGroups(ctx, c)
	object = groups[object.Name]
	object.Spec.Replace, object.Spec.Restore = g.Replace, g.Restore
	return object, err
}

func (g NodeGroup) converge(ctx context.Context, c *Client, object groupObject, record groupRecord) error {
	r, err := g.rollout(ctx, c, object.Name, record)
	if err != nil {
		return err
	}
	if err := groupRecords.Row(object.Name).Write(ctx, c.Host.Records, record); err != nil {
		return err
	}
	r.Survey = object.Out.survey
	return r.Converge(ctx)
}

// Ready implements engine.Readier.
func (g NodeGroup) Ready(ctx context.Context, c *Client, object groupObject) error {
	r, err := g.rollout(ctx, c, object.Name, object.Out.record)
	if err != nil {
		return err
	}
	return r.AwaitReady(ctx)
}

// Delete drains the group's machines, unless the whole cluster is going.
func (g NodeGroup) Delete(ctx context.Context, c *Client, object groupObject) error {
	var err error
	if c.Destroying {
		err = destroyGroup(ctx, c, object)
	} else {
		record := object.Out.record
		record.Count, record.Unfinished = 0, true
		g.Launch.DrainLimit = record.DrainTimeout.Limit()
		err = g.converge(ctx, c, object, record)
	}
	if err != nil {
		return err
	}
	return groupRecords.Row(object.Name).Delete(ctx, c.Host.Records)
}

func destroyGroup(ctx context.Context, c *Client, object groupObject) error {
	record := object.Out.record
	if record.Destroying = record.Role == nodeconfig.ControlPlane; record.Destroying {
		if err := groupRecords.Row(object.Name).Write(ctx, c.Host.Records, record); err != nil {
			return err
		}
	}
	for _, m := range object.Out.machines {
		if err := c.Host.DeleteMachine(ctx, m.Name); err != nil {
			return err
		}
	}
	if record.Destroying && c.Store != nil {
		return rollout.ForgetInitialisation(ctx, c.Store)
	}
	return nil
}

func (g NodeGroup) rollout(ctx context.Context, c *Client, name string, record groupRecord) (*rollout.Rollout, error) {
	api, err := c.Nodes.API(ctx)
	return &rollout.Rollout{
		Group: name, Role: record.Role, Count: record.Count, Fingerprint: machines.Fingerprint(record.Image, record.UserData), Config: []byte(g.Launch.Config.Get()),
		LabelsAndTaints: record.LabelsAndTaints, Earlier: record.Earlier, Reached: record.Reached, GroupSettings: g.Launch.GroupSettings,
		Fleet: fleet{c, name, record, g.Launch}, API: api, ControlPlane: c.Nodes.ControlPlane(), Store: c.Store, Run: &c.Run,
	}, err
}
