package eks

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
	"github.com/planner/planner/tasks/aws"
)

// Update makes one kind of change at a time, which is all that EKS takes, and the upgrade last.
func (k Cluster) Update(ctx context.Context, c *aws.Client, _ eksClusterObject) (eksClusterObject, error) {
	current, err := settled(ctx, func(ctx context.Context) (eksClusterObject, Progress, []string, error) { return rereadEKS(ctx, c) })
	if err != nil {
		return current, err
	}
	had := current.Spec
	var steps []func(context.Context) (*types.Update, error)
	configure := func(in eks.UpdateClusterConfigInput) {
		steps = append(steps, func(ctx context.Context) (*types.Update, error) {
			in.Name = &c.Cluster
			started, err := service(c).UpdateClusterConfig(ctx, &in)
			return awsapi.OrZero(started).Update, err
		})
	}
	for _, in := range k.configChanges(had) {
		configure(in)
	}
	if k.SecretsKey != had.SecretsKey {
		steps = append(steps, func(ctx context.Context) (*types.Update, error) {
			started, err := service(c).AssociateEncryptionConfig(ctx, &eks.AssociateEncryptionConfigInput{ClusterName: &c.Cluster, EncryptionConfig: k.encryption()})
			return awsapi.OrZero(started).Update, err
		})
	}
	if k.Version != had.Version {
		steps = append(steps, func(ctx context.Context) (*types.Update, error) {
			started, err := service(c).UpdateClusterVersion(ctx, &eks.UpdateClusterVersionInput{Name: &c.Cluster, Version: &k.Version})
			return awsapi.OrZero(started).Update, err
		})
	}
	if k.UpgradePolicy != had.UpgradePolicy { // after the version, since one that is in extended support cannot leave it
		configure(eks.UpdateClusterConfigInput{UpgradePolicy: k.upgradePolicy()})
	}
	for _, step := range steps {
		if err := updateEKS(ctx, c, eks.DescribeUpdateInput{}, step); err != nil {
			return current, err
		}
	}
	if err := retagEKS(ctx, c, current.Out, current.Name, had.Tags, k.Tags); err != nil {
		return current, err
	}
	return settled(ctx, func(ctx context.Context) (eksClusterObject, Progress, []string, error) { return rereadEKS(ctx, c) })
}

func (k Cluster) configChanges(had Cluster) (changes []eks.UpdateClusterConfigInput) {
	add := func(differs bool, change eks.UpdateClusterConfigInput) {
		if differs {
			changes = append(changes, change)
		}
	}
	now, then := k.Endpoint, had.Endpoint
	add(now.Public != then.Public || now.Private != then.Private || !awsapi.SameSet(now.Ranges, then.Ranges), eks.UpdateClusterConfigInput{
		ResourcesVpcConfig: &types.VpcConfigRequest{EndpointPublicAccess: &now.Public, EndpointPrivateAccess: &now.Private, PublicAccessCidrs: now.Ranges},
	})
	add(!awsapi.SameSet(awsapi.Texts(k.Subnets), awsapi.Texts(had.Subnets)) || !awsapi.SameSet(awsapi.Texts(k.SecurityGroups), awsapi.Texts(had.SecurityGroups)), eks.UpdateClusterConfigInput{
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: awsapi.Texts(k.Subnets), SecurityGroupIds: append([]string{}, awsapi.Texts(k.SecurityGroups)...)},
	})
	add(!awsapi.SameSet(k.Logging, had.Logging), eks.UpdateClusterConfigInput{Logging: k.logging()})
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
func (k Cluster) Review(p engine.Proposal[Cluster, string]) (verdict engine.Verdict) {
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
	case k.Zones.IsKnown() && !awsapi.SameSet(k.Zones.Get(), had.Zones.Get()):
		verdict.Refusal = "a control plane stays in its zones; list its subnets in " + strings.Join(had.Zones.Get(), ", ") + " as the API's own"
	case step == 1:
		verdict.Notes = []string{"upgrades the control plane, ahead of its groups; planner cannot undo this"}
	case had.State != "":
		verdict.Notes = []string{"waits for EKS to finish"}
	}
	return verdict
}

// CheckVersion refuses one that EKS does not offer, unless the cluster has it.
func CheckVersion(ctx context.Context, c *aws.Client, version string) error {
	if cluster, err := describeEKS(ctx, c); err != nil || sdk.ToString(awsapi.OrZero(cluster).Version) == version {
		return err
	}
	in := &eks.DescribeClusterVersionsInput{}
	found, err := awsapi.Pages(ctx, service(c).DescribeClusterVersions, in, &in.NextToken, func(page *eks.DescribeClusterVersionsOutput) ([]types.ClusterVersionInformation, *string) {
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
