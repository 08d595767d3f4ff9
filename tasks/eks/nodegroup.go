package eks

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	ekssdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// A NodeGroup is a group whose machines EKS launches, drains and replaces. Its ID is its name in EKS.
type NodeGroup struct {
	Role    engine.Value[string]                  `plan:"role,replace"`
	Subnets []engine.Value[engine.ID[aws.Subnet]] `plan:"subnets,replace,set"`
	// InstanceTypes are empty if the template names a type.
	InstanceTypes engine.Value[[]string] `plan:"instanceTypes,replace"`
	Spot          bool                   `plan:"spot,replace,omitempty"`
	// CapacityBlock says that its template launches into one.
	CapacityBlock bool `plan:"capacityBlock,replace,omitempty"`
	// AMIType is CustomImage if the template names an image. Version and Release are then empty.
	AMIType engine.Value[string] `plan:"amiType,replace"`
	// Template is empty for a group that has none, and only such a group has Plain.
	Template engine.Value[engine.ID[aws.LaunchTemplate]] `plan:"launchTemplate,replace"`
	Plain    PlainMachines                               `plan:"plain,replace,inline,omitempty"`
	// TemplateVersion is empty if the group can stay on its own. It gets NewestVersion if its nodes are new anyway.
	TemplateVersion engine.Value[string] `plan:"launchTemplateVersion,update,default"`
	NewestVersion   engine.Value[string] `plan:"-"`
	Version         engine.Value[string] `plan:"version,update"`
	Release         engine.Value[string] `plan:"releaseVersion,update,default"`
	MinSize         int32                `plan:"minSize,update"`
	MaxSize         int32                `plan:"maxSize,update"`
	// Desired takes effect when it changes. It is kept in a tag, so that an autoscaler's choice is no drift.
	Desired *int32            `plan:"desired,update"`
	Labels  map[string]string `plan:"labels,update"`
	Taints  []string          `plan:"taints,update,set"`
	Rollout Rollout           `plan:"rollout,update"`
	Repair  bool              `plan:"repair,update,omitempty"`
	Tags    aws.Tags          `plan:"tags,update,detail"`
	// RepairLimits are zero unless Repair is on.
	RepairLimits RepairLimits `plan:"repairLimits,update,omitempty"`
	// ScalingGroupTags are for the scaling group that EKS makes.
	ScalingGroupTags aws.Tags `plan:"scalingGroupTags,update,omitempty"`
	// MaxPods is a note for the plan that says how many pods a node runs, and why.
	MaxPods engine.Value[string] `plan:"-"`
	// Lags says that Version is before the control plane's.
	Lags bool `plan:"-"`
	// LastWorkers says that the spec keeps no other machines that could take its pods.
	LastWorkers bool `plan:"-"`
	// MaxGroups is how many groups may replace machines at once. With zero, the group waits for no other.
	MaxGroups int `plan:"-"`

	// predecessor is the ARN of the group that --replace has this one take the place of.
	predecessor string
}

// CustomImage is the AMIType of a group whose template names its image.
const CustomImage = string(types.AMITypesCustom)

// A Rollout says how many nodes EKS replaces at a time. One of its fields is set.
type Rollout struct {
	MaxUnavailable        int32 `plan:"maxUnavailable,omitempty"`
	MaxUnavailablePercent int32 `plan:"maxUnavailablePercent,omitempty"`
}

// NodeGroupStatus is a NodeGroup's output.
type NodeGroupStatus struct {
	status
	// token is that of the create that made the group.
	token  string
	size   int32
	survey rollout.Survey
	// superseded says that --replace has named the group, and leaving are those of its machines that it has named.
	superseded bool
	leaving    []string
	// scalingGroup is the name of the one that EKS has made for it.
	scalingGroup string
	// undrained says that the run leaves the API server alone.
	undrained bool
}

const (
	tokenTag         = "planner/token"
	maxNodeGroupName = 63
)

type nodeGroupObject = engine.Object[NodeGroup, NodeGroupStatus]

// Kind implements engine.Kind.
func (NodeGroup) Kind() string { return "eks.NodeGroup" }

// List gives each group a survey of what the cluster's nodes hold, from which Review says what would be lost.
func (NodeGroup) List(ctx context.Context, c *aws.Client) ([]nodeGroupObject, error) {
	groups, err := listNodeGroups(ctx, c)
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	machines, err := c.ManagedMachines(ctx)
	if err != nil {
		return nil, err
	}
	survey := c.Survey(ctx)
	for i := range groups {
		group := &groups[i]
		group.Out.survey = survey
		group.Out.undrained = c.CloudOnly
		noteReplacements(c, group, machines[string(group.ID)])
		noteMachineTags(c, group, machines[string(group.ID)])
	}
	return groups, nil
}

// listNodeGroups is List without the survey, which a create does not need.
func listNodeGroups(ctx context.Context, c *aws.Client) ([]nodeGroupObject, error) {
	return listInCluster(ctx, c, nodeGroupNames, readNodeGroup)
}

