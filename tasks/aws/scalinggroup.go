package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks"
)

// An AutoScalingGroup keeps a number of machines running. How many, within its bounds, is an autoscaler's to say.
type AutoScalingGroup struct {
	Role    nodeconfig.Role `plan:"role,immutable"`
	MinSize int32           `plan:"minSize,update"`
	MaxSize int32           `plan:"maxSize,update"`
	// Desired takes effect when it changes. It is kept in a tag, so that an autoscaler's choice is no drift.
	Desired *int32 `plan:"desired,update"`
	// Entry lets its machines into EKS. Those that are running would lose their way in with it.
	Entry    engine.Value[engine.ID[EKSAccessEntry]] `plan:"accessEntry,immutable,detail"`
	Template engine.Value[engine.ID[LaunchTemplate]] `plan:"launchTemplate,update"`
	Version  engine.Value[string]                    `plan:"version,update"`
	Subnets  []engine.Value[engine.ID[Subnet]]       `plan:"subnets,update,set"`
	// Mix is nil for machines of the template's own type, on demand.
	Mix *Mix `plan:"mix,update,inline"`

	LifetimeSeconds    int32                                  `plan:"maxInstanceLifetime,update,omitempty"`
	CapacityRebalance  bool                                   `plan:"capacityRebalance,update,omitempty"`
	ScaleInProtection  bool                                   `plan:"scaleInProtection,update,omitempty"`
	SuspendedProcesses []string                               `plan:"suspendedProcesses,update,set"`
	TargetGroups       []engine.Value[engine.ID[TargetGroup]] `plan:"targetGroups,update,set"`
	// LoadBalancers are the names of classic ones.
	LoadBalancers []string `plan:"loadBalancers,update,set"`
	Tags          Tags     `plan:"tags,update,detail"`
	// DrainTimeout is kept in a tag, for when the group has left the spec.
	DrainTimeout rollout.DrainTimeout `plan:"drainTimeout,update,omitempty"`
	// Fingerprint is that of the Version's Machine. Those that started from another are replaced.
	Fingerprint engine.Value[string] `plan:"fingerprint,update,detail"`
	// Replace are the machines that this run is told to.
	Replace engine.Value[[]string] `plan:"replace,update,omitempty"`
	// Outdated and Surging are never asked for. They are what an earlier apply has left to do.
	Outdated []string `plan:"outdated,update,set"`
	Surging  bool     `plan:"surging,update,omitempty"`
	// Draining is never asked for. It is true of a group that an apply began to empty, and did not finish.
	Draining bool `plan:"draining,update,omitempty"`

	GroupSettings rollout.GroupSettings `plan:"-"`
	// Alone says that it is the only control plane that is running.
	Alone engine.Value[bool] `plan:"-"`
	// MaxPods says how many a node runs, where its addresses limit that.
	MaxPods engine.Value[string] `plan:"-"`

	// polling is set by a create, which lists the groups again and again, and needs no survey with them.
	polling bool
}

// A Mix says which types of machine to launch, and how many of them as spot instances.
type Mix struct {
	InstanceTypes   []string `plan:"instanceTypes"`
	OnDemandBase    int32    `plan:"onDemandBase"`
	OnDemandPercent int32    `plan:"onDemandPercent"`
	SpotStrategy    string   `plan:"spotStrategy"`
	SpotPools       int32    `plan:"spotPools,default"`
	SpotMaxPrice    string   `plan:"spotMaxPrice"`
}

// onDemand returns how many of a group's machines are not spot instances. EC2 rounds that up.
func (m *Mix) onDemand(size int32) int32 {
	if m == nil || size <= m.OnDemandBase {
		return size
	}
	return m.OnDemandBase + ((size-m.OnDemandBase)*m.OnDemandPercent+99)/100
}

const (
	roleTag     = "planner/role"
	drainingTag = "planner/draining"
	entryTag    = "planner/access-entry"
	// surgeTag holds the group's own size while it has spares.
	surgeTag = "planner/surge"
	// replaceTag is on a machine that someone has asked to have replaced.
	replaceTag      = "planner/replace"
	desiredTag      = "planner/desired"
	drainTimeoutTag = "planner/drain-timeout"
)

type groupObject = engine.Object[AutoScalingGroup, Members]

// Kind implements engine.Kind.
func (AutoScalingGroup) Kind() string { return "aws.AutoScalingGroup" }

func (c *Client) scalingGroups(ctx context.Context, in *autoscaling.DescribeAutoScalingGroupsInput) ([]types.AutoScalingGroup, error) {
	in.MaxRecords = sdk.Int32(100)
	return awsapi.Pages(ctx, c.scaling().DescribeAutoScalingGroups, in, &in.NextToken,
		func(page *autoscaling.DescribeAutoScalingGroupsOutput) ([]types.AutoScalingGroup, *string) {
			return page.AutoScalingGroups, page.NextToken
		})
}

