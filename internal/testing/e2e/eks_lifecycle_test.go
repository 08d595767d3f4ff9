//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/testing/testrig"
)

const eksctlFile = `apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: NAME, region: eu-west-1, version: "1.33"}
cloudWatch: {clusterLogging: {enableTypes: [audit], logRetentionInDays: 7}}
iam:
  withOIDC: true
  serviceAccounts: [{metadata: {name: web, namespace: shop}, wellKnownPolicies: {awsLoadBalancerController: true}}]
  podIdentityAssociations: [{namespace: shop, serviceAccountName: reports, wellKnownPolicies: {externalDNS: true}}]
accessConfig:
  accessEntries: [{principalARN: "arn:aws:iam::111122223333:role/ci", kubernetesGroups: [deployers]}]
nodeGroups:
  - {name: own, minSize: 1, desiredCapacity: 3, maxSize: 4, privateNetworking: true, ssh: {allow: true}}
managedNodeGroups:
  - {name: web, minSize: 1, desiredCapacity: 2, maxSize: 6, instanceType: m5.large, preBootstrapCommands: [echo one]}
  - {name: fabric, amiFamily: Ubuntu2404, instanceType: c5n.18xlarge, efaEnabled: true}
`

func TestAnEksctlFile(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), eksctlFile)
	c.write(".ssh/id_rsa.pub", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA me")
	c.serveEKS()
	empty := c.account.Inventory()

	c.step("it is made, and kubectl logs in by planner's token", func(t *testing.T) {
		testrig.Contains(t, c.converge("--verbose"),
			"max pods is 29, limited by m5.large", "aws.PlacementGroup/fabric", "nodes-fabric-all-to-nodes-fabric")
		output, err := c.asUser("-n", "shop", "get", "serviceaccount", "web", "-o", "yaml")
		testrig.Must(t, err)
		testrig.Contains(t, output, "eks.amazonaws.com/role-arn: arn:aws:iam::"+c.account.ID+":role/planner/")
		testrig.Lacks(t, c.read("kubeconfig"), "token:", "key-data")
		c.with(func() { output, _ = c.asUser("get", "nodes") }, "AWS_SECRET_ACCESS_KEY=another")
		testrig.Contains(t, output, "logged in")
		// EKS has chosen a range that the preview did not have.
		testrig.Contains(t, string(c.instances("own")[0].UserData), awsrig.EKSHost, "172.20.0.0/16")
		testrig.Contains(t, c.ok("status"), c.instances("own")[0].ID, "Ready", "shop/reports")
	})

	c.step("its outputs are the account's own, and kubectl logs in by a merged context", func(*testing.T) { c.expectOutputsOfEKS() })

	c.step("its Nodes are read back, and only through the cluster's own kubeconfig", func(*testing.T) {
		id := c.instances("own")[0].ID
		c.expectNodeReadBack("ip-"+id+".internal", "alpha.eksctl.io/nodegroup-name", "planner apply --replace "+id)
		c.expectManagedNodeReadBack("web")
		c.ok("plan", "--detailed-exitcode", "--kubeconfig", "kubeconfig")
		c.expectAnotherClusterRefused()
	})

	c.step("an autoscaler's size is not drift, and the file's own takes effect", func(t *testing.T) {
		_, err := c.eks().UpdateNodegroupConfig(t.Context(), &eks.UpdateNodegroupConfigInput{
			ClusterName: &c.name, NodegroupName: new("web"), ScalingConfig: &types.NodegroupScalingConfig{DesiredSize: new(int32(5))},
		})
		testrig.Must(t, err)
		c.account.FinishEKSWork()
		c.expectNoChanges()
		c.edit("desiredCapacity: 2", "desiredCapacity: 4")
		c.edit("desiredCapacity: 3", "desiredCapacity: 2")
		for _, i := range c.instances("own") {
			c.runPodOn("ip-"+i.ID+".internal", "on-"+i.ID)
		}
		testrig.Contains(t, c.converge("--allow-delete"), "goes from 5 nodes to 4", "drains and terminates i-")
		testrig.Equal(t, "the size", *c.managedGroups()["web"].ScalingConfig.DesiredSize, 4)
		left := c.instances("own")
		pods := c.plane.Run("get", "pods", "-o", "jsonpath={.items[*].metadata.name}")
		testrig.Equal(t, "the pods", pods, "on-"+left[0].ID+" on-"+left[1].ID)
	})

	c.step("new user data replaces the nodes, on the same image; a failure is reported, and tried again", func(t *testing.T) {
		before := c.managedGroups()["web"]
		c.edit("echo one", "echo two")
		c.account.SetFaults(awsrig.Faults{FailNodes: "Reached max retries while trying to evict pods"})
		testrig.Contains(t, c.refused("apply", "--yes"), "eks.NodeGroup/web", "trying to evict pods")
		c.account.SetFaults(awsrig.Faults{})
		plan, writes := c.applied()
		testrig.Contains(t, plan, "EKS drains and replaces every node")
		testrig.Equal(t, "the writes", writes, "UpdateNodegroupVersion")
		after := c.managedGroups()["web"]
		testrig.Equal(t, "the release", after.ReleaseVersion, before.ReleaseVersion)
		userData, _ := base64.StdEncoding.DecodeString(c.account.Do("//userData", "ec2:DescribeLaunchTemplateVersions",
			"LaunchTemplateId", *after.LaunchTemplate.Id, "LaunchTemplateVersion.1", *after.LaunchTemplate.Version)[0])
		testrig.Contains(t, string(userData), "echo two")
	})

	c.step("what EKS cannot do to a cluster is refused", func(*testing.T) {
		c.expectRefusal(`"1.33"`, `"1.35"`, "apply 1.34 first")
		c.expectRefusal(`"1.33"`, `"1.32"`, "does not roll a control plane back")
		c.expectRefusal(`"1.33"`, `"1.40"`, "does not offer 1.40")
		c.expectRefusal("iam:", "kubernetesNetworkConfig: {serviceIPv4CIDR: 10.9.0.0/16}\niam:", "serviceCIDR cannot change")
		c.expectRefusal("iam:", "addons: [{name: coredns, version: 9.9}]\niam:", "no version 9.9 of coredns")
		c.expectRefusal("name: own,", "name: own, iam: {instanceRoleName: other},", "would lose their way into the cluster")
	})

	c.step("an upgrade takes the control plane first, and its other changes one at a time", func(t *testing.T) {
		c.edit(`"1.33"}`, "\"1.34\"}\nupgradePolicy: {supportType: STANDARD}\nvpc: {clusterEndpoints: {privateAccess: true}}")
		plan, writes := c.applied("--allow-delete")
		testrig.Contains(t, plan, `"1.33" -> "1.34"`, awsrig.Image)
		order := regexp.MustCompile(`^UpdateClusterConfig UpdateClusterVersion UpdateClusterConfig( UpdateAddon| UpdateNodegroupVersion)+$`)
		if !order.MatchString(writes) {
			t.Fatalf("the writes: %s", writes)
		}
		testrig.Equal(t, "the groups' updates", strings.Count(writes, "UpdateNodegroupVersion"), 2)
		testrig.Equal(t, "the version", *c.managedGroups()["web"].Version, "1.34")
	})

	c.step("a role that is made again gets a new access entry", func(t *testing.T) {
		c.account.RemoveRole("nodes-own")
		testrig.Contains(t, c.converge(), "eks.AccessEntry/nodes-own (replace")
	})

	c.step("an earlier release is refused", func(*testing.T) {
		c.expectRefusal("m5.large", "m5.large, releaseVersion: 1.34.0-20250101", "back to an earlier release")
	})

	c.step("another type makes a new group first, as large as the old one; one that fails leaves the old one", func(t *testing.T) {
		c.edit("m5.large", "m7g.large")
		c.account.SetFaults(awsrig.Faults{FailNodes: "Instances failed to join the kubernetes cluster"})
		testrig.Contains(t, c.refused("apply", "--yes"), "failed to join")
		testrig.Equal(t, "the old group", c.managedGroups()["web"].Status, types.NodegroupStatusActive)
		c.account.SetFaults(awsrig.Faults{})
		_, writes := c.applied()
		testrig.Equal(t, "the writes", writes, "CreateNodegroup DeleteNodegroup DeleteNodegroup")
		groups := c.managedGroups()
		delete(groups, "fabric")
		for _, group := range groups {
			summary := fmt.Sprint(len(groups), " ", group.AmiType, " ", *group.ScalingConfig.DesiredSize)
			testrig.Equal(t, "the groups", summary, "1 AL2023_ARM_64_STANDARD 4")
		}
	})

	c.step("removing groups takes --allow-delete, and the imported spec has no changes", func(t *testing.T) {
		c.write("cluster.yaml", regexp.MustCompile(`.*name: (own|fabric).*\n`).ReplaceAllString(c.read("cluster.yaml"), ""))
		testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
		c.converge("--allow-delete")
		pods := c.plane.Run("get", "pods", "-o", "jsonpath={.items}")
		testrig.Equal(t, "what is left", fmt.Sprint(len(c.managedGroups()), len(c.instances("own")), pods), "1 0[]")
		entries, err := c.eks().ListAccessEntries(t.Context(), &eks.ListAccessEntriesInput{ClusterName: &c.name})
		testrig.Must(t, err)
		testrig.Lacks(t, strings.Join(entries.AccessEntries, " "), "nodes-own", "nodes-fabric")
		c.write("cluster.yaml", c.ok("import"))
		c.expectNoChanges()
	})

	c.step("destroy leaves only the logs, and nothing of what the VPC CNI and the controllers made either", func(t *testing.T) {
		cluster, err := c.eks().DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: &c.name})
		testrig.Must(t, err)
		network := cluster.Cluster.ResourcesVpcConfig
		volume := c.account.PlantRemnants(c.name, *network.VpcId, network.SubnetIds[0], *network.ClusterSecurityGroupId)
		c.account.Do("", "ec2:CreateTags", "ResourceId.1", volume, "Tag.1.Key", "kubernetes.io/cluster/"+c.name, "Tag.1.Value", "owned")
		tags := awsrig.Tagged("network-interface", "cluster.k8s.amazonaws.com/name", c.name)
		c.account.Do("", "ec2:CreateNetworkInterface",
			append(tags, "SubnetId", network.SubnetIds[0], "SecurityGroupId.1", *network.ClusterSecurityGroupId)...)
		c.account.SetFaults(awsrig.Faults{Fargate: true})
		testrig.Contains(t, c.refused("destroy", "--yes", "--delete-volumes"), "Fargate", "delete them first")
		c.account.SetFaults(awsrig.Faults{})
		c.ok("destroy", "--yes", "--delete-volumes")
		c.expectDestroyed(c.withLogGroup(empty))
		c.expectMergedContextGone()
	})
}

