package aws

import (
	"context"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/system"
)

// System returns what it takes to read back the Nodes of the scaling groups. It is not for an offline plan.
// settled has, for each group, values that are unknown while the group has a change pending.
func (b *Base) System(settled map[string][]engine.Value[struct{}]) contents.System {
	return contents.System{
		Store:   b.Client.Store,
		Settled: settled,
		Found:   nodes.Pick(b.scaling, b.machinesOf),
		List: func(ctx context.Context) ([]system.Machine, error) {
			groups, err := aws.AutoScalingGroup{}.List(ctx, b.Client)
			return b.machinesOf(groups), err
		},
	}
}

// groupOf returns the name of the node group that a scaling group is for. Each control plane has a scaling group of its own.
func (b *Base) groupOf(scalingGroup string) string {
	for _, group := range b.Groups {
		if group.Role == nodeconfig.ControlPlane && slices.Contains(group.Members(), scalingGroup) {
			return group.Name
		}
	}
	return scalingGroup
}

func (b *Base) machinesOf(groups []foundGroup) (machines []system.Machine) {
	for _, group := range groups {
		for _, m := range group.Out.Machines() {
			machines = append(machines, system.Machine{
				Name:     m.Name,
				Group:    b.groupOf(group.Name),
				Stays:    true,
				Running:  m.Running,
				Launched: m.Created,
				Outdated: slices.Contains(group.Out.Held, m.Name),
				Remedy:   "`planner apply --replace " + m.Name + "` replaces its machine",
			})
		}
	}
	return machines
}
