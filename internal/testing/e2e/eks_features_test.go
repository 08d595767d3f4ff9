//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

const eksctlFeatures = `apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: NAME, region: eu-west-1}
availabilityZones: [eu-west-1a, eu-west-1b]
privateCluster: {enabled: true}
autoModeConfig: {enabled: true}
remoteNetworkConfig: {remoteNodeNetworks: [{cidrs: [10.80.0.0/16]}], remotePodNetworks: [{cidrs: [10.81.0.0/16]}]}
identityProviders: [{type: oidc, name: staff, issuerURL: "https://login.example.test", clientID: kubernetes}]
accessConfig:
  accessEntries:
    - principalARN: arn:aws:iam::ACCOUNT:role/own-class
      type: EC2
      accessPolicies: [{policyARN: "arn:aws:eks::aws:cluster-access-policy/AmazonEKSAutoNodePolicy", accessScope: {type: cluster}}]
fargateProfiles:
  - {name: system, selectors: [{namespace: kube-system}]}
  - {name: batch, selectors: [{namespace: jobs, labels: {tier: low}}]}
`

func TestAnEksctlFileWithEKSsFeatures(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), eksctlFeatures, "--cloud-only")
	c.account.Do("", "iam:CreateRole", "RoleName", "own-class", "AssumeRolePolicyDocument", awsrig.TrustMachines)
	c.write("cluster.yaml", strings.Replace(c.read("cluster.yaml"), "ACCOUNT", c.account.ID, 1))
	empty := c.account.Inventory()
	describe := func(t *testing.T) *types.Cluster {
		answer, err := c.eks().DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: &c.name})
		testrig.Must(t, err)
		return answer.Cluster
	}

	c.step("it is made, with no way to the internet", func(t *testing.T) {
		plan := c.converge("--verbose")
		testrig.Contains(t, plan, "aws.VPCEndpoint/ecr.dkr", "eks.FargateProfile/batch", "eks.IdentityProvider/users")
		testrig.Lacks(t, plan, "aws.InternetGateway", "aws.NATGateway")
		cluster := describe(t)
		testrig.Equal(t, "the pools", cluster.ComputeConfig.NodePools, []string{"general-purpose", "system"})
		testrig.Equal(t, "the remote pods", cluster.RemoteNetworkConfig.RemotePodNetworks[0].Cidrs, []string{"10.81.0.0/16"})
		testrig.Equal(t, "the public endpoint", cluster.ResourcesVpcConfig.EndpointPublicAccess, false)
		testrig.Equal(t, "the endpoints' subnets", len(c.account.Do("//subnetIdSet/item", "ec2:DescribeVpcEndpoints")), 8)
		testrig.Equal(t, "the routes to S3", len(c.account.Do("//destinationPrefixListId", "ec2:DescribeRouteTables")), 2)
		dns, err := c.eks().DescribeAddon(t.Context(), &eks.DescribeAddonInput{ClusterName: &c.name, AddonName: new("coredns")})
		testrig.Must(t, err)
		testrig.Contains(t, *dns.Addon.ConfigurationValues, "computeType", "Fargate")
	})

	c.step("what ends pods or machines needs consent, and a profile's successor comes first", func(t *testing.T) {
		c.edit("tier: low", "tier: any")
		c.edit("autoModeConfig: {enabled: true}", "autoModeConfig: {enabled: true, nodePools: [system]}")
		testrig.Contains(t, c.ok(c.args("plan")...), "FargateProfile/batch", "stops its pods", "NodePool/general-purpose")
		testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "--allow-delete")
		_, writes := c.applied("--allow-delete")
		testrig.Equal(t, "the writes", writes, "UpdateClusterConfig CreateFargateProfile DeleteFargateProfile")
		c.expectRefusal("nodePools: [system]", "nodeRoleARN: 'arn:aws:iam::111122223333:role/other'", "Auto Mode's nodes cannot change")
	})

	c.step("destroy stops at another's profile, and not at its own endpoints or Auto Mode's machines", func(t *testing.T) {
		subnets := describe(t).ResourcesVpcConfig.SubnetIds
		c.account.LaunchAutoModeMachine(c.name, subnets[0])
		system, err := c.eks().DescribeFargateProfile(t.Context(), &eks.DescribeFargateProfileInput{
			ClusterName: &c.name, FargateProfileName: new("system"),
		})
		testrig.Must(t, err)
		_, err = c.eks().CreateFargateProfile(t.Context(), &eks.CreateFargateProfileInput{
			ClusterName:         &c.name,
			FargateProfileName:  new("theirs"),
			PodExecutionRoleArn: system.FargateProfile.PodExecutionRoleArn,
			Selectors:           system.FargateProfile.Selectors,
			Subnets:             subnets,
		})
		testrig.Must(t, err)
		c.account.FinishEKSWork()
		stdout, stderr, err := c.run("destroy", "--yes")
		testrig.Fails(t, err, "exit status 1")
		testrig.Contains(t, stdout+stderr, "the Fargate profile theirs")
		testrig.Equal(t, "the holders of the network", strings.Count(stdout+stderr, "is held by"), 0)
		theirs := &eks.DeleteFargateProfileInput{ClusterName: &c.name, FargateProfileName: new("theirs")}
		_, err = c.eks().DeleteFargateProfile(t.Context(), theirs)
		testrig.Must(t, err)
		c.account.FinishEKSWork()
		c.ok("destroy", "--yes")
		c.expectDestroyed(empty)
	})
}

func TestEndpointsInAVPCThatExists(t *testing.T) {
	t.Parallel()
	c := newOthersCluster(t, awsrig.Start(t), "--cloud-only")
	main := c.account.Do("routeTableSet/item/routeTableId", "ec2:DescribeRouteTables", "Filter.1.Name", "vpc-id", "Filter.1.Value.1", c.vpc)
	own := c.account.Do("//routeTableId", "ec2:CreateRouteTable", "VpcId", c.vpc)[0]
	c.account.Do("", "ec2:AssociateRouteTable", "RouteTableId", own, "SubnetId", c.private[0])
	c.account.Lend(main[0], own)
	before, theirs := c.account.Inventory(), c.account.Snapshot()
	c.write("cluster.yaml", fmt.Sprintf(`{apiVersion: planner/v1, kind: Cluster, metadata: {name: %s}, spec: {kubernetes: {version: "1.34"},
  provider: {eks: {region: eu-west-1, subnets: [{name: a, id: %s}, {name: b, id: %s}], vpcEndpoints: [s3, sts], autoMode: {}}}}}`,
		c.name, c.private[0], c.private[1]))
	c.expectRefusal("sts]", "stss]", "stss")
	c.converge()
	testrig.Contains(t, fmt.Sprint(c.account.Do("//routeTableIdSet/item", "ec2:DescribeVpcEndpoints")), main[0], own)
	c.ok("destroy", "--yes")
	c.expectDestroyed(before)
	testrig.Equal(t, "what was there before", c.account.Snapshot(), theirs)
}
