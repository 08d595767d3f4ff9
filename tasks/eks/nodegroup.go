package eks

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
	"github.com/planner/planner/tasks/aws"
)

// An NodeGroup is a group whose machines EKS launches, drains and replaces. Its ID is its name in EKS.
type NodeGroup struct {
	Role    engine.Value[string]                  `plan:"role,replace"`
	Subnets []engine.Value[engine.ID[aws.Subnet]] `plan:"subnets,replace,set"`
	// InstanceTypes are empty where the template has one.
	InstanceTypes engine.Value[[]string] `plan:"instanceTypes,replace"`
	Spot          bool                   `plan:"spot,replace,omitempty"`
	// AMIType is CustomImage where the template has one. Version and Release are then empty.
	AMIType         engine.Value[string]                        `plan:"amiType,replace"`
	Template        engine.Value[engine.ID[aws.LaunchTemplate]] `plan:"launchTemplate,replace"`
	TemplateVersion engine.Value[string]                        `plan:"launchTemplateVersion,update"`
	Version         engine.Value[string]                        `plan:"version,update"`
	Release         engine.Value[string]                        `plan:"releaseVersion,update,default"`
	MinSize         int32                                       `plan:"minSize,update"`
	MaxSize         int32                                       `plan:"maxSize,update"`
	// Desired takes effect when it changes. It is kept in a tag, so that an autoscaler's choice is no drift.
	Desired  *int32            `plan:"desired,update"`
	Labels   map[string]string `plan:"labels,update"`
	Taints   []string          `plan:"taints,update,set"`
	Rollout  Rollout           `plan:"rollout,update"`
	Repair   bool              `plan:"repair,update,omitempty"`
	Tags     aws.Tags          `plan:"tags,update,detail"`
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

// NodeGroupStatus is what is known of an NodeGroup.
type NodeGroupStatus struct {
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

type nodeGroupObject = engine.Object[NodeGroup, NodeGroupStatus]

// Kind implements engine.Kind.
func (NodeGroup) Kind() string { return "eks.NodeGroup" }

// List has a destroy delete the groups ahead of the add-ons that clean up after their nodes.
func (g NodeGroup) List(ctx context.Context, c *aws.Client) ([]nodeGroupObject, error) {
	objects, err := listInCluster(ctx, c, func() ([]string, error) {
		in := &eks.ListNodegroupsInput{ClusterName: &c.Cluster}
		return awsapi.Pages(ctx, service(c).ListNodegroups, in, &in.NextToken, func(page *eks.ListNodegroupsOutput) ([]string, *string) { return page.Nodegroups, page.NextToken })
	}, func(name string) (nodeGroupObject, aws.AllTags, error) { return readNodeGroup(ctx, c, name) })
	if err == nil && len(objects) > 0 && !g.polling {
		survey := c.Survey(ctx)
		for i := range objects {
			objects[i].Out.survey = survey
		}
	}
	return objects, err
}

var taintEffects = map[corev1.TaintEffect]types.TaintEffect{
	corev1.TaintEffectNoSchedule: types.TaintEffectNoSchedule, corev1.TaintEffectNoExecute: types.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule: types.TaintEffectPreferNoSchedule,
}

func eksTaints(texts []string) (taints []types.Taint) {
	for _, text := range texts {
		taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
		taints = append(taints, types.Taint{Key: &taint.Key, Value: awsapi.Optional(taint.Value), Effect: taintEffects[taint.Effect]})
	}
	return taints
}

func readNodeGroup(ctx context.Context, c *aws.Client, name string) (nodeGroupObject, aws.AllTags, error) {
	answer, err := service(c).DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &c.Cluster, NodegroupName: &name})
	if err != nil {
		return nodeGroupObject{}, nil, err
	}
	found := answer.Nodegroup
	tags, template, size, pace := aws.AllTags(found.Tags), awsapi.OrZero(found.LaunchTemplate), awsapi.OrZero(found.ScalingConfig), awsapi.OrZero(found.UpdateConfig)
	g := NodeGroup{
		Role: engine.Known(sdk.ToString(found.NodeRole)), Subnets: awsapi.KnownAll[aws.Subnet](found.Subnets), InstanceTypes: engine.Known(found.InstanceTypes),
		Spot: found.CapacityType == types.CapacityTypesSpot, AMIType: engine.Known(string(found.AmiType)),
		Template: awsapi.Known[aws.LaunchTemplate](template.Id), TemplateVersion: engine.Known(sdk.ToString(template.Version)),
		MinSize: sdk.ToInt32(size.MinSize), MaxSize: sdk.ToInt32(size.MaxSize), Desired: tags.Desired(), Labels: found.Labels,
		Rollout: Rollout{sdk.ToInt32(pace.MaxUnavailable), sdk.ToInt32(pace.MaxUnavailablePercentage)},
		Repair:  sdk.ToBool(awsapi.OrZero(found.NodeRepairConfig).Enabled), Tags: tags.Wanted(), Progress: progressOf(found.Status),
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
	out := NodeGroupStatus{arn: sdk.ToString(found.NodegroupArn), token: tags[tokenTag], size: sdk.ToInt32(size.DesiredSize)}
	for _, issue := range awsapi.OrZero(found.Health).Issues {
		out.Issues = append(out.Issues, fmt.Sprintf("%s: %s", issue.Code, sdk.ToString(issue.Message)))
	}
	return nodeGroupObject{ID: engine.ID[NodeGroup](name), Name: tags[awsapi.NameTag], Spec: g, Out: out, Uses: []engine.Reference{aws.RoleReference(found.NodeRole), engine.ID[AccessEntry](sdk.ToString(found.NodeRole))}}, tags, nil
}

func rereadNodeGroup(c *aws.Client, id engine.ID[NodeGroup]) func(context.Context) (nodeGroupObject, Progress, []string, error) {
	return func(ctx context.Context) (nodeGroupObject, Progress, []string, error) {
		object, _, err := readNodeGroup(ctx, c, string(id))
		return object, object.Spec.Progress, object.Out.Issues, err
	}
}

func (g NodeGroup) template() *types.LaunchTemplateSpecification {
	return &types.LaunchTemplateSpecification{Id: awsapi.Text(g.Template), Version: awsapi.Text(g.TemplateVersion)}
}

func (g NodeGroup) rollout() *types.NodegroupUpdateConfig {
	return &types.NodegroupUpdateConfig{MaxUnavailable: awsapi.Optional(g.Rollout.MaxUnavailable), MaxUnavailablePercentage: awsapi.Optional(g.Rollout.MaxUnavailablePercent)}
}

// Create gives a group its task's name, or a longer one while another has that. A replacement starts as large as the group that it replaces.
func (g NodeGroup) Create(ctx context.Context, c *aws.Client, request engine.Request) (nodeGroupObject, error) {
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
			size = aws.NextSize(other.Out.size, other.Spec.Desired, g.Desired, g.MinSize, g.MaxSize)
		}
	}
	name, tags := request.Name, c.TagsFor(request.Name, g.Tags)
	if _, _, err := readNodeGroup(ctx, c, name); err == nil {
		name = name[:min(len(name), maxNodeGroupName-9)] + "-" + request.Token[:8]
	} else if !awsapi.IsMissing(err) {
		return nodeGroupObject{}, err
	}
	maps.Copy(tags, aws.DesiredTags(g.Desired))
	tags[tokenTag] = request.Token
	in := &eks.CreateNodegroupInput{
		ClusterName: &c.Cluster, NodegroupName: &name, NodeRole: awsapi.Text(g.Role), Subnets: awsapi.Texts(g.Subnets), InstanceTypes: g.InstanceTypes.Get(), LaunchTemplate: g.template(),
		Version: awsapi.Text(g.Version), ReleaseVersion: awsapi.Text(g.Release), CapacityType: types.CapacityTypesOnDemand, Labels: g.Labels, Taints: eksTaints(g.Taints),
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
	_, err = service(c).CreateNodegroup(ctx, in)
	return aws.CreatedByName(ctx, c, g, request.Name, name, err, "ResourceInUseException")
}

// Delete has EKS drain the nodes.
func (g NodeGroup) Delete(ctx context.Context, c *aws.Client, object nodeGroupObject) error {
	return removeEKS(ctx, g.Progress, func(ctx context.Context) error {
		_, err := service(c).DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &c.Cluster, NodegroupName: new(string(object.ID))})
		return err
	}, rereadNodeGroup(c, object.ID))
}
