package aws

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
)

// An EKSCluster is a control plane that AWS runs. Its ID is the cluster's name.
type EKSCluster struct {
	Version string               `plan:"version,update"`
	Role    engine.Value[string] `plan:"role,immutable"`
	// Zones are those of its Subnets, and are kept in a tag.
	Zones          engine.Value[[]string]                   `plan:"zones,immutable,set"`
	Subnets        []engine.Value[engine.ID[Subnet]]        `plan:"subnets,update,set"`
	SecurityGroups []engine.Value[engine.ID[SecurityGroup]] `plan:"securityGroups,update,set"`
	ServiceCIDR    string                                   `plan:"serviceCIDR,immutable,default"`
	Endpoint       EndpointAccess                           `plan:"endpoint,update"`
	Logging        []string                                 `plan:"logging,update,set"`
	SecretsKey     string                                   `plan:"secretsKey,update"`
	Authentication string                                   `plan:"authentication,update"`
	// CreatorAdmin is kept in a tag, since EKS does not give it back.
	CreatorAdmin  bool   `plan:"creatorAdmin,immutable"`
	UpgradePolicy string `plan:"upgradePolicy,update"`
	ScalingTier   string `plan:"scalingTier,update"`
	ZonalShift    bool   `plan:"zonalShift,update,omitempty"`
	Tags          Tags   `plan:"tags,update,detail"`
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
type eksClusterObject = engine.Object[EKSCluster, string]

// Kind implements engine.Kind.
func (EKSCluster) Kind() string { return "eks.Cluster" }

// describeEKS returns nil if there is no cluster of the name, whoever's.
func (c *Client) describeEKS(ctx context.Context) (*types.Cluster, error) {
	if !c.EKS {
		return nil, nil
	}
	found, err := c.eks().DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &c.Cluster})
	return orZero(found).Cluster, awsapi.UnlessMissing(err)
}

// List has a destroy delete the cluster ahead of its network, and of what its controllers would make again.
func (EKSCluster) List(ctx context.Context, c *Client) ([]eksClusterObject, error) {
	found, err := c.describeEKS(ctx)
	if found == nil {
		return nil, err
	}
	objects, err := collect(c, []*types.Cluster{found}, nil, c.readEKS)
	objects, err = before(ctx, c, objects, err, InternetGateway{})
	objects, err = before(ctx, c, objects, err, RouteTable{})
	objects, err = before(ctx, c, objects, err, SecurityGroup{})
	return before(ctx, c, objects, err, Remnant{})
}

func (c *Client) readEKS(found *types.Cluster) (eksClusterObject, allTags) {
	tags, network := allTags(found.Tags), orZero(found.ResourcesVpcConfig)
	k := EKSCluster{
		Version: sdk.ToString(found.Version), Role: engine.Known(sdk.ToString(found.RoleArn)), Zones: engine.Known(strings.Fields(tags[zonesTag])),
		Subnets: knownAll[Subnet](network.SubnetIds), SecurityGroups: knownAll[SecurityGroup](network.SecurityGroupIds),
		ServiceCIDR:    sdk.ToString(orZero(found.KubernetesNetworkConfig).ServiceIpv4Cidr),
		Endpoint:       EndpointAccess{Public: network.EndpointPublicAccess, Private: network.EndpointPrivateAccess},
		Authentication: string(orZero(found.AccessConfig).AuthenticationMode), CreatorAdmin: tags[creatorAdminTag] == "true",
		UpgradePolicy: strings.ToLower(string(cmp.Or(orZero(found.UpgradePolicy).SupportType, types.SupportTypeExtended))),
		ScalingTier:   string(cmp.Or(orZero(found.ControlPlaneScalingConfig).Tier, types.ProvisionedControlPlaneTierStandard)),
		ZonalShift:    sdk.ToBool(orZero(found.ZonalShiftConfig).Enabled), Tags: tags.wanted(), Progress: progressOf(found.Status),
	}
	if k.Endpoint.Public {
		k.Endpoint.Ranges = network.PublicAccessCidrs
	}
	for _, setup := range orZero(found.Logging).ClusterLogging {
		for _, kind := range setup.Types {
			if sdk.ToBool(setup.Enabled) {
				k.Logging = append(k.Logging, string(kind))
			}
		}
	}
	for _, config := range found.EncryptionConfig {
		k.SecretsKey = sdk.ToString(orZero(config.Provider).KeyArn)
	}
	uses := []engine.Reference{roleIn(found.RoleArn), engine.ID[tasks.Cluster](c.Cluster)}
	if len(k.Logging) > 0 { // or EKS would make the group again
		uses = append(uses, engine.ID[LogGroup](c.logGroup()))
	}
	return eksClusterObject{ID: engine.ID[EKSCluster](c.Cluster), Name: tags[awsapi.NameTag], Spec: k, Out: sdk.ToString(found.Arn), Uses: uses}, tags
}

