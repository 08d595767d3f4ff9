package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
)

// A foundGroup is a scaling group as the run found it.
type foundGroup = engine.Object[aws.AutoScalingGroup, aws.Members]

// FindScalingGroups looks up the machines that are running, and warns of those that this run leaves outdated.
func (b *Base) FindScalingGroups() {
	b.scaling = engine.Lookup(b.Cloud, "scaling groups", func(ctx context.Context, c *aws.Client) ([]foundGroup, error) {
		groups, err := aws.ScalingGroups(ctx, c)
		if err != nil {
			return nil, err
		}
		return groups, b.checkReplaceFlag(ctx, c, groups)
	})
	b.Rollouts = b.AddRollouts(nodes.Pick(b.scaling, controlPlaneMachines), b.CloudOnly)
	b.WarnOfHeld(nodes.Pick(b.scaling, heldMachines))
	for _, group := range b.Groups {
		if IsKarpenter(group) {
			b.checkVersionSkew(group)
		}
		if b.Cluster.RunOptions.Holds(group.Name) && group.ReplacesItself() {
			b.Warn(engine.Known([]string{group.Name + " cannot be held back: its manager, and not planner, replaces its machines"}))
		}
	}
}

func controlPlaneMachines(groups []foundGroup) (machines []rollout.Machine) {
	for _, group := range groups {
		if group.Spec.Role == nodeconfig.ControlPlane {
			machines = append(machines, group.Out.Machines()...)
		}
	}
	return machines
}

func heldMachines(groups []foundGroup) (held []string) {
	for _, group := range groups {
		held = append(held, group.Out.Held...)
	}
	slices.Sort(held)
	return held
}

// checkVersionSkew fails the plan if a Karpenter group would be newer than a control plane that the run holds back.
// Any other group has a task that refuses this.
func (b *Base) checkVersionSkew(group models.NodeGroup) {
	b.Warn(engine.Map(engine.Whole(b.Rollouts.GroupSettings(group)), func(settings rollout.GroupSettings) ([]string, error) {
		if why := settings.CheckCeiling(); why != "" {
			return nil, errors.New(group.Name + ": " + why)
		}
		return nil, nil
	}))
}

// checkReplaceFlag refuses to replace an instance that is in none of the cluster's scaling groups or managed groups.
func (b *Base) checkReplaceFlag(ctx context.Context, c *aws.Client, groups []foundGroup) error {
	named := slices.Clone(b.Cluster.RunOptions.Replace)
	if len(named) == 0 {
		return nil
	}
	managed, err := c.ManagedMachines(ctx)
	if err != nil {
		return err
	}
	for _, machines := range managed {
		for _, machine := range machines {
			named = awsapi.Without(named, []string{*machine.InstanceId})
		}
	}
	for _, name := range named {
		hasIt := func(g foundGroup) bool {
			return slices.ContainsFunc(g.Out.Machines(), func(m rollout.Machine) bool { return m.Name == name })
		}
		if awsapi.IsInstanceID(name) && !slices.ContainsFunc(groups, hasIt) {
			return fmt.Errorf("--replace: none of the cluster's scaling groups has %s; `planner status` lists the machines", name)
		}
	}
	return nil
}

// machinesToReplace returns those of a scaling group's machines that --replace names, by their group or by their ID.
func (b *Base) machinesToReplace(task string, group models.NodeGroup) engine.Value[[]string] {
	named := b.Cluster.RunOptions.Replace
	if len(named) == 0 {
		return engine.Value[[]string]{}
	}
	isWholeGroup := slices.Contains(named, group.Name)
	return nodes.Pick(b.scaling, func(groups []foundGroup) (ids []string) {
		for _, found := range groups {
			if found.Name != task {
				continue
			}
			for _, m := range found.Out.Machines() {
				if isWholeGroup || slices.Contains(named, m.Name) {
					ids = append(ids, m.Name)
				}
			}
		}
		return ids
	})
}

func (b *Base) hasMachines(group models.NodeGroup) engine.Value[bool] {
	name := group.Name
	return nodes.Pick(b.scaling, func(groups []foundGroup) bool {
		return slices.ContainsFunc(groups, func(g foundGroup) bool { return g.Name == name && len(g.Out.Machines()) > 0 })
	})
}
