package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/aws"
)

// An Cluster is a control plane that AWS runs. Its ID is the cluster's name.
type Cluster struct {
	Version string               `plan:"version,update"`
	Role    engine.Value[string] `plan:"role,immutable"`
	// Zones are those of its Subnets, and are kept in a tag.
	Zones          engine.Value[[]string]                       `plan:"zones,immutable,set"`
	Subnets        []engine.Value[engine.ID[aws.Subnet]]        `plan:"subnets,update,set"`
	SecurityGroups []engine.Value[engine.ID[aws.SecurityGroup]] `plan:"securityGroups,update,set"`
	ServiceCIDR    string                                       `plan:"serviceCIDR,immutable,default"`
	Endpoint       EndpointAccess                               `plan:"endpoint,update"`
	Logging        []string                                     `plan:"logging,update,set"`
	SecretsKey     string                                       `plan:"secretsKey,update"`
	Authentication string                                       `plan:"authentication,update"`
	// CreatorAdmin is kept in a tag, since EKS does not give it back.
	CreatorAdmin  bool     `plan:"creatorAdmin,immutable"`
	UpgradePolicy string   `plan:"upgradePolicy,update"`
	ScalingTier   string   `plan:"scalingTier,update"`
	ZonalShift    bool     `plan:"zonalShift,update,omitempty"`
	Tags          aws.Tags `plan:"tags,update,detail"`
	Progress      `plan:",update"`
}

// EndpointAccess says from where the API server can be reached. Ranges are for a public one.
type EndpointAccess struct {
	Public  bool     `plan:"public"`
	Private bool     `plan:"private"`
	Ranges  []string `plan:"ranges,set"`
}

const (
	zonesTag        = "planner/zones"
	creatorAdminTag = "planner/creator-admin"
)

// The output is its ARN.
type eksClusterObject = engine.Object[Cluster, string]

// Kind implements engine.Kind.
func (Cluster) Kind() string { return "eks.Cluster" }

// describeEKS returns nil if there is no cluster of the name, whoever's.
func describeEKS(ctx context.Context, c *aws.Client) (*types.Cluster, error) {
	if !c.OnEKS() {
		return nil, nil
	}
	found, err := service(c).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &c.Cluster})
	return awsapi.OrZero(found).Cluster, awsapi.UnlessMissing(err)
}

// List has a destroy delete the cluster ahead of its network, and of what its controllers would make again.
func (Cluster) List(ctx context.Context, c *aws.Client) ([]eksClusterObject, error) {
	found, err := describeEKS(ctx, c)
	if found == nil {
		return nil, err
	}
	objects, err := aws.Collect(c, []*types.Cluster{found}, nil, func(found *types.Cluster) (eksClusterObject, aws.AllTags) { return readEKS(c, found) })
	return objects, err
}

func readEKS(c *aws.Client, found *types.Cluster) (eksClusterObject, aws.AllTags) {
	tags, network := aws.AllTags(found.Tags), awsapi.OrZero(found.ResourcesVpcConfig)
	k := Cluster{
		Version: sdk.ToString(found.Version), Role: engine.Known(sdk.ToString(found.RoleArn)), Zones: engine.Known(strings.Fields(tags[zonesTag])),
		Subnets: awsapi.KnownAll[aws.Subnet](network.SubnetIds), SecurityGroups: awsapi.KnownAll[aws.SecurityGroup](network.SecurityGroupIds),
		ServiceCIDR:    sdk.ToString(awsapi.OrZero(found.KubernetesNetworkConfig).ServiceIpv4Cidr),
		Endpoint:       EndpointAccess{Public: network.EndpointPublicAccess, Private: network.EndpointPrivateAccess},
		Authentication: string(awsapi.OrZero(found.AccessConfig).AuthenticationMode), CreatorAdmin: tags[creatorAdminTag] == "true",
		UpgradePolicy: strings.ToLower(string(cmp.Or(awsapi.OrZero(found.UpgradePolicy).SupportType, types.SupportTypeExtended))),
		ScalingTier:   string(cmp.Or(awsapi.OrZero(found.ControlPlaneScalingConfig).Tier, types.ProvisionedControlPlaneTierStandard)),
		ZonalShift:    sdk.ToBool(awsapi.OrZero(found.ZonalShiftConfig).Enabled), Tags: tags.Wanted(), Progress: progressOf(found.Status),
	}
	if k.Endpoint.Public {
		k.Endpoint.Ranges = network.PublicAccessCidrs
	}
	for _, setup := range awsapi.OrZero(found.Logging).ClusterLogging {
		for _, kind := range setup.Types {
			if sdk.ToBool(setup.Enabled) {
				k.Logging = append(k.Logging, string(kind))
			}
		}
	}
	for _, config := range found.EncryptionConfig {
		k.SecretsKey = sdk.ToString(awsapi.OrZero(config.Provider).KeyArn)
	}
	uses := []engine.Reference{aws.RoleReference(found.RoleArn), engine.ID[tasks.Cluster](c.Cluster)}
	if len(k.Logging) > 0 { // or EKS would make the group again
		uses = append(uses, engine.ID[aws.LogGroup](c.LogGroupName()))
	}
	return eksClusterObject{ID: engine.ID[Cluster](c.Cluster), Name: tags[awsapi.NameTag], Spec: k, Out: sdk.ToString(found.Arn), Uses: uses}, tags
}

