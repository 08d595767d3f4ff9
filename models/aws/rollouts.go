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

type scalingGroup = engine.Object[aws.AutoScalingGroup, aws.Members]

// addRollouts finds the machines that are running, and warns of those that this run leaves as they are.
func (b *site) addRollouts() {
	b.scaling = engine.Lookup(b.cloud, "scaling groups", func(ctx context.Context, c *aws.Client) ([]scalingGroup, error) {
		groups, err := aws.ScalingGroups(ctx, c)
		if err == nil {
			err = b.checkOrdered(groups)
		}
		return groups, err
	})
	b.rollouts = b.AddRollouts(nodes.Pick(b.scaling, func(groups []scalingGroup) (controlPlanes []rollout.Machine) {
		for _, group := range groups {
			if group.Spec.Role == nodeconfig.ControlPlane {
				controlPlanes = append(controlPlanes, group.Out.Machines()...)
			}
		}
		return controlPlanes
	}), b.CloudOnly)
	b.WarnOfHeld(nodes.Pick(b.scaling, func(groups []scalingGroup) (held []string) {
		for _, group := range groups {
			held = append(held, group.Out.Held...)
		}
		return slices.Sorted(slices.Values(held))
	}))
	for _, group := range b.groups {
		if isKarpenter(group) { // it has no task of its own to refuse this
			b.Warn(engine.Map(engine.Whole(b.rollouts.GroupSettings(group)), func(terms rollout.GroupSettings) ([]string, error) {
				if why := terms.CheckCeiling(); why != "" {
					return nil, errors.New(group.Name + ": " + why)
				}
				return nil, nil
			}))
		}
		if b.Cluster.RunOptions.Holds(group.Name) && group.ReplacesItself() {
			b.Warn(engine.Known([]string{group.Name + " cannot be held back: its manager, and not planner, replaces its machines"}))
		}
	}
}

// checkOrdered refuses an instance that is in none of the cluster's scaling groups.
func (b *site) checkOrdered(groups []scalingGroup) error {
	for _, name := range b.Cluster.RunOptions.Replace {
		has := func(g scalingGroup) bool {
			return slices.ContainsFunc(g.Out.Machines(), func(m rollout.Machine) bool { return m.Name == name })
		}
		if awsapi.IsInstanceID(name) && !slices.ContainsFunc(groups, has) {
			return fmt.Errorf("--replace: none of the cluster's scaling groups has %s; `planner status` lists the machines", name)
		}
	}
	return nil
}

// ordered returns those of a scaling group's machines that the run is told to replace, by their group or their ID.
func (b *site) ordered(task string, group models.NodeGroup) engine.Value[[]string] {
	runOptions := b.Cluster.RunOptions
	if len(runOptions.Replace) == 0 {
		return engine.Value[[]string]{}
	}
	return nodes.Pick(b.scaling, func(groups []scalingGroup) (ids []string) {
		for _, found := range groups {
			for _, m := range found.Out.Machines() {
				if found.Name == task && slices.ContainsFunc([]string{group.Name, m.Name}, func(name string) bool { return slices.Contains(runOptions.Replace, name) }) {
					ids = append(ids, m.Name)
				}
			}
		}
		return ids
	})
}

func (b *site) isRunning(group models.NodeGroup) engine.Value[bool] {
	return nodes.Pick(b.scaling, func(groups []scalingGroup) bool {
		return slices.ContainsFunc(groups, func(g scalingGroup) bool { return g.Name == group.Name && len(g.Out.Machines()) > 0 })
	})
}