func withTag(key, value string) *autoscaling.DescribeAutoScalingGroupsInput {
	return &autoscaling.DescribeAutoScalingGroupsInput{Filters: []types.Filter{{Name: new("tag:" + key), Values: []string{value}}}}
}

// List gives each group a survey of what its machines hold.
func (g AutoScalingGroup) List(ctx context.Context, c *Client) ([]groupObject, error) {
	groups, err := ScalingGroups(ctx, c)
	if err != nil || g.polling || len(groups) == 0 {
		return groups, err
	}
	survey := c.Survey(ctx)
	for i := range groups {
		groups[i].Out.survey = survey
	}
	return groups, nil
}

func (c *Client) allGroups(ctx context.Context) ([]groupObject, error) {
	groups, err := c.scalingGroups(ctx, withTag(awsapi.ClusterTag, c.Cluster))
	return c.readGroups(ctx, groups, err)
}

// ScalingGroups lists the cluster's scaling groups.
func ScalingGroups(ctx context.Context, c *Client) ([]groupObject, error) {
	objects, err := c.allGroups(ctx)
	return withVolumes(ctx, c, objects, err)
}

// withVolumes has a control plane's volume outlast its group, and leaves out the groups that a restore discards.
func withVolumes(ctx context.Context, c *Client, groups []groupObject, err error) ([]groupObject, error) {
	if err != nil || c.OnEKS() || c.Destroying || len(groups) == 0 {
		return groups, err
	}
	volumes, discarded, err := c.sortVolumes(ctx)
	groups = slices.DeleteFunc(groups, func(group groupObject) bool { return indexOfVolume(discarded, group) >= 0 })
	for i, group := range groups {
		if own := indexOfVolume(volumes, group); own >= 0 {
			groups[i].Uses = append(groups[i].Uses, volumes[own].ID)
		}
	}
	return groups, err
}

func (c *Client) readGroups(ctx context.Context, groups []types.AutoScalingGroup, err error) ([]groupObject, error) {
	instances := map[string]ec2types.Instance{}
	if err == nil && slices.ContainsFunc(groups, func(g types.AutoScalingGroup) bool { return len(g.Instances) > 0 }) {
		var found []ec2types.Instance
		found, err = awsapi.Instances(ctx, c.Config, c.Cluster)
		for _, instance := range found {
			instances[*instance.InstanceId] = instance
		}
	}
	return Collect(c, groups, err, func(group types.AutoScalingGroup) (groupObject, AllTags) { return c.readGroup(group, instances) })
}

func (c *Client) readGroup(found types.AutoScalingGroup, instances map[string]ec2types.Instance) (groupObject, AllTags) {
	tags := tagMap(found.Tags, func(tag types.TagDescription) (*string, *string) { return tag.Key, tag.Value })
	g := AutoScalingGroup{
		Role: nodeconfig.Role(tags[roleTag]), MinSize: *found.MinSize, MaxSize: *found.MaxSize, Subnets: awsapi.KnownAll[Subnet](strings.Split(sdk.ToString(found.VPCZoneIdentifier), ",")),
		LifetimeSeconds: sdk.ToInt32(found.MaxInstanceLifetime), CapacityRebalance: sdk.ToBool(found.CapacityRebalance), ScaleInProtection: sdk.ToBool(found.NewInstancesProtectedFromScaleIn),
		TargetGroups: awsapi.KnownAll[TargetGroup](found.TargetGroupARNs), LoadBalancers: found.LoadBalancerNames, Tags: tags.Wanted(), Fingerprint: engine.Known(tags[bootTag]), Surging: tags[surgeTag] != "", Draining: tags[drainingTag] != "",
		Desired: tags.Desired(), Entry: awsapi.Known[EKSAccessEntry](new(tags[entryTag])), DrainTimeout: rollout.DrainTimeout(tags[drainTimeoutTag]),
	}
	template := awsapi.OrZero(found.LaunchTemplate)
	if policy := found.MixedInstancesPolicy; policy != nil {
		spread := awsapi.OrZero(policy.InstancesDistribution)
		template = awsapi.OrZero(awsapi.OrZero(policy.LaunchTemplate).LaunchTemplateSpecification)
		g.Mix = &Mix{
			OnDemandBase: sdk.ToInt32(spread.OnDemandBaseCapacity), OnDemandPercent: sdk.ToInt32(spread.OnDemandPercentageAboveBaseCapacity),
			SpotStrategy: sdk.ToString(spread.SpotAllocationStrategy), SpotPools: sdk.ToInt32(spread.SpotInstancePools), SpotMaxPrice: sdk.ToString(spread.SpotMaxPrice),
		}
		for _, override := range awsapi.OrZero(policy.LaunchTemplate).Overrides {
			g.Mix.InstanceTypes = append(g.Mix.InstanceTypes, sdk.ToString(override.InstanceType))
		}
	}
	g.Template, g.Version = awsapi.Known[LaunchTemplate](template.LaunchTemplateId), engine.Known(sdk.ToString(template.Version))
	for _, process := range found.SuspendedProcesses {
		g.SuspendedProcesses = append(g.SuspendedProcesses, *process.ProcessName)
	}
	members := c.readMembers(found, tags, g, instances)
	g.Outdated, members.Held = g.outdated(members)
	if found.Status != nil { // it is being deleted, so whatever is wanted differs from it
		g.Version = engine.Known(beingDeleted)
	}
	object := groupObject{ID: awsapi.IDOf[AutoScalingGroup](found.AutoScalingGroupName), Spec: g, Out: members}
	for _, id := range members.ids() { // the store keeps what a machine started from
		object.Uses = append(object.Uses, engine.ID[tasks.UserData](ec2Tags(instances[id].Tags)[awsapi.UserDataTag]))
	}
	return object, tags
}

