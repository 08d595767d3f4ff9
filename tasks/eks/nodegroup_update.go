package eks

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/Masterminds/semver/v3"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// Update changes the group's settings first, so that its nodes are replaced by them.
func (g NodeGroup) Update(ctx context.Context, c *aws.Client, listed nodeGroupObject) (nodeGroupObject, error) {
	current, err := settled(ctx, rereadNodeGroup(c, listed.ID))
	if err != nil {
		return current, err
	}
	name, had := new(string(current.ID)), current.Spec
	subject := eks.DescribeUpdateInput{NodegroupName: name}
	if in, differs := g.configChange(current); differs {
		err = updateEKS(ctx, c, subject, func(ctx context.Context) (*types.Update, error) {
			in.ClusterName, in.NodegroupName = &c.Cluster, name
			started, err := service(c).UpdateNodegroupConfig(ctx, &in)
			return awsapi.OrZero(started).Update, err
		})
	}
	if err == nil && !aws.SameDesired(had.Desired, g.Desired) {
		err = tagEKS(ctx, c, current.Out.arn, aws.DesiredTags(g.Desired))
	}
	if err == nil && g.replacesNodes(had) {
		err = updateEKS(ctx, c, subject, func(ctx context.Context) (*types.Update, error) {
			in := &eks.UpdateNodegroupVersionInput{ClusterName: &c.Cluster, NodegroupName: name, LaunchTemplate: g.template(), Version: awsapi.Text(g.Version), ReleaseVersion: awsapi.Text(g.Release)}
			if in.ReleaseVersion == nil && g.Version.Get() == had.Version.Get() { // or EKS would also move to its newest image
				in.ReleaseVersion = awsapi.Text(had.Release)
			}
			started, err := service(c).UpdateNodegroupVersion(ctx, in)
			return awsapi.OrZero(started).Update, err
		})
	}
	if err == nil {
		err = retagEKS(ctx, c, current.Out.arn, current.Name, had.Tags, g.Tags)
	}
	if err != nil {
		return current, err
	}
	return settled(ctx, rereadNodeGroup(c, listed.ID))
}

func (g NodeGroup) replacesNodes(had NodeGroup) bool {
	differs := func(wanted, had engine.Value[string]) bool {
		return !wanted.IsKnown() || (wanted.Get() != "" && wanted.Get() != had.Get())
	}
	return differs(g.TemplateVersion, had.TemplateVersion) || differs(g.Version, had.Version) || differs(g.Release, had.Release)
}

func (g NodeGroup) configChange(current nodeGroupObject) (in eks.UpdateNodegroupConfigInput, differs bool) {
	had := current.Spec
	if size := aws.NextSize(current.Out.size, had.Desired, g.Desired, g.MinSize, g.MaxSize); size != current.Out.size || g.MinSize != had.MinSize || g.MaxSize != had.MaxSize {
		if in.ScalingConfig = (&types.NodegroupScalingConfig{MinSize: &g.MinSize, MaxSize: &g.MaxSize}); size != current.Out.size {
			in.ScalingConfig.DesiredSize = &size
		}
	}
	if !maps.Equal(g.Labels, had.Labels) {
		in.Labels = &types.UpdateLabelsPayload{AddOrUpdateLabels: g.Labels, RemoveLabels: awsapi.Without(slices.Sorted(maps.Keys(had.Labels)), slices.Collect(maps.Keys(g.Labels)))}
	}
	if !awsapi.SameSet(g.Taints, had.Taints) {
		wanted := eksTaints(g.Taints)
		in.Taints = &types.UpdateTaintsPayload{AddOrUpdateTaints: eksTaints(awsapi.Without(g.Taints, had.Taints)), RemoveTaints: slices.DeleteFunc(eksTaints(had.Taints), func(old types.Taint) bool {
			return slices.ContainsFunc(wanted, func(taint types.Taint) bool { return *taint.Key == *old.Key && taint.Effect == old.Effect })
		})}
	}
	if g.Rollout != had.Rollout {
		in.UpdateConfig = g.rollout()
	}
	if g.Repair != had.Repair {
		in.NodeRepairConfig = &types.NodeRepairConfig{Enabled: &g.Repair}
	}
	return in, in != eks.UpdateNodegroupConfigInput{}
}