func (k EKSCluster) logging() *types.Logging {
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

func (k EKSCluster) encryption() []types.EncryptionConfig {
	if k.SecretsKey == "" {
		return nil
	}
	return []types.EncryptionConfig{{Resources: []string{"secrets"}, Provider: &types.Provider{KeyArn: &k.SecretsKey}}}
}

func (k EKSCluster) upgradePolicy() *types.UpgradePolicyRequest {
	return &types.UpgradePolicyRequest{SupportType: types.SupportType(strings.ToUpper(k.UpgradePolicy))}
}

func (k EKSCluster) scaling() *types.ControlPlaneScalingConfig {
	return &types.ControlPlaneScalingConfig{Tier: types.ProvisionedControlPlaneTier(k.ScalingTier)}
}

// Create leaves the wait to Update, which a run that finds it still being made also calls.
func (k EKSCluster) Create(ctx context.Context, c *Client, request engine.Request) (eksClusterObject, error) {
	tags := c.tagsFor(request.Name, k.Tags)
	tags[zonesTag], tags[creatorAdminTag] = strings.Join(k.Zones.Get(), " "), strconv.FormatBool(k.CreatorAdmin)
	in := &eks.CreateClusterInput{
		Name: &c.Cluster, Version: &k.Version, RoleArn: text(k.Role), Tags: tags, Logging: k.logging(), EncryptionConfig: k.encryption(), UpgradePolicy: k.upgradePolicy(),
		ResourcesVpcConfig: &types.VpcConfigRequest{
			SubnetIds: texts(k.Subnets), SecurityGroupIds: texts(k.SecurityGroups),
			EndpointPublicAccess: &k.Endpoint.Public, EndpointPrivateAccess: &k.Endpoint.Private, PublicAccessCidrs: k.Endpoint.Ranges,
		},
		KubernetesNetworkConfig:    &types.KubernetesNetworkConfigRequest{ServiceIpv4Cidr: optional(k.ServiceCIDR)},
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
	_, err := c.eks().CreateCluster(ctx, in)
	return createdByName(ctx, c, k, request.Name, "", err, "ResourceInUseException")
}

func (c *Client) rereadEKS(ctx context.Context) (object eksClusterObject, _ Progress, issues []string, _ error) {
	found, err := c.eks().DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &c.Cluster})
	if err != nil {
		return object, Progress{}, nil, err
	}
	for _, issue := range orZero(found.Cluster.Health).Issues {
		issues = append(issues, sdk.ToString(issue.Message))
	}
	object, _ = c.readEKS(found.Cluster)
	return object, object.Spec.Progress, issues, nil
}

// Delete implements engine.Kind.
func (k EKSCluster) Delete(ctx context.Context, c *Client, _ eksClusterObject) error {
	return removeEKS(ctx, k.Progress, func(ctx context.Context) error {
		// EKS would say only that it is in use, for as long as it was asked.
		if left, _ := c.eks().ListNodegroups(ctx, &eks.ListNodegroupsInput{ClusterName: &c.Cluster}); len(orZero(left).Nodegroups) > 0 {
			return fmt.Errorf("it has node groups that planner did not make (%s); delete them first", strings.Join(left.Nodegroups, ", "))
		}
		_, err := c.eks().DeleteCluster(ctx, &eks.DeleteClusterInput{Name: &c.Cluster})
		if why := fmt.Sprint(err); strings.Contains(why, "Cluster has Fargate") || strings.Contains(why, "Cluster has capabilities") {
			return errors.New(why + "; planner did not make those, so delete them first") // unwrapped, or it would be waited out
		}
		return err
	}, c.rereadEKS)
}
