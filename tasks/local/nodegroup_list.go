package local

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/tasks"
)

// List implements engine.Kind.
func (NodeGroup) List(ctx context.Context, c *Client) ([]groupObject, error) {
	groups, err := listGroups(ctx, c)
	objects := slices.Collect(maps.Values(groups))
	if err != nil || len(objects) == 0 || c.Destroying {
		return objects, err
	}
	survey := rollout.Connector(c.connect).SurveyOnceInitialised(ctx, c.Store, c.Login)
	for i := range objects {
		objects[i].Out.survey = survey
	}
	return objects, nil
}

// connect reads no key for a cluster that is stopped, as after a reboot of the host.
func (c *Client) connect(ctx context.Context) (rollout.API, error) {
	all, err := c.Host.Machines(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(all, func(m machines.Machine) bool { return m.Role == nodeconfig.ControlPlane && m.Running }) {
		return nil, errors.New("no control plane is running")
	}
	return c.Nodes.API(ctx)
}

func listGroups(ctx context.Context, c *Client) (map[string]groupObject, error) {
	records, err := groupRecords.ReadAll(ctx, c.Host.Records)
	if err != nil {
		return nil, err
	}
	all, err := c.Host.Machines(ctx)
	if err != nil {
		return nil, err
	}
	byGroup := map[string][]machines.Machine{}
	for _, m := range all {
		byGroup[m.Group] = append(byGroup[m.Group], m)
		if _, recorded := records[m.Group]; !recorded { // a machine is never out of sight
			records[m.Group] = groupRecord{Role: m.Role, Image: m.Image, UserData: m.UserData}
		}
	}

	// What a group needs is deleted after it.
	needed := []engine.Reference{
		engine.ID[Network](NetworkName), engine.ID[LoadBalancer](LoadBalancerName), engine.ID[Mirror](MirrorName),
		engine.ID[tasks.Keyset](pki.SSH), engine.ID[tasks.Pins](tasks.PinsName), engine.ID[tasks.Cluster](c.Host.Cluster()),
	}
	for name, record := range records {
		if record.Role == nodeconfig.ControlPlane {
			needed = append(needed, engine.ID[NodeGroup](name))
		}
	}
	groups := map[string]groupObject{}
	for name, record := range records {
		if groups[name], err = toGroupObject(ctx, c, name, record, byGroup[name], needed); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

func toGroupObject(ctx context.Context, c *Client, name string, record groupRecord, members []machines.Machine, needed []engine.Reference) (groupObject, error) {
	object := groupObject{ID: engine.ID[NodeGroup](name), Name: name, Out: GroupStatus{record: record}, Uses: slices.Clone(needed), Spec: NodeGroup{
		Role: record.Role, Count: record.Count, LabelsAndTaints: record.LabelsAndTaints, DrainTimeout: record.DrainTimeout, Unfinished: record.Unfinished,
		Image: engine.Known(engine.ID[Image](record.Image)), UserData: engine.Known(engine.ID[tasks.UserData](record.UserData)),
	}}
	for _, m := range members {
		object.Out.machines = append(object.Out.machines, record.Judge(m.ToRollout(), m.Role))
		object.Uses = append(object.Uses, engine.ID[Image](m.Image), engine.ID[tasks.UserData](m.UserData))
	}
	object.Spec.Machines, object.Out.Held = rollout.States(object.Out.machines, machines.Fingerprint(record.Image, record.UserData), c.Run.Holds(name))
	if c.Store == nil {
		return object, nil
	}
	// After the states are taken: a phase that needs correcting is a change to make.
	return object, rollout.Settle(ctx, c.Store, object.Out.machines)
}
