package hetzner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/tasks"
)

// List implements engine.Kind.
func (NodeGroup) List(ctx context.Context, c *Client) ([]groupObject, error) {
	if _, err := c.ListServers(ctx); err != nil {
		return nil, err
	}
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

// connect reads the load balancer first, since the way to the API server goes by its address, and its own list may come later.
func (c *Client) connect(ctx context.Context) (rollout.API, error) {
	if !c.PublicAPI().IsValid() {
		if _, err := (LoadBalancer{}).List(ctx, c); err != nil {
			return nil, err
		}
	}
	return c.Nodes.API(ctx)
}

// ListServers is the project's, with what the store knows of them.
func (c *Client) ListServers(ctx context.Context) ([]hetznerapi.Server, error) {
	records, err := c.readGroups(ctx)
	if err != nil {
		return nil, err
	}
	var joined []string
	for _, record := range records {
		joined = append(joined, record.Joined...)
	}
	return c.Project.ListServers(ctx, joined...)
}

func (c *Client) readGroups(ctx context.Context) (map[string]groupRecord, error) {
	if c.Store == nil {
		return map[string]groupRecord{}, nil
	}
	return groupRecords.ReadAll(ctx, c.Store)
}

func listGroups(ctx context.Context, c *Client) (map[string]groupObject, error) {
	records, err := c.readGroups(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range c.Servers() {
		if _, recorded := records[s.Group]; !recorded { // a server is never out of sight
			records[s.Group] = groupRecord{Role: s.Role, UserData: s.UserData}
		}
	}
	// What a group needs is deleted after it.
	needed := []engine.Reference{engine.ID[tasks.Pins](tasks.PinsName), engine.ID[tasks.Cluster](c.Cluster)}
	for _, keyset := range []string{pki.SSH, pki.Machines, pki.K3sServer, pki.K3sAgent} {
		needed = append(needed, engine.ID[tasks.Keyset](keyset))
	}
	for name, record := range records {
		if record.Role == nodeconfig.ControlPlane {
			needed = append(needed, engine.ID[NodeGroup](name))
		}
	}
	groups := map[string]groupObject{}
	for name, record := range records {
		if groups[name], err = (fleet{Client: c, group: name, record: record}).object(ctx, needed); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

func (f fleet) object(ctx context.Context, needed []engine.Reference) (groupObject, error) {
	record, servers := f.record, f.servers()
	object := groupObject{ID: engine.ID[NodeGroup](f.group), Name: f.group, Out: GroupStatus{record: record, servers: servers}, Uses: slices.Clone(needed), Spec: NodeGroup{
		Role: record.Role, Shape: record.Shape, UserData: engine.Known(engine.ID[tasks.UserData](record.UserData)), Unfinished: record.Unfinished,
	}}
	machines := record.toMachines(servers)
	object.Spec.Machines, object.Out.Held = rollout.States(machines, record.UserData, f.Run.Holds(f.group))
	for _, s := range servers {
		object.Uses = append(object.Uses, engine.ID[tasks.UserData](s.UserData), idOf[Network](s.Network), idOf[PrimaryIP](s.PrimaryIP), idOf[PlacementGroup](s.PlacementGroup))
		for _, firewall := range s.Firewalls {
			object.Uses = append(object.Uses, idOf[Firewall](firewall))
		}
	}
	if f.Store == nil {
		return object, nil
	}
	// After the states are taken: a phase that needs correcting is a change to make.
	err := rollout.Settle(ctx, f.Store, machines)
	for i, m := range machines {
		servers[i].Phase = m.Phase
	}
	return object, err
}

// misfit says how a server differs from its seat. What the API has left out is no difference.
func (s Shape) misfit(server hetznerapi.Server) string {
	if len(s.Locations) == 0 { // its record is lost
		return ""
	}
	switch slot := s.Slot(numberIn(server.Name)); {
	case cmp.Or(server.Type, s.MachineType) != s.MachineType:
		return "of the type " + server.Type
	case cmp.Or(server.Location, slot.Location) != slot.Location:
		return "in " + server.Location
	case server.Image != s.Image:
		return "of another image"
	case server.Private != slot.Private:
		return "not at " + slot.Private.String()
	}
	return ""
}

func numberIn(server string) int {
	number, _ := strconv.Atoi(server[strings.LastIndex(server, "-")+1:])
	return max(1, number)
}

func (r groupRecord) toMachines(servers []hetznerapi.Server) (machines []rollout.Machine) {
	for _, server := range servers {
		m := server.ToRollout()
		m.Stale = r.misfit(server)
		machines = append(machines, r.Judge(m, server.Role))
	}
	return machines
}