func nodeGroupNames(ctx context.Context, c *aws.Client) ([]string, error) {
	in := &ekssdk.ListNodegroupsInput{ClusterName: &c.Cluster}
	return awsapi.Pages(ctx, api(c).ListNodegroups, in, &in.NextToken,
		func(page *ekssdk.ListNodegroupsOutput) ([]string, *string) { return page.Nodegroups, page.NextToken })
}

func readNodeGroup(ctx context.Context, c *aws.Client, name string) (nodeGroupObject, aws.AllTags, error) {
	answer, err := api(c).DescribeNodegroup(ctx, &ekssdk.DescribeNodegroupInput{ClusterName: &c.Cluster, NodegroupName: &name})
	if err != nil {
		return nodeGroupObject{}, nil, err
	}
	found := answer.Nodegroup
	found.Tags = c.SeenTags(found.NodegroupArn, found.Tags)
	out := NodeGroupStatus{
		status:     statusOf(found.NodegroupArn, found.Status),
		token:      found.Tags[tokenTag],
		size:       sdk.ToInt32(awsapi.OrZero(found.ScalingConfig).DesiredSize),
		superseded: found.Tags[replaceTag] != "",
		leaving:    markedMachines(found.Tags),

		scalingGroup: scalingGroupOf(found),
	}
	for _, issue := range awsapi.OrZero(found.Health).Issues {
		out.issues = append(out.issues, fmt.Sprintf("%s: %s", issue.Code, sdk.ToString(issue.Message)))
	}
	unfinished := append(out.unfinished(), unwantedSettings(found)...)
	if found.Tags[drainingTag] != "" {
		unfinished = append(unfinished, engine.NeedsUpdate(drainingWork, true))
	}
	spec := nodeGroupOf(found)
	spec.ScalingGroupTags, err = readScalingGroupTags(ctx, c, found)
	if err != nil {
		return nodeGroupObject{}, nil, err
	}
	return nodeGroupObject{
		ID:         engine.ID[NodeGroup](name),
		Name:       found.Tags[awsapi.NameTag],
		Spec:       spec,
		Out:        out,
		Uses:       []engine.Reference{aws.RoleReference(found.NodeRole), awsapi.IDOf[AccessEntry](found.NodeRole)},
		Unfinished: unfinished,
	}, found.Tags, nil
}

func nodeGroupOf(found *types.Nodegroup) NodeGroup {
	tags := aws.AllTags(found.Tags)
	template := awsapi.OrZero(found.LaunchTemplate)
	scaling := awsapi.OrZero(found.ScalingConfig)
	update := awsapi.OrZero(found.UpdateConfig)
	g := NodeGroup{
		Role:            engine.Known(sdk.ToString(found.NodeRole)),
		Subnets:         awsapi.KnownAll[aws.Subnet](found.Subnets),
		InstanceTypes:   engine.Known(found.InstanceTypes),
		Spot:            found.CapacityType == types.CapacityTypesSpot,
		CapacityBlock:   found.CapacityType == types.CapacityTypesCapacityBlock,
		RepairLimits:    repairLimitsOf(awsapi.OrZero(found.NodeRepairConfig)),
		AMIType:         engine.Known(string(found.AmiType)),
		Template:        awsapi.Known[aws.LaunchTemplate](template.Id),
		TemplateVersion: engine.Known(sdk.ToString(template.Version)),
		Plain:           plainMachinesOf(found),
		MinSize:         sdk.ToInt32(scaling.MinSize),
		MaxSize:         sdk.ToInt32(scaling.MaxSize),
		Desired:         tags.Desired(),
		Labels:          found.Labels,
		Taints:          taintTexts(found.Taints),
		Rollout: Rollout{
			MaxUnavailable:        sdk.ToInt32(update.MaxUnavailable),
			MaxUnavailablePercent: sdk.ToInt32(update.MaxUnavailablePercentage),
		},
		Repair: sdk.ToBool(awsapi.OrZero(found.NodeRepairConfig).Enabled),
		Tags:   tags.Wanted(),
	}
	if found.AmiType != types.AMITypesCustom {
		g.Version = engine.Known(sdk.ToString(found.Version))
		g.Release = engine.Known(sdk.ToString(found.ReleaseVersion))
	}
	return g
}

// taintEffects has EKS's name for each of Kubernetes's effects.
var taintEffects = map[corev1.TaintEffect]types.TaintEffect{
	corev1.TaintEffectNoSchedule:       types.TaintEffectNoSchedule,
	corev1.TaintEffectNoExecute:        types.TaintEffectNoExecute,
	corev1.TaintEffectPreferNoSchedule: types.TaintEffectPreferNoSchedule,
}

