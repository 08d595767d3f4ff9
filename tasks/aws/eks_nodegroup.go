package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An EKSNodeGroup is a group whose machines EKS launches, drains and replaces. Its ID is its name in EKS.
type EKSNodeGroup struct {
	Role    engine.Value[string]              `plan:"role,replace"`
	Subnets []engine.Value[engine.ID[Subnet]] `plan:"subnets,replace,set"`
	// InstanceTypes are empty where the template has one.
	InstanceTypes engine.Value[[]string] `plan:"instanceTypes,replace"`
	Spot          bool                   `plan:"spot,replace,omitempty"`
	// AMIType is CustomImage where the template has one. Version and Release are then empty.
	AMIType         engine.Value[string]                    `plan:"amiType,replace"`
	Template        engine.Value[engine.ID[LaunchTemplate]] `plan:"launchTemplate,replace"`
	TemplateVersion engine.Value[string]                    `plan:"launchTemplateVersion,update"`
	Version         engine.Value[string]                    `plan:"version,update"`
	Release         engine.Value[string]                    `plan:"releaseVersion,update,default"`
	MinSize         int32                                   `plan:"minSize,update"`
	MaxSize         int32                                   `plan:"maxSize,update"`
	// Desired takes effect when it changes. It is kept in a tag, so that an autoscaler's choice is no drift.
	Desired  *int32            `plan:"desired,update"`
	Labels   map[string]string `plan:"labels,update"`
	Taints   []string          `plan:"taints,update,set"`
	Rollout  Rollout           `plan:"rollout,update"`
	Repair   bool              `plan:"repair,update,omitempty"`
	Tags     Tags              `plan:"tags,update,detail"`
	Progress `plan:",update"`
	// MaxPods says how many a node runs, and why.
	MaxPods engine.Value[string] `plan:"-"`
	// LastWorkers says that the spec keeps no other machines that could take its pods.
	LastWorkers bool `plan:"-"`

	// polling is set by a create, which lists the groups again and again, and needs no survey with them.
	polling bool
}

// CustomImage is the AMIType of a group whose template names its image.
const CustomImage = string(types.AMITypesCustom)

// A Rollout has one field set.
type Rollout struct {
	MaxUnavailable        int32 `plan:"maxUnavailable,omitempty"`
	MaxUnavailablePercent int32 `plan:"maxUnavailablePercent,omitempty"`
}

// Managed is what is known of an EKSNodeGroup.
type Managed struct {
	arn, token string
	size       int32
	survey     rollout.Survey
	// Issues are what EKS has found wrong with it.
	Issues []string
}

const (
	tokenTag         = "planner/token"
	maxNodeGroupName = 63
)

type nodeGroupObject = engine.Object[EKSNodeGroup, Managed]

// Kind implements engine.Kind.
func (EKSNodeGroup) Kind() string { return "eks.NodeGroup" }

// List has a destroy delete the groups ahead of the add-ons that clean up after their nodes.
func (g EKSNodeGroup) List(ctx context.Context, c *Client) ([]nodeGroupObject, error) {
	objects, err := listInCluster(ctx, c, func() ([]string, error) {
		in := &eks.ListNodegroupsInput{ClusterName: &c.Cluster}
		return awsapi.Pages(ctx, c.eks().ListNodegroups, in, &in.NextToken, func(page *eks.ListNodegroupsOutput) ([]string, *string) { return page.Nodegroups, page.NextToken })
	}, func(name string) (nodeGroupObject, allTags, error) { return c.readNodeGroup(ctx, name) })
	if err == nil && len(objects) > 0 && !g.polling {
		survey := c.survey(ctx)
		for i := range objects {
			objects[i].Out.survey = survey
		}
	}
	return before(ctx, c, objects, err, EKSAddon{})
}

var taintEffects = map[corev1.TaintEffect]types.TaintEffect{
	corev1.TaintEffectNoSchedule: types.TaintEffectNoSchedule, corev1.TaintEffectNoExecute: types.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule: types.TaintEffectPreferNoSchedule,
}

func eksTaints(texts []string) (taints []types.Taint) {
	for _, text := range texts {
		taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
		taints = append(taints, types.Taint{Key: &taint.Key, Value: optional(taint.Value), Effect: taintEffects[taint.Effect]})
	}
	return taints
}