func (k Cluster) logging() *types.Logging {
	setups := map[bool][]types.LogType{}
	for _, kind := range types.LogType("").Values() {
		on := slices.Contains(k.Logging, string(kind))
		setups[on] = append(setups[on], kind)
	}
	var logging types.Logging
	for _, on := range []bool{true, false} {
		if len(setups[on]) > 0 {
			logging.ClusterLogging = append(logging.ClusterLogging, types.LogSetup{Enabled: &on, Types: setups[on]})
		}
	}
	return &logging
}

func (k Cluster) encryption() []types.EncryptionConfig {
	if k.SecretsKey == "" {
		return nil
	}
	return []types.EncryptionConfig{{Resources: []string{"secrets"}, Provider: &types.Provider{KeyArn: &k.SecretsKey}}}
}

func (k Cluster) upgradePolicy() *types.UpgradePolicyRequest {
	return &types.UpgradePolicyRequest{SupportType: types.SupportType(strings.ToUpper(k.UpgradePolicy))}
}

func (k Cluster) scaling() *types.ControlPlaneScalingConfig {
	return &types.ControlPlaneScalingConfig{Tier: types.ProvisionedControlPlaneTier(k.ScalingTier)}
}

// Create leaves the wait to Update, which a run that finds it still being made also calls.
func (k Cluster) Create(ctx context.Context, c *aws.Client, request engine.Request) (eksClusterObject, error) {
	tags := c.TagsFor(request.Name, k.Tags)
	tags[zonesTag], tags[creatorAdminTag] = strings.Join(k.Zones.Get(), " "), strconv.FormatBool(k.CreatorAdmin)
	in := &eks.CreateClusterInput{
		Name: &c.Cluster, Version: &k.Version, RoleArn: awsapi.Text(k.Role), Tags: tags, Logging: k.logging(), EncryptionConfig: k.encryption(), UpgradePolicy: k.upgradePolicy(),
		ResourcesVpcConfig: &types.VpcConfigRequest{
			SubnetIds: awsapi.Texts(k.Subnets), SecurityGroupIds: awsapi.Texts(k.SecurityGroups),
			EndpointPublicAccess: &k.Endpoint.Public, EndpointPrivateAccess: &k.Endpoint.Private, PublicAccessCidrs: k.Endpoint.Ranges,
		},
		KubernetesNetworkConfig:    &types.KubernetesNetworkConfigRequest{ServiceIpv4Cidr: awsapi.Optional(k.ServiceCIDR)},
		AccessConfig:               &types.CreateAccessConfigRequest{AuthenticationMode: types.AuthenticationMode(k.Authentication), BootstrapClusterCreatorAdminPermissions: &k.CreatorAdmin},
		BootstrapSelfManagedAddons: new(false),
	}
	// Not every region knows these two.
	if k.scaling().Tier != types.ProvisionedControlPlaneTierStandard {
		in.ControlPlaneScalingConfig = k.scaling()
	}
	if k.ZonalShift {
		in.ZonalShiftConfig = &types.ZonalShiftConfigRequest{Enabled: &k.ZonalShift}
	}
	_, err := service(c).CreateCluster(ctx, in)
	return aws.CreatedByName(ctx, c, k, request.Name, "", err, "ResourceInUseException")
}

func rereadEKS(ctx context.Context, c *aws.Client) (object eksClusterObject, _ Progress, issues []string, _ error) {
	found, err := service(c).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &c.Cluster})
	if err != nil {
		return object, Progress{}, nil, err
	}
	for _, issue := range awsapi.OrZero(found.Cluster.Health).Issues {
		issues = append(issues, sdk.ToString(issue.Message))
	}
	object, _ = readEKS(c, found.Cluster)
	return object, object.Spec.Progress, issues, nil
}

// Delete implements engine.Kind.
func (k Cluster) Delete(ctx context.Context, c *aws.Client, _ eksClusterObject) error {
	return removeEKS(ctx, k.Progress, func(ctx context.Context) error {
		// EKS would say only that it is in use, for as long as it was asked.
		if left, _ := service(c).ListNodegroups(ctx, &eks.ListNodegroupsInput{ClusterName: &c.Cluster}); len(awsapi.OrZero(left).Nodegroups) > 0 {
			return fmt.Errorf("it has node groups that planner did not make (%s); delete them first", strings.Join(left.Nodegroups, ", "))
		}
		_, err := service(c).DeleteCluster(ctx, &eks.DeleteClusterInput{Name: &c.Cluster})
		if why := fmt.Sprint(err); strings.Contains(why, "Cluster has Fargate") || strings.Contains(why, "Cluster has capabilities") {
			return errors.New(why + "; planner did not make those, so delete them first") // unwrapped, or it would be waited out
		}
		return err
	}, func(ctx context.Context) (eksClusterObject, Progress, []string, error) { return rereadEKS(ctx, c) })
}
