package hetzner

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/nodegroup"
)

// A groupRecord implements nodegroup.Record. It is a stored format.
type groupRecord struct {
	Role nodeconfig.Role `json:"role"`
	Shape
	UserData string `json:"userData"`
	rollout.Progress
	// Joined are the seeds of the servers that are nodes. A label would cost a request for each worker.
	Joined []string `json:"joined,omitempty"`
}

const groupRecords store.Table[groupRecord] = "hetzner/groups"

func (r groupRecord) Common() nodegroup.Common {
	return nodegroup.Common{
		Role:            r.Role,
		Count:           r.Count,
		Fingerprint:     r.UserData,
		LabelsAndTaints: r.LabelsAndTaints,
		DrainTimeout:    r.DrainTimeout,
		Progress:        r.Progress,
	}
}

func (r groupRecord) With(count int, progress rollout.Progress) groupRecord {
	r.Count = count
	r.Progress = progress
	return r
}

// Mismatch compares a server with its slot. What the API has left out is no difference.
func (r groupRecord) Mismatch(server hetznerapi.Server) string {
	if len(r.Locations) == 0 { // The group's record is lost.
		return ""
	}
	slot := r.Slot(numberIn(server.Name))
	switch {
	case cmp.Or(server.Type, r.MachineType) != r.MachineType:
		return "of the type " + server.Type
	case cmp.Or(server.Location, slot.Location) != slot.Location:
		return "in " + server.Location
	case server.Image != r.Image:
		return "of another image"
	case server.Private != slot.Private:
		return "not at " + slot.Private.String()
	}
	return ""
}

// numberIn returns the number that a server's name ends with.
func numberIn(server string) int {
	number, _ := strconv.Atoi(server[strings.LastIndex(server, "-")+1:])
	return max(1, number)
}

// ListServers asks for the cluster's servers, and adds what the store knows of them.
func (c *Client) ListServers(ctx context.Context) ([]hetznerapi.Server, error) {
	records, err := NodeGroup{}.lifecycle(c).ReadRecords(ctx)
	if err != nil {
		return nil, err
	}
	var joined []string
	for _, record := range records {
		joined = append(joined, record.Joined...)
	}
	return c.Project.ListServers(ctx, joined...)
}

// A groupProvider implements nodegroup.Provider.
type groupProvider struct {
	*Client
	launch Launch
}

// Machines sends no request: it goes by the last listing, and this run's changes since.
func (p groupProvider) Machines(context.Context) (map[string][]hetznerapi.Server, error) {
	byGroup := map[string][]hetznerapi.Server{}
	for _, s := range p.Servers() {
		byGroup[s.Group] = append(byGroup[s.Group], s)
	}
	return byGroup, nil
}

func (groupProvider) RecordOf(s hetznerapi.Server) groupRecord {
	return groupRecord{Role: s.Role, UserData: s.UserData}
}

func (p groupProvider) Describe(r groupRecord, own []hetznerapi.Server, states map[string]rollout.State) (NodeGroup, []engine.Reference) {
	uses := []engine.Reference{engine.ID[tasks.Pins](tasks.PinsName), engine.ID[tasks.Cluster](p.Cluster)}
	for _, keyset := range []string{pki.SSH, pki.Machines, pki.K3sServer, pki.K3sAgent} {
		uses = append(uses, engine.ID[tasks.Keyset](keyset))
	}
	for _, s := range own {
		uses = append(uses,
			engine.ID[tasks.UserData](s.UserData),
			idOf[Network](s.Network),
			idOf[PrimaryIP](s.PrimaryIP),
			idOf[PlacementGroup](s.PlacementGroup),
		)
		for _, firewall := range s.Firewalls {
			uses = append(uses, idOf[Firewall](firewall))
		}
	}
	return NodeGroup{Role: r.Role, Shape: r.Shape, Machines: states, UserData: engine.Known(engine.ID[tasks.UserData](r.UserData))}, uses
}

// WriteRecord adds which of the group's servers have joined.
func (p groupProvider) WriteRecord(ctx context.Context, group string, record groupRecord) error {
	p.recording.Lock()
	defer p.recording.Unlock()
	record.Joined = nil
	for _, s := range p.Servers() {
		if s.Group == group && s.Phase.Member() {
			record.Joined = append(record.Joined, s.Seed)
		}
	}
	return groupRecords.Row(group).Write(ctx, p.Store, record)
}

func (p groupProvider) Prefix(group string) string { return p.fullName(group) }

func (p groupProvider) Fleet(group string, record groupRecord) rollout.Fleet {
	return fleet{groupProvider: p, group: group, record: record}
}

func (p groupProvider) Destroy(ctx context.Context, servers []hetznerapi.Server) error {
	var names []string
	for _, s := range servers {
		names = append(names, s.Name)
	}
	return rollout.Each(names, func(name string) error { return fleet{groupProvider: p}.Terminate(ctx, name) })
}

// ConnectForSurvey reads the load balancer first. The way to the API server depends on its address, and it may be listed later.
func (p groupProvider) ConnectForSurvey(ctx context.Context) (rollout.API, error) {
	if !p.PublicAPI().IsValid() {
		if _, err := (LoadBalancer{}).List(ctx, p.Client); err != nil {
			return nil, err
		}
	}
	return p.Nodes.API(ctx)
}