func (c *Client) readNodeGroup(ctx context.Context, name string) (nodeGroupObject, allTags, error) {
	answer, err := c.eks().DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &c.Cluster, NodegroupName: &name})
	if err != nil {
		return nodeGroupObject{}, nil, err
	}
	found := answer.Nodegroup
	tags, template, size, pace := allTags(found.Tags), orZero(found.LaunchTemplate), orZero(found.ScalingConfig), orZero(found.UpdateConfig)
	g := EKSNodeGroup{
		Role: engine.Known(sdk.ToString(found.NodeRole)), Subnets: knownAll[Subnet](found.Subnets), InstanceTypes: engine.Known(found.InstanceTypes),
		Spot: found.CapacityType == types.CapacityTypesSpot, AMIType: engine.Known(string(found.AmiType)),
		Template: known[LaunchTemplate](template.Id), TemplateVersion: engine.Known(sdk.ToString(template.Version)),
		MinSize: sdk.ToInt32(size.MinSize), MaxSize: sdk.ToInt32(size.MaxSize), Desired: tags.desired(), Labels: found.Labels,
		Rollout: Rollout{sdk.ToInt32(pace.MaxUnavailable), sdk.ToInt32(pace.MaxUnavailablePercentage)},
		Repair:  sdk.ToBool(orZero(found.NodeRepairConfig).Enabled), Tags: tags.wanted(), Progress: progressOf(found.Status),
	}
	if found.AmiType != types.AMITypesCustom {
		g.Version, g.Release = engine.Known(sdk.ToString(found.Version)), engine.Known(sdk.ToString(found.ReleaseVersion))
	}
	for _, taint := range found.Taints {
		for effect, name := range taintEffects {
			if name == taint.Effect {
				g.Taints = append(g.Taints, (&corev1.Taint{Key: sdk.ToString(taint.Key), Value: sdk.ToString(taint.Value), Effect: effect}).ToString())
			}
		}
	}
	out := Managed{arn: sdk.ToString(found.NodegroupArn), token: tags[tokenTag], size: sdk.ToInt32(size.DesiredSize)}
	for _, issue := range orZero(found.Health).Issues {
		out.Issues = append(out.Issues, fmt.Sprintf("%s: %s", issue.Code, sdk.ToString(issue.Message)))
	}
	return nodeGroupObject{ID: engine.ID[EKSNodeGroup](name), Name: tags[awsapi.NameTag], Spec: g, Out: out, Uses: []engine.Reference{roleIn(found.NodeRole), engine.ID[EKSAccessEntry](sdk.ToString(found.NodeRole))}}, tags, nil
}

func (c *Client) rereadNodeGroup(id engine.ID[EKSNodeGroup]) func(context.Context) (nodeGroupObject, Progress, []string, error) {
	return func(ctx context.Context) (nodeGroupObject, Progress, []string, error) {
		object, _, err := c.readNodeGroup(ctx, string(id))
		return object, object.Spec.Progress, object.Out.Issues, err
	}
}

func (g EKSNodeGroup) template() *types.LaunchTemplateSpecification {
	return &types.LaunchTemplateSpecification{Id: text(g.Template), Version: text(g.TemplateVersion)}
}

func (g EKSNodeGroup) rollout() *types.NodegroupUpdateConfig {
	return &types.NodegroupUpdateConfig{MaxUnavailable: optional(g.Rollout.MaxUnavailable), MaxUnavailablePercentage: optional(g.Rollout.MaxUnavailablePercent)}
}

// Create gives a group its task's name, or a longer one while another has that. A replacement starts as large as the group that it replaces.
func (g EKSNodeGroup) Create(ctx context.Context, c *Client, request engine.Request) (nodeGroupObject, error) {
	g.polling = true
	all, err := g.List(ctx, c)
	if err != nil {
		return nodeGroupObject{}, err
	}
	size := *cmp.Or(g.Desired, &g.MinSize)
	for _, other := range all {
		switch {
		case other.Out.token == request.Token && other.Spec.Failure != "":
			return other, engine.ErrTokenSpent
		case other.Out.token == request.Token:
			return other, nil
		case other.Name == request.Name:
			size = nextSize(other.Out.size, other.Spec.Desired, g.Desired, g.MinSize, g.MaxSize)
		}
	}
	name, tags := request.Name, c.tagsFor(request.Name, g.Tags)
	if _, _, err := c.readNodeGroup(ctx, name); err == nil {
		name = name[:min(len(name), maxNodeGroupName-9)] + "-" + request.Token[:8]
	} else if !awsapi.IsMissing(err) {
		return nodeGroupObject{}, err
	}
	maps.Copy(tags, desiredTags(g.Desired))
	tags[tokenTag] = request.Token
	in := &eks.CreateNodegroupInput{
		ClusterName: &c.Cluster, NodegroupName: &name, NodeRole: text(g.Role), Subnets: texts(g.Subnets), InstanceTypes: g.InstanceTypes.Get(), LaunchTemplate: g.template(),
		Version: text(g.Version), ReleaseVersion: text(g.Release), CapacityType: types.CapacityTypesOnDemand, Labels: g.Labels, Taints: eksTaints(g.Taints),
		ScalingConfig: &types.NodegroupScalingConfig{MinSize: &g.MinSize, MaxSize: &g.MaxSize, DesiredSize: &size}, UpdateConfig: g.rollout(), Tags: tags,
	}
	if g.AMIType.Get() != CustomImage {
		in.AmiType = types.AMITypes(g.AMIType.Get())
	}
	if g.Spot {
		in.CapacityType = types.CapacityTypesSpot
	}
	if g.Repair {
		in.NodeRepairConfig = &types.NodeRepairConfig{Enabled: &g.Repair}
	}
	_, err = c.eks().CreateNodegroup(ctx, in)
	return createdByName(ctx, c, g, request.Name, name, err, "ResourceInUseException")
}

// Delete has EKS drain the nodes.
func (g EKSNodeGroup) Delete(ctx context.Context, c *Client, object nodeGroupObject) error {
	return removeEKS(ctx, g.Progress, func(ctx context.Context) error {
		_, err := c.eks().DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &c.Cluster, NodegroupName: new(string(object.ID))})
		return err
	}, c.rereadNodeGroup(object.ID))
}
