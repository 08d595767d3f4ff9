package aws

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// Update makes one kind of change at a time, which is all that EKS takes, and the upgrade last.
func (k EKSCluster) Update(ctx context.Context, c *Client, _ eksClusterObject) (eksClusterObject, error) {
	current, err := settled(ctx, c.rereadEKS)
	if err != nil {
		return current, err
	}
	had := current.Spec
	var steps []func(context.Context) (*types.Update, error)
	configure := func(in eks.UpdateClusterConfigInput) {
		steps = append(steps, func(ctx context.Context) (*types.Update, error) {
			in.Name = &c.Cluster
			started, err := c.eks().UpdateClusterConfig(ctx, &in)
			return orZero(started).Update, err
		})
	}
	for _, in := range k.configChanges(had) {
		configure(in)
	}
	if k.SecretsKey != had.SecretsKey {
		steps = append(steps, func(ctx context.Context) (*types.Update, error) {
			started, err := c.eks().AssociateEncryptionConfig(ctx, &eks.AssociateEncryptionConfigInput{ClusterName: &c.Cluster, EncryptionConfig: k.encryption()})
			return orZero(started).Update, err
		})
	}
	if k.Version != had.Version {
		steps = append(steps, func(ctx context.Context) (*types.Update, error) {
			started, err := c.eks().UpdateClusterVersion(ctx, &eks.UpdateClusterVersionInput{Name: &c.Cluster, Version: &k.Version})
			return orZero(started).Update, err
		})
	}
	if k.UpgradePolicy != had.UpgradePolicy { // after the version, since one that is in extended support cannot leave it
		configure(eks.UpdateClusterConfigInput{UpgradePolicy: k.upgradePolicy()})
	}
	for _, step := range steps {
		if err := c.updateEKS(ctx, eks.DescribeUpdateInput{}, step); err != nil {
			return current, err
		}
	}
	if err := c.retagEKS(ctx, current.Out, current.Name, had.Tags, k.Tags); err != nil {
		return current, err
	}
	return settled(ctx, c.rereadEKS)
}

func (k EKSCluster) configChanges(had EKSCluster) (changes []eks.UpdateClusterConfigInput) {
	add := func(differs bool, change eks.UpdateClusterConfigInput) {
		if differs {
			changes = append(changes, change)
		}
	}
	now, then := k.Endpoint, had.Endpoint
	add(now.Public != then.Public || now.Private != then.Private || !sameSet(now.Ranges, then.Ranges), eks.UpdateClusterConfigInput{
		ResourcesVpcConfig: &types.VpcConfigRequest{EndpointPublicAccess: &now.Public, EndpointPrivateAccess: &now.Private, PublicAccessCidrs: now.Ranges},
	})
	add(!sameSet(texts(k.Subnets), texts(had.Subnets)) || !sameSet(texts(k.SecurityGroups), texts(had.SecurityGroups)), eks.UpdateClusterConfigInput{
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: texts(k.Subnets), SecurityGroupIds: append([]string{}, texts(k.SecurityGroups)...)},
	})
	add(!sameSet(k.Logging, had.Logging), eks.UpdateClusterConfigInput{Logging: k.logging()})
	add(k.Authentication != had.Authentication, eks.UpdateClusterConfigInput{
		AccessConfig: &types.UpdateAccessConfigRequest{AuthenticationMode: types.AuthenticationMode(k.Authentication)},
	})
	add(k.ScalingTier != had.ScalingTier, eks.UpdateClusterConfigInput{ControlPlaneScalingConfig: k.scaling()})
	add(k.ZonalShift != had.ZonalShift, eks.UpdateClusterConfigInput{ZonalShiftConfig: &types.ZonalShiftConfigRequest{Enabled: &k.ZonalShift}})
	return changes
}

func minorOf(version string) int {
	minor, _ := strconv.Atoi(strings.TrimPrefix(version, "1.")) // the spec's has been checked, and EKS's is sound
	return minor
}

// Review refuses what EKS would, and whatever would take a new cluster.
func (k EKSCluster) Review(p engine.Proposal[EKSCluster, string]) (verdict engine.Verdict) {
	had := p.Current.Spec
	switch step := minorOf(k.Version) - minorOf(had.Version); {
	case p.Action == engine.Create || p.Action == engine.Delete:
	case had.Failure != "":
		verdict.Refusal = "EKS reports the cluster as " + had.Failure + "; `planner destroy` clears the rest"
	case step < 0:
		verdict.Refusal = "planner does not roll a control plane back, though EKS can for a week after an upgrade; put " + had.Version + " back"
	case step > 1:
		verdict.Refusal = fmt.Sprintf("EKS upgrades one minor version at a time; apply 1.%d first", minorOf(had.Version)+1)
	case had.SecretsKey != "" && k.SecretsKey != had.SecretsKey:
		verdict.Refusal = "the key of a cluster's Secrets cannot be changed or removed; put " + had.SecretsKey + " back"
	case had.Authentication == string(types.AuthenticationModeApi) && k.Authentication != had.Authentication:
		verdict.Refusal = "a cluster that has given up the aws-auth ConfigMap cannot take it back; put API back"
	case k.Zones.IsKnown() && !sameSet(k.Zones.Get(), had.Zones.Get()):
		verdict.Refusal = "a control plane stays in its zones; list its subnets in " + strings.Join(had.Zones.Get(), ", ") + " as the API's own"
	case step == 1:
		verdict.Notes = []string{"upgrades the control plane, ahead of its groups; planner cannot undo this"}
	case had.State != "":
		verdict.Notes = []string{"waits for EKS to finish"}
	}
	return verdict
}

// CheckEKSVersion refuses one that EKS does not offer, unless the cluster has it.
func CheckEKSVersion(ctx context.Context, c *Client, version string) error {
	if cluster, err := c.describeEKS(ctx); err != nil || sdk.ToString(orZero(cluster).Version) == version {
		return err
	}
	in := &eks.DescribeClusterVersionsInput{}
	found, err := awsapi.Pages(ctx, c.eks().DescribeClusterVersions, in, &in.NextToken, func(page *eks.DescribeClusterVersionsOutput) ([]types.ClusterVersionInformation, *string) {
		return page.ClusterVersions, page.NextToken
	})
	var offered []string
	for _, info := range found {
		if info.VersionStatus != types.VersionStatusUnsupported {
			offered = append(offered, sdk.ToString(info.ClusterVersion))
		}
	}
	if err != nil || slices.Contains(offered, version) {
		return err
	}
	return fmt.Errorf("EKS does not offer %s in %s; it has %s", version, c.Region, strings.Join(slices.Sorted(slices.Values(offered)), ", "))
}