// TestTheAWSExampleOnEKS changes its provider, and drops its control planes and its autoscaler.
func TestTheAWSExampleOnEKS(t *testing.T) {
	t.Parallel()
	input := regexp.MustCompile(`(?m)^ +clusterAutoscaler: .*\n`).ReplaceAllString(awsExampleOnBothArchitectures(t), "")
	input = regexp.MustCompile(`(?s)    - name: control.*?(    - name: )`).ReplaceAllString(input, "$1")
	c := newAWSCluster(t, awsrig.Start(t), strings.Replace(input, "aws:", "eks:", 1))
	c.name = "shop"
	c.serveEKS()
	empty := c.account.Inventory()
	testrig.Contains(t, c.converge("--verbose"),
		"eks.PodIdentity/kube-system/karpenter", "eks.AccessEntry/nodes-burst", "Addon/kube-system/cilium")
	testrig.Contains(t, c.plane.Run("get", "ec2nodeclass/burst", "-o", "json"), `"AL2023"`, awsrig.Image, awsrig.ArmImage)
	c.ok("destroy", "--yes")
	c.expectDestroyed(empty)
}

// TestAnEmptyPlanOnEKSMakesFewRequests gives the counts in docs/controller-scale.md.
func TestAnEmptyPlanOnEKSMakesFewRequests(t *testing.T) {
	testrig.Soak(t)
	c := newAWSCluster(t, awsrig.Start(t), `apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: NAME, region: eu-west-1, version: "1.33"}
managedNodeGroups: [{name: one}, {name: two}, {name: three}]
`)
	c.serveEKS()
	c.converge()
	const limit = 95
	requests := c.expectNoChanges()
	c.logRequests(requests)
	if len(requests) > limit {
		t.Errorf("the limit is %d", limit)
	}
}