const beingDeleted = "(the group is being deleted)"

// launch returns one of the two ways to name a template.
func (g AutoScalingGroup) launch() (*types.LaunchTemplateSpecification, *types.MixedInstancesPolicy) {
	template := &types.LaunchTemplateSpecification{LaunchTemplateId: awsapi.Text(g.Template), Version: awsapi.Text(g.Version)}
	if g.Mix == nil {
		return template, nil
	}
	policy := &types.MixedInstancesPolicy{
		LaunchTemplate: &types.LaunchTemplate{LaunchTemplateSpecification: template},
		InstancesDistribution: &types.InstancesDistribution{
			OnDemandBaseCapacity: &g.Mix.OnDemandBase, OnDemandPercentageAboveBaseCapacity: &g.Mix.OnDemandPercent,
			SpotAllocationStrategy: &g.Mix.SpotStrategy, SpotInstancePools: awsapi.Optional(g.Mix.SpotPools), SpotMaxPrice: &g.Mix.SpotMaxPrice,
		},
	}
	for _, instanceType := range g.Mix.InstanceTypes {
		policy.LaunchTemplate.Overrides = append(policy.LaunchTemplate.Overrides, types.LaunchTemplateOverrides{InstanceType: &instanceType})
	}
	return nil, policy
}

// forGroup passes on to machines only what their template cannot know: which member of etcd one is.
func (t AllTags) forGroup(group *string) []types.Tag {
	return tagList(t, func(key, value *string) types.Tag {
		return types.Tag{ResourceId: group, ResourceType: new("auto-scaling-group"), Key: key, Value: value, PropagateAtLaunch: new(*key == awsapi.MemberTag)}
	})
}

// Create implements engine.Kind.
func (g AutoScalingGroup) Create(ctx context.Context, c *Client, request engine.Request) (groupObject, error) {
	name, tags := new(c.Long(request.Name)), c.TagsFor(request.Name, g.Tags)
	tags[bootTag] = g.Fingerprint.Get()
	if tags[roleTag] = string(g.Role); g.Role == nodeconfig.ControlPlane {
		tags[awsapi.MemberTag] = request.Name
	}
	if maps.Copy(tags, DesiredTags(g.Desired)); g.Entry.Get() != "" {
		tags[entryTag] = string(g.Entry.Get())
	}
	if g.DrainTimeout != "" {
		tags[drainTimeoutTag] = string(g.DrainTimeout)
	}
	template, mix := g.launch()
	_, err := c.scaling().CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: name, MinSize: &g.MinSize, MaxSize: &g.MaxSize, DesiredCapacity: g.Desired, LaunchTemplate: template, MixedInstancesPolicy: mix,
		VPCZoneIdentifier: new(strings.Join(awsapi.Texts(g.Subnets), ",")), MaxInstanceLifetime: awsapi.Optional(g.LifetimeSeconds), CapacityRebalance: &g.CapacityRebalance,
		NewInstancesProtectedFromScaleIn: &g.ScaleInProtection, TargetGroupARNs: awsapi.Texts(g.TargetGroups), LoadBalancerNames: g.LoadBalancers, Tags: tags.forGroup(name),
	})
	return CreatedByName(ctx, c, AutoScalingGroup{polling: true}, request.Name, "", err, "AlreadyExists")
}
