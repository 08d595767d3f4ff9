package eks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	ekssdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// Update changes the group's settings before it replaces the nodes, so that the new settings govern the replacement.
func (g NodeGroup) Update(ctx context.Context, c *aws.Client, listed nodeGroupObject) (nodeGroupObject, error) {
	current, err := g.awaitEarlierUpdate(ctx, c, listed)
	if err != nil {
		return current, err
	}
	if current.HasUnfinished(drainingWork) {
		if err := abandonDrain(ctx, c, current); err != nil {
			return current, err
		}
	}
	current, err = g.shrink(ctx, c, listed, current)
	if err != nil {
		return current, err
	}
	had := current.Spec
	if err := g.updateSettings(ctx, c, current); err != nil {
		return current, err
	}
	if !aws.SameDesired(had.Desired, g.Desired) {
		if err := addTags(ctx, c, current.Out.arn, aws.DesiredTags(g.Desired)); err != nil {
			return current, err
		}
	}
	if err := g.retagScalingGroup(ctx, c, current); err != nil {
		return current, err
	}
	if err := g.roll(ctx, c, listed, current); err != nil {
		return current, err
	}
	if err := g.retagMachines(ctx, c, listed); err != nil {
		return current, err
	}
	if err := retag(ctx, c, current.Out.arn, current.Name, had.Tags, g.Tags); err != nil {
		return current, err
	}
	return awaitIdle(ctx, c, readNodeGroup, listed.ID)
}

// roll replaces the nodes that are outdated or named, in the group's turn if the spec limits the groups that roll at once.
func (g NodeGroup) roll(ctx context.Context, c *aws.Client, listed, current nodeGroupObject) error {
	replace := func(ctx context.Context) error {
		if g.replacesNodes(current.Spec) {
			if err := g.replaceNodes(ctx, c, current); err != nil {
				return err
			}
		}
		return replaceMachines(ctx, c, listed)
	}
	hasWork := g.replacesNodes(current.Spec) || len(listed.Out.leaving) > 0
	if g.MaxGroups == 0 || !hasWork {
		return replace(ctx)
	}
	return c.Run.InSharedTurn(ctx, g.MaxGroups, replace)
}

// awaitEarlierUpdate counts an update that a killed run left going among the groups that roll.
func (g NodeGroup) awaitEarlierUpdate(ctx context.Context, c *aws.Client, listed nodeGroupObject) (current nodeGroupObject, err error) {
	if g.MaxGroups == 0 || listed.Out.state == "" {
		return awaitIdle(ctx, c, readNodeGroup, listed.ID)
	}
	err = c.Run.InSharedTurn(ctx, g.MaxGroups, func(ctx context.Context) (err error) {
		current, err = awaitIdle(ctx, c, readNodeGroup, listed.ID)
		return err
	})
	return current, err
}

// retagMachines gives the machines their tags in place. It also follows a replacement, whose template may have earlier tags.
func (g NodeGroup) retagMachines(ctx context.Context, c *aws.Client, listed nodeGroupObject) error {
	if maps.Equal(listed.Spec.Tags, g.Tags) && !listed.HasUnfinished(machineTagsWork) && len(listed.Out.leaving) == 0 {
		return nil
	}
	return c.RetagMachines(ctx, listed.Name, machineTags(c, g.Tags))
}

func (g NodeGroup) updateSettings(ctx context.Context, c *aws.Client, current nodeGroupObject) error {
	in := g.settingsChange(current)
	if in == (ekssdk.UpdateNodegroupConfigInput{}) {
		return nil
	}
	in.ClusterName = &c.Cluster
	in.NodegroupName = new(string(current.ID))
	return runUpdate(ctx, c, ekssdk.DescribeUpdateInput{NodegroupName: in.NodegroupName}, func(ctx context.Context) (*types.Update, error) {
		started, err := api(c).UpdateNodegroupConfig(ctx, &in)
		return awsapi.OrZero(started).Update, err
	})
}

