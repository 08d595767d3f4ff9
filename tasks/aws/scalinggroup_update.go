package aws

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// Update leaves the desired capacity alone, unless the spec's has changed or the new bounds move it.
func (g AutoScalingGroup) Update(ctx context.Context, c *Client, current groupObject) (groupObject, error) {
	if current.Spec.Version.Get() == beingDeleted {
		return g.remake(ctx, c, current)
	}
	size := g.size(current)
	if going, _ := g.outdated(current.Out); current.Spec.Surging || len(awsapi.Without(going, g.surplus(current, size))) > 0 {
		return g.roll(ctx, c, current)
	} else if err := g.shrink(ctx, c, current, size); err != nil {
		return current, err
	}
	var desired *int32
	if !SameDesired(current.Spec.Desired, g.Desired) {
		desired = g.Desired
	}
	err := g.configure(ctx, c, current, desired, g.MaxSize)
	current.Spec = g
	return current, err
}

// configure writes all the group's settings. With no desired capacity it keeps its own.
func (g AutoScalingGroup) configure(ctx context.Context, c *Client, current groupObject, desired *int32, maxSize int32) error {
	name, had := new(string(current.ID)), current.Spec
	template, mix := g.launch()
	_, err := c.scaling().UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: name, MinSize: &g.MinSize, MaxSize: &maxSize, DesiredCapacity: desired, LaunchTemplate: template, MixedInstancesPolicy: mix,
		VPCZoneIdentifier: new(strings.Join(awsapi.Texts(g.Subnets), ",")), MaxInstanceLifetime: &g.LifetimeSeconds,
		CapacityRebalance: &g.CapacityRebalance, NewInstancesProtectedFromScaleIn: &g.ScaleInProtection,
	})
	if err == nil {
		err = g.setAttachments(ctx, c, name, had)
	}
	if tags := DesiredTags(g.Desired); err == nil && (!SameDesired(had.Desired, g.Desired) || had.Fingerprint.Get() != g.Fingerprint.Get()) {
		tags[bootTag] = g.Fingerprint.Get()
		err = c.tagGroup(ctx, current.ID, tags)
	}
	if err == nil {
		err = g.recordDrainTimeout(ctx, c, current)
	}
	if err != nil {
		return err
	}
	return c.Retag(current.Name, had.Tags, g.Tags, func(keys []string) error {
		stale := AllTags{}
		for _, key := range keys {
			stale[key] = had.Tags[key]
		}
		return c.untagGroup(ctx, current.ID, stale)
	}, func(tags AllTags) error { return c.tagGroup(ctx, current.ID, tags) })
}

func (g AutoScalingGroup) recordDrainTimeout(ctx context.Context, c *Client, current groupObject) error {
	switch g.DrainTimeout {
	case current.Spec.DrainTimeout:
		return nil
	case "":
		return c.untagGroup(ctx, current.ID, AllTags{drainTimeoutTag: string(current.Spec.DrainTimeout)})
	}
	return c.tagGroup(ctx, current.ID, AllTags{drainTimeoutTag: string(g.DrainTimeout)})
}

func (c *Client) tagGroup(ctx context.Context, id engine.ID[AutoScalingGroup], tags AllTags) error {
	_, err := c.scaling().CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: tags.forGroup(new(string(id)))})
	return err
}

func (c *Client) untagGroup(ctx context.Context, id engine.ID[AutoScalingGroup], tags AllTags) error {
	_, err := c.scaling().DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: tags.forGroup(new(string(id)))})
	return err
}

// remake is for a group that a killed run had begun to delete, which cannot be undone.
func (g AutoScalingGroup) remake(ctx context.Context, c *Client, current groupObject) (groupObject, error) {
	if err := awaitGone(ctx, c, current); err != nil {
		return current, err
	}
	made, err := g.Create(ctx, c, engine.Request{Name: current.Name})
	if err != nil {
		return current, err
	}
	return g.Update(ctx, c, made)
}

func (g AutoScalingGroup) setAttachments(ctx context.Context, c *Client, name *string, had AutoScalingGroup) error {
	return errors.Join(
		converge(had.SuspendedProcesses, g.SuspendedProcesses, func(processes []string) error {
			_, err := c.scaling().SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: name, ScalingProcesses: processes})
			return err
		}, func(processes []string) error {
			_, err := c.scaling().ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: name, ScalingProcesses: processes})
			return err
		}),
		converge(awsapi.Texts(had.TargetGroups), awsapi.Texts(g.TargetGroups), func(arns []string) error {
			_, err := c.scaling().AttachLoadBalancerTargetGroups(ctx, &autoscaling.AttachLoadBalancerTargetGroupsInput{AutoScalingGroupName: name, TargetGroupARNs: arns})
			return err
		}, detachEach(func(arn string) error {
			_, err := c.scaling().DetachLoadBalancerTargetGroups(ctx, &autoscaling.DetachLoadBalancerTargetGroupsInput{AutoScalingGroupName: name, TargetGroupARNs: []string{arn}})
			return err
		})),
		converge(had.LoadBalancers, g.LoadBalancers, func(names []string) error {
			_, err := c.scaling().AttachLoadBalancers(ctx, &autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: name, LoadBalancerNames: names})
			return err
		}, detachEach(func(balancer string) error {
			_, err := c.scaling().DetachLoadBalancers(ctx, &autoscaling.DetachLoadBalancersInput{AutoScalingGroupName: name, LoadBalancerNames: []string{balancer}})
			return err
		})),
	)
}

// detachEach goes one at a time, since AWS refuses a whole request if an earlier try has detached a part.
func detachEach(detach func(string) error) func([]string) error {
	return func(all []string) error {
		for _, one := range all {
			if err := detach(one); err != nil && !strings.Contains(err.Error(), "not part of the group") {
				return err
			}
		}
		return nil
	}
}

// converge adds and then removes, ten at a time, which is all that AWS takes. It never passes none, which would mean all.
func converge(had, wanted []string, add, remove func([]string) error) (err error) {
	for some := range slices.Chunk(awsapi.Without(wanted, had), 10) {
		err = errors.Join(err, add(some))
	}
	for some := range slices.Chunk(awsapi.Without(had, wanted), 10) {
		if err == nil {
			err = remove(some)
		}
	}
	return err
}
