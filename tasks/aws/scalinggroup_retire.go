package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

const goneLimit = 20 * time.Minute

// size returns the number of machines that the group goes to, without spares.
func (g AutoScalingGroup) size(current groupObject) int32 {
	return NextSize(current.Out.size, current.Spec.Desired, g.Desired, min(g.MinSize, g.MaxSize), g.MaxSize)
}

// surplus returns the machines above a size. Those that are not in service go first, then the outdated ones,
// then those of the fullest zone. If a rollout is held back, its spares go first, since they may be why it stopped.
// A control plane's machine that has the etcd volume goes last, since any other in its group only waits for that.
func (g AutoScalingGroup) surplus(current groupObject, size int32) (ids []string) {
	left := slices.Clone(current.Out.instances)
	inZone := map[string]int{}
	for _, m := range left {
		inZone[m.zone]++
	}
	order := func(a, b member) int {
		return cmp.Or(g.worth(a)-g.worth(b), inZone[b.zone]-inZone[a.zone], cmp.Compare(a.Name, b.Name))
	}
	_, held := g.outdated(current.Out)
	if current.Out.surging && len(held) > 0 {
		order = func(a, b member) int {
			return cmp.Or(g.worth(b)-g.worth(a), b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
		}
	}
	holderLast := func(a, b member) int {
		switch current.Out.holder {
		case a.Name:
			return 1
		case b.Name:
			return -1
		}
		return order(a, b)
	}
	for range min(len(left), int(current.Out.desired)) - int(size) {
		next := slices.MinFunc(left, holderLast)
		ids = append(ids, next.Name)
		left = slices.DeleteFunc(left, func(m member) bool { return m.Name == next.Name })
		inZone[next.zone]--
	}
	return ids
}

// worth ranks a machine: being in service counts for more than being up to date.
func (g AutoScalingGroup) worth(m member) int {
	worth := 0
	if m.Running {
		worth += 2
	}
	if g.isCurrent(m) && m.Stale == "" {
		worth++
	}
	return worth
}

// shrink drains and terminates the surplus, which EC2 would otherwise choose and terminate by itself.
func (g AutoScalingGroup) shrink(ctx context.Context, c *Client, current groupObject, size int32) error {
	surplus := g.surplus(current, size)
	if len(surplus) == 0 {
		return c.endDrain(ctx, current, nil)
	}
	if err := c.drain(ctx, &current, surplus, g.DrainTimeout); err != nil {
		return err
	}
	_, err := c.scaling().UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: new(string(current.ID)),
		MinSize:              new(min(g.MinSize, current.Spec.MinSize)),
	})
	if err != nil {
		return err
	}
	for _, id := range surplus {
		if err := c.terminate(ctx, id, true); err != nil {
			return err
		}
	}
	return c.endDrain(ctx, current, surplus)
}

func (c *Client) terminate(ctx context.Context, instance string, shrink bool) error {
	_, err := c.scaling().TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId:                     &instance,
		ShouldDecrementDesiredCapacity: &shrink,
	})
	if err != nil || c.OnEKS() {
		return awsapi.UnlessMissing(err)
	}
	// The tag comes second, so that it is never left on a machine that stays.
	return awsapi.UnlessMissing(c.tagEC2(ctx, instance, AllTags{awsapi.TerminatedTag: "true"}))
}

// drain tags the group first, so that its Nodes are not left cordoned if the change is given up. It notes the tag in group.
func (c *Client) drain(ctx context.Context, group *groupObject, instances []string, timeout rollout.DrainTimeout) error {
	if c.CloudOnly || c.Destroying || group.Spec.Role == nodeconfig.Bastion || len(instances) == 0 {
		return nil
	}
	initialised, err := c.initialised(ctx)
	if !initialised {
		return err
	}
	api, err := c.API(ctx)
	if err != nil {
		return err
	}
	if err := c.tagGroup(ctx, group.ID, AllTags{drainingTag: "true"}); err != nil {
		return err
	}
	if group.Out.draining { // An earlier run may have chosen other machines.
		if err := c.uncordon(ctx, *group, awsapi.Without(group.Out.ids(), instances)); err != nil {
			return err
		}
	}
	group.Out.draining = true
	nodes, err := nodesOf(ctx, api, instances)
	if err != nil {
		return err
	}
	drainer := rollout.Drainer{API: api, Limit: timeout.Limit(), Force: c.Run.ForceDrain, Survey: group.Out.survey}
	drainer.LeaveBalancers = c.leavingBalancers(c.attachedTo(*group), instances)
	return drainer.Drain(ctx, nodes)
}