// Review says what becomes of the nodes.
func (g NodeGroup) Review(p engine.Proposal[NodeGroup, NodeGroupStatus]) (verdict engine.Verdict) {
	had, size := p.Current.Spec, p.Current.Out.size
	note := func(format string, args ...any) { verdict.Notes = append(verdict.Notes, fmt.Sprintf(format, args...)) }
	newNodes := p.Action != engine.Delete
	switch {
	case p.Action == engine.Delete:
		note("EKS drains and terminates its nodes (%d)", size)
	case p.Action == engine.Replace && had.Failure != "":
		verdict.DeleteFirst, verdict.Notes = true, slices.Clone(p.Current.Out.Issues)
	case p.Action == engine.Replace:
		note("EKS cannot change this in place, so a new group comes first")
	case p.Action == engine.Update && g.Release.IsKnown() && isEarlierRelease(g.Release.Get(), had.Release.Get()):
		verdict.Refusal = "EKS cannot take a group back to an earlier release: revert it, or rename the group to get a new one"
	case p.Action == engine.Update:
		if next := aws.NextSize(size, had.Desired, g.Desired, g.MinSize, g.MaxSize); next < size {
			note("goes from %d nodes to %d; when it scales in, EKS does not wait for disruption budgets", size, next)
		}
		if newNodes = g.replacesNodes(had); newNodes {
			note("EKS drains and replaces every node")
		} else if had.State != "" {
			note("waits for EKS to finish")
		}
	}
	if newNodes && g.MaxPods.IsKnown() && g.MaxPods.Get() != "" {
		verdict.Notes = append(verdict.Notes, g.MaxPods.Get())
	}
	if !p.Destroy {
		g.reviewLosses(p, &verdict)
	}
	return verdict
}

// nodeGroupLabel is on each Node of a managed group, with the group's name in EKS.
const nodeGroupLabel = "eks.amazonaws.com/nodegroup"

// reviewLosses counts every node of a group that shrinks, since EKS chooses which go.
func (g NodeGroup) reviewLosses(p engine.Proposal[NodeGroup, NodeGroupStatus], verdict *engine.Verdict) {
	had, size, survey := p.Current.Spec, p.Current.Out.size, p.Current.Out.survey
	next := aws.NextSize(size, had.Desired, g.Desired, g.MinSize, g.MaxSize)
	switch {
	case p.Action == engine.Delete && !p.Superseded:
		verdict.Losses = append(verdict.Losses, loss.RemovedGroup(p.Name))
	case p.Action != engine.Delete && g.LastWorkers && size > 0 && next == 0:
		verdict.Losses = append(verdict.Losses, loss.LastWorkers(p.Name))
	}
	// Any other replacement is followed by a delete, which is reviewed too.
	goesWhole := p.Action == engine.Delete || verdict.DeleteFirst
	losesNodes := p.Action == engine.Update && (next < size || g.replacesNodes(had))
	if size == 0 || (!goesWhole && !losesNodes) {
		return
	}
	var nodes []string
	for _, node := range survey.Nodes {
		if node.Labels[nodeGroupLabel] == string(p.Current.ID) {
			nodes = append(nodes, node.Name)
		}
	}
	// EKS goes ahead without planner, so what cannot be read now cannot be checked later. A group that is named already has consent.
	if survey.Failure != nil && len(verdict.Losses) == 0 {
		verdict.Losses = append(verdict.Losses, loss.UnseenGroup(p.Name))
		verdict.Notes = append(verdict.Notes, "the API server could not be asked what the nodes hold: "+survey.Failure.Error())
	}
	survey.Review(verdict, nodes)
}

// releasePattern has the date that follows the version, which Bottlerocket's releases lack.
var releasePattern = regexp.MustCompile(`^([1-9]\d{0,3}(?:\.(?:0|[1-9]\d{0,3})){2})(?:-(20\d{6})$)?`)

func isEarlierRelease(release, than string) bool {
	a, b := releasePattern.FindStringSubmatch(release), releasePattern.FindStringSubmatch(than)
	if a == nil || b == nil {
		return false
	}
	order := semver.MustParse(a[1]).Compare(semver.MustParse(b[1]))
	return order < 0 || (order == 0 && a[2] != "" && a[2] < b[2])
}