// settingsChange returns a request with only the settings that differ.
func (g NodeGroup) settingsChange(current nodeGroupObject) (in ekssdk.UpdateNodegroupConfigInput) {
	had := current.Spec
	size := g.nextSize(current)
	switch {
	case size != current.Out.size:
		in.ScalingConfig = &types.NodegroupScalingConfig{MinSize: &g.MinSize, MaxSize: &g.MaxSize, DesiredSize: &size}
	case g.MinSize != had.MinSize || g.MaxSize != had.MaxSize:
		in.ScalingConfig = &types.NodegroupScalingConfig{MinSize: &g.MinSize, MaxSize: &g.MaxSize}
	}
	if !maps.Equal(g.Labels, had.Labels) {
		in.Labels = &types.UpdateLabelsPayload{AddOrUpdateLabels: g.Labels, RemoveLabels: awsapi.KeysWithout(had.Labels, g.Labels)}
	}
	if !awsapi.SameSet(g.Taints, had.Taints) {
		in.Taints = taintsChange(had.Taints, g.Taints)
	}
	if g.Rollout != had.Rollout || current.HasUnfinished(strategyWork) {
		in.UpdateConfig = g.updateConfig()
		in.UpdateConfig.UpdateStrategy = types.NodegroupUpdateStrategiesDefault
	}
	if current.HasUnfinished(warmPoolWork) {
		in.WarmPoolConfig = &types.WarmPoolConfig{Enabled: new(false)}
	}
	if g.Repair != had.Repair || !g.RepairLimits.equal(had.RepairLimits) {
		in.NodeRepairConfig = g.repairConfig()
	}
	return in
}

// taintsChange does not remove a taint whose value alone changes, since EKS knows a taint by its key and effect.
func taintsChange(had, wanted []string) *types.UpdateTaintsPayload {
	stays := func(old types.Taint) bool {
		return slices.ContainsFunc(parseTaints(wanted), func(t types.Taint) bool { return *t.Key == *old.Key && t.Effect == old.Effect })
	}
	return &types.UpdateTaintsPayload{
		AddOrUpdateTaints: parseTaints(awsapi.Without(wanted, had)),
		RemoveTaints:      slices.DeleteFunc(parseTaints(had), stays),
	}
}

// replacesNodes reports whether an update from had replaces every node, or may do so once its values are known.
func (g NodeGroup) replacesNodes(had NodeGroup) bool {
	differs := func(wanted, had engine.Value[string]) bool {
		return !wanted.IsKnown() || (wanted.Get() != "" && wanted.Get() != had.Get())
	}
	return differs(g.TemplateVersion, had.TemplateVersion) || differs(g.Version, had.Version) || differs(g.Release, had.Release)
}

func (g NodeGroup) replaceNodes(ctx context.Context, c *aws.Client, current nodeGroupObject) error {
	name := new(string(current.ID))
	release := awsapi.Text(g.Release)
	// Given no release, EKS would also move to its newest image.
	if release == nil && g.Version.Get() == current.Spec.Version.Get() {
		release = awsapi.Text(current.Spec.Release)
	}
	err := runUpdate(ctx, c, ekssdk.DescribeUpdateInput{NodegroupName: name}, func(ctx context.Context) (*types.Update, error) {
		started, err := api(c).UpdateNodegroupVersion(ctx, &ekssdk.UpdateNodegroupVersionInput{
			ClusterName:    &c.Cluster,
			NodegroupName:  name,
			LaunchTemplate: g.template(),
			Version:        awsapi.Text(g.Version),
			ReleaseVersion: release,
			Force:          c.Run.ForceDrain,
		})
		return awsapi.OrZero(started).Update, err
	})
	if err != nil && strings.Contains(err.Error(), string(types.ErrorCodePodEvictionFailure)) {
		return fmt.Errorf("%w; apply again once those pods can go, or pass --force-drain", err)
	}
	return err
}