func TestEKSMisbehaves(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), readFile(t, testrig.Root("examples/eks.yaml")), "--cloud-only")
	c.name, c.wrapper = "shop", append(c.wrapper, "PLANNER_STORE=")
	empty := c.account.Inventory()

	c.step("a zone that takes no control plane is refused", func(*testing.T) {
		c.expectRefusal("eu-west-1\n      zones: [eu-west-1a, eu-west-1b]", "us-east-1\n      zones: [us-east-1a, us-east-1e]",
			"no control plane in us-east-1e")
	})

	c.step("killed applies converge, through paging, throttling and lagging reads, with the default store", func(t *testing.T) {
		c.account.SetFaults(awsrig.Faults{PageSize: 2, ThrottleEvery: 23, Lag: time.Second})
		for _, progress := range []string{"eks.Cluster/", "eks.Addon/", "eks.NodeGroup/"} {
			apply, _ := c.applyUntil(progress, c.flags...)
			testrig.Must(t, apply.Process.Kill())
			testrig.Fails(t, apply.Wait(), "killed")
		}
		c.converge()
		c.account.SetFaults(awsrig.Faults{})
		testrig.Equal(t, "the groups", slices.Collect(maps.Keys(c.managedGroups())), []string{"general"})
		testrig.Contains(t, c.transcript.String(), "only this host can plan and apply")
	})

	c.step("a role with a name of its own outlives the renaming of its service account", func(t *testing.T) {
		c.edit("name: external-dns,", "name: external-dns, roleName: dns,")
		c.converge()
		c.edit("name: external-dns,", "name: renamed,")
		c.converge()
		testrig.Contains(t, c.account.Do("//AssumeRolePolicyDocument", "iam:GetRole", "RoleName", "dns")[0], "renamed")
	})

	c.step("a supplied launch template is judged in the plan", func(t *testing.T) {
		const data = "LaunchTemplateData."
		encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
		const mime = `MIME-Version: 1.0
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/x-shellscript
%s#!/bin/sh
ls
--b--
`
		var made []string
		supply := func(fields ...string) string {
			fields = append(fields, "LaunchTemplateName", fmt.Sprint("theirs", len(made)))
			id := c.account.Do("//launchTemplateId", "ec2:CreateLaunchTemplate", fields...)[0]
			made = append(made, id)
			c.account.Grant(iampolicy.Allow("ec2", "RunInstances", "*").If("ArnLike", "ec2:LaunchTemplate", "*/"+id))
			return fmt.Sprintf("  nodeGroups:\n    - {name: theirs, machineType: m5.large, launchTemplate: {id: %s}}\n", id)
		}
		for why, fields := range map[string][]string{
			"an instance profile":    {data + "IamInstanceProfile.Name", "a"},
			"a subnet":               {data + "NetworkInterface.1.SubnetId", "subnet-1"},
			"either the template or": {data + "InstanceType", "m5.large"},
			"no user data to join":   {data + "ImageId", awsrig.Image},
			"must be MIME":           {data + "UserData", encoded("#!/bin/sh\n")},
			"a blank line follows":   {data + "UserData", encoded(fmt.Sprintf(mime, ""))},
		} {
			c.expectRefusal("  nodeGroups:\n", supply(fields...), why)
		}
		c.edit("  nodeGroups:\n", supply(data+"UserData", encoded(fmt.Sprintf(mime, "\n"))))
		c.converge()
		testrig.Equal(t, "the version", *c.managedGroups()["theirs"].LaunchTemplate.Version, "1")
		c.ok("destroy", "--yes")
		testrig.Equal(t, "the account", c.account.Inventory(), c.withLogGroup(append(made, empty...)))
	})

	c.step("a cluster of eksctl's is left alone", func(t *testing.T) {
		trust := strings.Replace(awsrig.TrustMachines, "ec2.", "eks.", 1)
		c.account.Do("", "iam:CreateRole", "RoleName", "theirs", "AssumeRolePolicyDocument", trust)
		role := "arn:aws:iam::" + c.account.ID + ":role/theirs"
		subnets := c.account.Do("//subnetId", "ec2:DescribeSubnets")
		c.account.PlantEKSCluster(c.name, role, subnets, map[string]string{"alpha.eksctl.io/cluster-name": c.name})
		c.account.Requests()
		for _, command := range [][]string{{"plan"}, {"apply", "--yes"}, {"destroy", "--yes"}, {"destroy", "--yes", "--lost-store"}} {
			testrig.Contains(t, c.refused(command...), "a cluster named shop in eu-west-1 that eksctl runs", "planner adopt shop")
		}
		testrig.Equal(t, "the writes", writesIn(c.account.Requests()), "")
	})
}

