package eks

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// surplus returns the machines above a size: first those that do not run, and then the oldest of the fullest zone.
func surplus(machines []ec2types.Instance, present, size int32) (ids []string) {
	left := slices.DeleteFunc(slices.Clone(machines), isEnding)
	zoneOf := func(m ec2types.Instance) string { return sdk.ToString(awsapi.OrZero(m.Placement).AvailabilityZone) }
	inZone := map[string]int{}
	for _, m := range left {
		inZone[zoneOf(m)]++
	}
	worth := func(m ec2types.Instance) int {
		if m.State.Name == ec2types.InstanceStateNameRunning {
			return 1
		}
		return 0
	}
	order := func(a, b ec2types.Instance) int {
		age := sdk.ToTime(a.LaunchTime).Compare(sdk.ToTime(b.LaunchTime))
		return cmp.Or(worth(a)-worth(b), inZone[zoneOf(b)]-inZone[zoneOf(a)], age, cmp.Compare(*a.InstanceId, *b.InstanceId))
	}
	for range min(len(left), int(present)) - int(size) {
		slices.SortFunc(left, order)
		ids = append(ids, *left[0].InstanceId)
		inZone[zoneOf(left[0])]--
		left = left[1:]
	}
	return ids
}

func isEnding(m ec2types.Instance) bool {
	return m.State.Name == ec2types.InstanceStateNameShuttingDown
}

// shrink drains and terminates the machines that a group is to lose, and returns the group as it is then.
// EKS would choose them by itself, and not wait for disruption budgets.
func (g NodeGroup) shrink(ctx context.Context, c *aws.Client, listed, current nodeGroupObject) (nodeGroupObject, error) {
	size := g.nextSize(current)
	if c.CloudOnly || size >= current.Out.size {
		return current, nil
	}
	machines, err := c.ManagedMachines(ctx)
	leaving := surplus(machines[string(current.ID)], current.Out.size, size)
	if err != nil || len(leaving) == 0 {
		return current, err
	}
	if err := drainMachines(ctx, c, listed, leaving); err != nil {
		return current, err
	}
	lowered := current.Spec
	lowered.MinSize = min(g.MinSize, lowered.MinSize)
	if err := lowered.updateSettings(ctx, c, current); err != nil {
		return current, err
	}
	for _, id := range leaving {
		if err := c.RemoveMachine(ctx, id); err != nil {
			return current, err
		}
	}
	if err := removeTags(ctx, c, current.Out.arn, drainingTag); err != nil {
		return current, err
	}
	return awaitIdle(ctx, c, readNodeGroup, current.ID)
}

// drainMachines tags the group first, so that its Nodes are not left cordoned if the change is given up.
func drainMachines(ctx context.Context, c *aws.Client, group nodeGroupObject, ids []string) error {
	kube, err := c.API(ctx)
	if err != nil {
		return err
	}
	if err := addTags(ctx, c, group.Out.arn, aws.AllTags{drainingTag: "true"}); err != nil {
		return err
	}
	nodes, err := nodesIn(ctx, kube, group.ID)
	if err != nil {
		return err
	}
	return drainNodes(ctx, c, kube, group, onMachines(nodes, ids))
}