// parseTaints turns KEY=VALUE:EFFECT into EKS's form, and taintTexts turns it back.
func parseTaints(texts []string) (taints []types.Taint) {
	for _, text := range texts {
		taint, _ := nodeconfig.ParseTaint(text) // the spec has been checked
		taints = append(taints, types.Taint{Key: &taint.Key, Value: awsapi.Optional(taint.Value), Effect: taintEffects[taint.Effect]})
	}
	return taints
}

func taintTexts(taints []types.Taint) (texts []string) {
	for _, found := range taints {
		for effect, name := range taintEffects {
			if name == found.Effect {
				taint := corev1.Taint{Key: sdk.ToString(found.Key), Value: sdk.ToString(found.Value), Effect: effect}
				texts = append(texts, taint.ToString())
			}
		}
	}
	return texts
}

func (g NodeGroup) template() *types.LaunchTemplateSpecification {
	if g.Template.Get() == "" {
		return nil
	}
	version := cmp.Or(awsapi.Text(g.TemplateVersion), awsapi.Text(g.NewestVersion))
	return &types.LaunchTemplateSpecification{Id: awsapi.Text(g.Template), Version: version}
}

func (g NodeGroup) updateConfig() *types.NodegroupUpdateConfig {
	return &types.NodegroupUpdateConfig{
		MaxUnavailable:           awsapi.Optional(g.Rollout.MaxUnavailable),
		MaxUnavailablePercentage: awsapi.Optional(g.Rollout.MaxUnavailablePercent),
	}
}

// nextSize returns the size that an existing group goes to.
func (g NodeGroup) nextSize(current nodeGroupObject) int32 {
	return aws.NextSize(current.Out.size, current.Spec.Desired, g.Desired, g.MinSize, g.MaxSize)
}

// Create finds the group of an earlier attempt by its token. A replacement starts as large as the group that it replaces.
func (g NodeGroup) Create(ctx context.Context, c *aws.Client, request engine.Request) (nodeGroupObject, error) {
	if g.predecessor != "" {
		if err := addTags(ctx, c, g.predecessor, aws.AllTags{replaceTag: "true"}); err != nil {
			return nodeGroupObject{}, err
		}
	}
	existing, err := listNodeGroups(ctx, c)
	if err != nil {
		return nodeGroupObject{}, err
	}
	size := *cmp.Or(g.Desired, &g.MinSize)
	for _, other := range existing {
		isSpent := other.Out.failure != "" || other.Out.superseded || other.Out.arn == g.predecessor
		switch {
		case other.Out.token == request.Token && isSpent:
			return other, engine.ErrTokenSpent
		case other.Out.token == request.Token:
			return other, nil
		case other.Name == request.Name:
			size = g.nextSize(other)
		}
	}
	name, err := freeName(ctx, c, readNodeGroup, request)
	if err != nil {
		return nodeGroupObject{}, err
	}
	tags := c.TagsFor(request.Name, g.Tags)
	maps.Copy(tags, aws.DesiredTags(g.Desired))
	tags[tokenTag] = request.Token
	in := &ekssdk.CreateNodegroupInput{
		ClusterName:    &c.Cluster,
		NodegroupName:  &name,
		NodeRole:       awsapi.Text(g.Role),
		Subnets:        awsapi.Texts(g.Subnets),
		InstanceTypes:  g.InstanceTypes.Get(),
		LaunchTemplate: g.template(),
		Version:        awsapi.Text(g.Version),
		ReleaseVersion: awsapi.Text(g.Release),
		CapacityType:   types.CapacityTypesOnDemand,
		Labels:         g.Labels,
		Taints:         parseTaints(g.Taints),
		ScalingConfig:  &types.NodegroupScalingConfig{MinSize: &g.MinSize, MaxSize: &g.MaxSize, DesiredSize: &size},
		UpdateConfig:   g.updateConfig(),
		Tags:           tags,
	}
	g.Plain.addTo(in)
	if g.AMIType.Get() != CustomImage {
		in.AmiType = types.AMITypes(g.AMIType.Get())
	}
	if g.Spot {
		in.CapacityType = types.CapacityTypesSpot
	}
	if g.CapacityBlock {
		in.CapacityType = types.CapacityTypesCapacityBlock
	}
	if g.Repair {
		in.NodeRepairConfig = g.repairConfig()
	}
	_, err = api(c).CreateNodegroup(ctx, in)
	return aws.CreatedByName(ctx, c, aws.ListFunc[NodeGroup, NodeGroupStatus](listNodeGroups), request.Name, name, err, inUseCode)
}

// freeName returns the task's name for a new object, with a suffix if another of its kind has that name.
func freeName[R, O any](ctx context.Context, c *aws.Client, read reader[R, O], request engine.Request) (string, error) {
	name := request.Name
	_, _, err := read(ctx, c, name)
	if err != nil {
		return name, awsapi.UnlessMissing(err)
	}
	suffix := "-" + request.Token[:8]
	return name[:min(len(name), maxNodeGroupName-len(suffix))] + suffix, nil
}