func TestEKSInAVPCThatExists(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), "", "--cloud-only") // This cluster has no API server.
	vpc := c.account.Do("//vpcId", "ec2:CreateVpc", "CidrBlock", "10.0.0.0/16")[0]
	var subnets []string
	for i, zone := range []string{"a", "b"} {
		made := c.account.Do("//subnetId", "ec2:CreateSubnet",
			"VpcId", vpc, "CidrBlock", fmt.Sprintf("10.0.%d.0/24", i), "AvailabilityZone", awsrig.Region+zone)
		subnets = append(subnets, made...)
	}
	before, theirs := c.account.Inventory(), c.account.Snapshot()
	c.write("cluster.yaml", fmt.Sprintf(`{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: %s, region: eu-west-1},
  vpc: {subnets: {public: {eu-west-1a: {id: %s}, other: {id: %s}}}}, managedNodeGroups: [{name: web}]}`, c.name, subnets[0], subnets[1]))
	testrig.Contains(t, c.refused("plan"), "vpc.subnets.public.other", "MapPublicIpOnLaunch")
	c.edit("public:", "private:")
	c.edit("name: web", "name: web, privateNetworking: true")
	testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "ec2:CreateSecurityGroup", "vpc/"+vpc)
	c.account.Lend(vpc)
	testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "ec2:RunInstances", "subnet/subnet-")
	c.account.Lend(subnets...)
	c.converge()
	c.edit("vpc: {", "vpc: {id: "+vpc+", ")
	c.edit("id: "+subnets[1], "cidr: 10.0.1.0/24")
	c.expectNoChanges()
	found := c.outputs()
	testrig.Equal(t, "the VPC's outputs", slices.Concat(found["vpc.id"], found["vpc.cidrs"]), []string{vpc, "10.0.0.0/16"})
	testrig.Equal(t, "the private subnets", found["subnets.private"], slices.Sorted(slices.Values(subnets)))
	c.ok("destroy", "--yes")
	c.expectDestroyed(before)
	testrig.Equal(t, "what was there before", c.account.Snapshot(), theirs)
}
