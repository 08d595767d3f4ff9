package local

import (
	"context"
	"errors"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/nodegroup"
)

// A groupRecord implements nodegroup.Record. It is a stored format.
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

func (r groupRecord) Common() nodegroup.Common {
	return nodegroup.Common{
		Role:            r.Role,
		Count:           r.Count,
		Fingerprint:     machines.Fingerprint(r.Image, r.UserData),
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

// Mismatch finds none, because a local machine's fingerprint covers all that it is made from.
func (groupRecord) Mismatch(machines.Machine) string { return "" }

// A groupProvider implements nodegroup.Provider.
type groupProvider struct {
	*Client
	launch Launch
}

func (p groupProvider) Machines(ctx context.Context) (map[string][]machines.Machine, error) {
	all, err := p.Host.Machines(ctx)
	byGroup := map[string][]machines.Machine{}
	for _, m := range all {
		byGroup[m.Group] = append(byGroup[m.Group], m)
	}
	return byGroup, err
}

func (groupProvider) RecordOf(m machines.Machine) groupRecord {
	return groupRecord{Role: m.Role, Image: m.Image, UserData: m.UserData}
}

func (p groupProvider) Describe(r groupRecord, own []machines.Machine, states map[string]rollout.State) (NodeGroup, []engine.Reference) {
	uses := []engine.Reference{
		engine.ID[Network](NetworkName),
		engine.ID[LoadBalancer](LoadBalancerName),
		engine.ID[Mirror](MirrorName),
		engine.ID[tasks.Keyset](pki.SSH),
		engine.ID[tasks.Pins](tasks.PinsName),
		engine.ID[tasks.Cluster](p.Host.Cluster()),
	}
	for _, m := range own {
		uses = append(uses, engine.ID[Image](m.Image), engine.ID[tasks.UserData](m.UserData))
	}
	return NodeGroup{
		Role:            r.Role,
		Count:           r.Count,
		Machines:        states,
		Image:           engine.Known(engine.ID[Image](r.Image)),
		UserData:        engine.Known(engine.ID[tasks.UserData](r.UserData)),
		LabelsAndTaints: r.LabelsAndTaints,
		DrainTimeout:    r.DrainTimeout,
	}, uses
}

func (p groupProvider) WriteRecord(ctx context.Context, group string, record groupRecord) error {
	return groupRecords.Row(group).Write(ctx, p.Host.Records, record)
}

func (groupProvider) Prefix(group string) string { return group }

func (p groupProvider) Fleet(group string, record groupRecord) rollout.Fleet {
	return fleet{groupProvider: p, group: group, record: record}
}

func (p groupProvider) Destroy(ctx context.Context, members []machines.Machine) error {
	for _, m := range members {
		if err := p.Host.DeleteMachine(ctx, m.Name); err != nil {
			return err
		}
	}
	return p.Host.DestroySnapshots(ctx)
}

// ConnectForSurvey reads no key for a cluster that is stopped, as after a reboot of the host.
func (p groupProvider) ConnectForSurvey(ctx context.Context) (rollout.API, error) {
	all, err := p.Host.Machines(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(all, func(m machines.Machine) bool { return m.Role == nodeconfig.ControlPlane && m.Running }) {
		return nil, errors.New("no control plane is running")
	}
	return p.Nodes.API(ctx)
}