// endDrain removes the tag. If nothing was terminated, the tag is an earlier run's, whose Nodes are wanted after all.
func (c *Client) endDrain(ctx context.Context, group groupObject, terminated []string) error {
	if !group.Out.draining {
		return nil
	}
	if len(terminated) == 0 {
		if err := c.uncordon(ctx, group, group.Out.ids()); err != nil {
			return err
		}
	}
	return c.untagGroup(ctx, group.ID, AllTags{drainingTag: "true"})
}

func (c *Client) uncordon(ctx context.Context, group groupObject, instances []string) error {
	if c.CloudOnly {
		return nil
	}
	api, err := c.API(ctx)
	if err != nil {
		return err
	}
	nodes, err := nodesOf(ctx, api, instances)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if err := api.Cordon(ctx, node, false); err != nil {
			return err
		}
	}
	return c.rejoinBalancers(ctx, c.attachedTo(group), instances)
}

// Delete drains the group's machines, unless the whole cluster is going.
func (g AutoScalingGroup) Delete(ctx context.Context, c *Client, object groupObject) error {
	if object.Out.deleting {
		return awaitGone(ctx, c, object)
	}
	if g.Role != nodeconfig.ControlPlane || c.Destroying {
		return g.remove(ctx, c, object)
	}
	serving, err := c.initialised(ctx)
	if err != nil {
		return err
	}
	if !serving {
		return g.remove(ctx, c, object)
	}
	return c.Run.WithoutMember(ctx, c.Etcd(), object.Name, func() error { return g.remove(ctx, c, object) })
}

func (g AutoScalingGroup) remove(ctx context.Context, c *Client, object groupObject) error {
	if !c.Destroying && !c.CloudOnly {
		// Launches stop first, or an autoscaler would add machines here for the pods that are evicted.
		suspend := &autoscaling.SuspendProcessesInput{AutoScalingGroupName: new(string(object.ID)), ScalingProcesses: []string{"Launch"}}
		if _, err := c.scaling().SuspendProcesses(ctx, suspend); err != nil {
			return awsapi.UnlessMissing(err)
		}
		if err := c.drain(ctx, &object, object.Out.ids(), g.DrainTimeout); err != nil {
			return err
		}
		if err := g.leaveControlPlane(ctx, c, object); err != nil {
			return err
		}
	}
	// The hook would hold each machine for its whole timeout.
	if err := c.setHandlerHook(ctx, object, 0); err != nil {
		return err
	}
	if err := c.deleteGroup(ctx, object.ID); err != nil {
		return awsapi.UnlessMissing(err)
	}
	return awaitGone(ctx, c, object)
}

// deleteGroup has EC2 begin to delete a group with its machines.
func (c *Client) deleteGroup(ctx context.Context, id engine.ID[AutoScalingGroup]) error {
	in := &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: new(string(id)), ForceDelete: new(true)}
	_, err := c.scaling().DeleteAutoScalingGroup(ctx, in)
	return err
}

// leaveControlPlane takes a control plane out of its load balancer and out of etcd.
// It marks the machine for replacement first: if the spec is then reverted, only a new machine can enter etcd again.
func (g AutoScalingGroup) leaveControlPlane(ctx context.Context, c *Client, object groupObject) error {
	if g.Role != nodeconfig.ControlPlane {
		return nil
	}
	if err := c.MarkForReplacement(ctx, object.Out.ids()); err != nil {
		return err
	}
	detached := g
	detached.TargetGroups = nil
	if err := detached.setAttachments(ctx, c, new(string(object.ID)), g); err != nil {
		return err
	}
	return c.leaveEtcd(ctx, object.Name)
}

func awaitGone(ctx context.Context, c *Client, object groupObject) error {
	return engine.Wait(ctx, "its machines to be terminated", goneLimit, func(ctx context.Context) error {
		left, err := c.describeGroup(ctx, string(object.ID))
		if len(left) > 0 {
			return engine.Transient(fmt.Errorf("%d are left", len(left[0].Instances)))
		}
		return err
	})
}
