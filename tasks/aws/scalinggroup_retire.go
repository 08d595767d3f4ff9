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

// size returns the one that the group goes to, without spares.
func (g AutoScalingGroup) size(current groupObject) int32 {
	return NextSize(current.Out.size, current.Spec.Desired, g.Desired, min(g.MinSize, g.MaxSize), g.MaxSize)
}

// surplus returns the machines above a size: those that are not in service first, then the outdated ones, then those of the fullest zone.
// Of a rollout that is held back the spares go, since they may be why it stopped.
func (g AutoScalingGroup) surplus(current groupObject, size int32) (ids []string) {
	left, inZone := slices.Clone(current.Out.instances), map[string]int{}
	for _, m := range left {
		inZone[m.zone]++
	}
	rank := func(m member) string { return fmt.Sprint(m.Running, g.isCurrent(m) && m.Stale == "") }
	order := func(a, b member) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), inZone[b.zone]-inZone[a.zone], cmp.Compare(a.Name, b.Name))
	}
	if _, held := g.outdated(current.Out); current.Spec.Surging && len(held) > 0 {
		order = func(a, b member) int {
			return cmp.Or(cmp.Compare(rank(b), rank(a)), b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
		}
	}
	for range min(len(left), int(current.Out.desired)) - int(size) {
		next := slices.MinFunc(left, order)
		ids, left = append(ids, next.Name), slices.DeleteFunc(left, func(m member) bool { return m.Name == next.Name })
		inZone[next.zone]--
	}
	return ids
}

// shrink drains and terminates the surplus, which EC2 would otherwise choose and terminate by itself.
func (g AutoScalingGroup) shrink(ctx context.Context, c *Client, current groupObject, size int32) error {
	surplus := g.surplus(current, size)
	if len(surplus) == 0 {
		return c.endDrain(ctx, current, nil)
	}
	var err error
	if current.Spec.Draining, err = c.drain(ctx, current, surplus, g.DrainTimeout); err != nil {
		return err
	}
	_, err = c.scaling().UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new(string(current.ID)), MinSize: new(min(g.MinSize, current.Spec.MinSize))})
	for _, id := range surplus {
		if err == nil {
			err = c.terminate(ctx, id, true)
		}
	}
	if err != nil {
		return err
	}
	return c.endDrain(ctx, current, surplus)
}

func (c *Client) terminate(ctx context.Context, instance string, shrink bool) error {
	_, err := c.scaling().TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &instance, ShouldDecrementDesiredCapacity: &shrink})
	return awsapi.UnlessMissing(err)
}

// drain marks the group first, so that its Nodes are not left cordoned if the change is given up. It reports whether the group has the mark.
func (c *Client) drain(ctx context.Context, group groupObject, nodes []string, timeout rollout.DrainTimeout) (marked bool, _ error) {
	if c.CloudOnly || c.Destroying || group.Spec.Role == nodeconfig.Bastion || len(nodes) == 0 {
		return group.Spec.Draining, nil
	} else if initialised, err := c.initialised(ctx); !initialised {
		return group.Spec.Draining, err
	}
	api, err := c.api(ctx)
	if err == nil {
		err = c.tagGroup(ctx, group.ID, AllTags{drainingTag: "true"})
	}
	if err == nil && group.Spec.Draining { // an earlier run may have chosen others
		err = c.uncordon(ctx, awsapi.Without(group.Out.ids(), nodes))
	}
	if err == nil {
		nodes, err = nodesOf(ctx, api, nodes)
	}
	if err != nil {
		return true, err
	}
	drainer := rollout.Drainer{API: api, Limit: timeout.Limit(), Force: c.Run.ForceDrain, Survey: group.Out.survey}
	return true, drainer.Drain(ctx, nodes)
}

// endDrain removes the mark. If nothing was terminated, it is an earlier run's, whose Nodes are wanted after all.
func (c *Client) endDrain(ctx context.Context, group groupObject, terminated []string) (err error) {
	if !group.Spec.Draining {
		return nil
	} else if len(terminated) == 0 {
		err = c.uncordon(ctx, group.Out.ids())
	}
	if err == nil {
		err = c.untagGroup(ctx, group.ID, AllTags{drainingTag: "true"})
	}
	return err
}

func (c *Client) uncordon(ctx context.Context, nodes []string) error {
	if c.CloudOnly {
		return nil
	}
	api, err := c.api(ctx)
	if err == nil {
		nodes, err = nodesOf(ctx, api, nodes)
	}
	for _, node := range nodes {
		if err == nil {
			err = api.Cordon(ctx, node, false)
		}
	}
	return err
}

// Delete drains the group's machines, unless the whole cluster is going.
func (g AutoScalingGroup) Delete(ctx context.Context, c *Client, object groupObject) error {
	if g.Version.Get() == beingDeleted {
		return awaitGone(ctx, c, object)
	} else if g.Role != nodeconfig.ControlPlane || c.Destroying {
		return g.remove(ctx, c, object)
	} else if serving, err := c.initialised(ctx); err != nil {
		return err
	} else if !serving {
		return g.remove(ctx, c, object)
	}
	return c.Run.WithoutMember(ctx, c.Etcd(), object.Name, func() error { return g.remove(ctx, c, object) })
}

func (g AutoScalingGroup) remove(ctx context.Context, c *Client, object groupObject) error {
	name := new(string(object.ID))
	if !c.Destroying && !c.CloudOnly {
		// Or an autoscaler would add machines here for the pods that are evicted.
		if _, err := c.scaling().SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: name, ScalingProcesses: []string{"Launch"}}); err != nil {
			return awsapi.UnlessMissing(err)
		} else if _, err := c.drain(ctx, object, object.Out.ids(), g.DrainTimeout); err != nil {
			return err
		} else if err := g.unseat(ctx, c, object); err != nil {
			return err
		}
	}
	if _, err := c.scaling().DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: name, ForceDelete: new(true)}); err != nil {
		return awsapi.UnlessMissing(err)
	}
	return awaitGone(ctx, c, object)
}

// unseat dooms a control plane first: if the spec is then reverted, only a new machine can enter etcd again.
func (g AutoScalingGroup) unseat(ctx context.Context, c *Client, object groupObject) error {
	if g.Role != nodeconfig.ControlPlane {
		return nil
	} else if err := c.MarkForReplacement(ctx, object.Out.ids()); err != nil {
		return err
	}
	detached := g
	detached.TargetGroups = nil
	if err := detached.setAttachments(ctx, c, new(string(object.ID)), g); err != nil {
		return err
	}
	return c.unseat(ctx, object.Name)
}

func awaitGone(ctx context.Context, c *Client, object groupObject) error {
	return engine.Wait(ctx, "its machines to be terminated", goneLimit, func(ctx context.Context) error {
		left, err := c.scalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{string(object.ID)}})
		if len(left) > 0 {
			return engine.Transient(fmt.Errorf("%d are left", len(left[0].Instances)))
		}
		return err
	})
}
