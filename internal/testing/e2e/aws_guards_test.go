//go:build e2e && linux

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// zonedCluster has one control plane, one NAT gateway, and a worker in the last of its zones.
const zonedCluster = `apiVersion: planner/v1
kind: Cluster
metadata: {name: NAME}
spec:
  provider:
    aws: {region: eu-west-1, zones: [eu-west-1b, eu-west-1c], singleNAT: true, etcdVolume: {size: 20, iops: 4000, throughput: 200}}
  network: {apiAccess: [10.0.0.0/8]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, count: 1, machineType: m7i.large}
    - {name: workers, count: 1, machineType: m7i.large, zones: [eu-west-1c]}
`

// tagsOf returns an EC2 object's tags, in pairs of key and value.
func (c *awsCluster) tagsOf(id string) (pairs []string) {
	filter := []string{"Filter.1.Name", "resource-id", "Filter.1.Value.1", id}
	values := c.account.Do("tagSet/item/value", "ec2:DescribeTags", filter...)
	for i, key := range c.account.Do("tagSet/item/key", "ec2:DescribeTags", filter...) {
		pairs = append(pairs, key, values[i])
	}
	return pairs
}

func (c *awsCluster) untag(id string, keys ...string) {
	for _, key := range keys {
		c.account.Do("", "ec2:DeleteTags", "ResourceId.1", id, "Tag.1.Key", key)
	}
}

var tagInCommand = regexp.MustCompile(`Key=([^\s,]+)(?:,Value=(\S+))?`)

// runRemedy does what the command in an error's text does to an EC2 object's tags.
func (c *awsCluster) runRemedy(text, command, id string) {
	c.t.Helper()
	testrig.Contains(c.t, text, command)
	_, rest, _ := strings.Cut(text, command)
	rest, _, _ = strings.Cut(rest, "\n")
	for _, tag := range tagInCommand.FindAllStringSubmatch(rest, -1) {
		if tag[2] == "" {
			c.untag(id, tag[1])
			continue
		}
		c.account.Do("", "ec2:CreateTags", "ResourceId.1", id, "Tag.1.Key", tag[1], "Tag.1.Value", tag[2])
	}
}

// expectUntouched runs a command that must be refused before it changes anything, and returns all that it printed.
func (c *awsCluster) expectUntouched(args ...string) string {
	c.t.Helper()
	c.account.Requests()
	keys := c.keysIn(c.bucket)
	stdout, stderr, err := c.run(args...)
	testrig.Fails(c.t, err, "exit status 1")
	isOfTheLock := func(request string) bool { return strings.HasPrefix(request, "s3:") }
	testrig.Equal(c.t, "the writes", writesIn(slices.DeleteFunc(c.account.Requests(), isOfTheLock)), "")
	testrig.Equal(c.t, "the store", c.keysIn(c.bucket), keys)
	return stdout + stderr
}

func TestPlannerDoesNotGuessOnAWS(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), zonedCluster, "--cloud-only")
	c.smallNodeup()
	empty := c.account.Inventory()
	c.ok(c.args("apply", "--yes")...)
	apply := c.args("apply", "--yes", "--allow-delete")
	volume, vpc := c.etcdVolumes()[0], c.named("//vpcId", "ec2:DescribeVpcs", "main")[0]
	copyVolume := func(from ...string) string {
		parameters := slices.Concat(awsrig.Tagged("volume", c.tagsOf(volume)...), from)
		return c.account.Do("volumeId", "ec2:CreateVolume", append(parameters, "AvailabilityZone", "eu-west-1b", "Size", "20")...)[0]
	}

	c.step("a backup that is restored with its tags", func(t *testing.T) {
		snapshot := c.account.Do("snapshotId", "ec2:CreateSnapshot", "VolumeId", volume)[0]
		twin := copyVolume("SnapshotId", snapshot)
		testrig.Contains(t, c.expectUntouched("destroy", "--yes"), volume, twin)
		refusal := c.expectUntouched(apply...)
		testrig.Contains(t, refusal, volume, twin, "from "+snapshot)
		c.runRemedy(refusal, "aws ec2 delete-tags --resources ID", twin)
		c.expectNoChanges()
		c.account.Do("", "ec2:DeleteVolume", "VolumeId", twin)
	})

	c.step("a blank duplicate goes with consent, and not the volume that a machine has", func(t *testing.T) {
		c.account.Do("", "ec2:AttachVolume", "VolumeId", volume, "InstanceId", c.instances("control")[0].ID, "Device", awsapi.EtcdDevice)
		twin := copyVolume()
		testrig.Contains(t, c.expectUntouched(c.args("apply", "--yes")...), "Volume/"+twin, "--allow-delete")
		c.ok(apply...)
		testrig.Equal(t, "the volumes", c.etcdVolumes(), []string{volume})
	})

	c.step("a lost tag is named with the command that puts it back", func(t *testing.T) {
		all := []string{awsapi.ClusterTag, awsapi.NameTag, awsapi.StoreTag, awsapi.FormatTag, "Name"}
		subnet := c.named("//subnetId", "ec2:DescribeSubnets", "private-eu-west-1b")[0]
		for _, lost := range []struct {
			id   string
			keys []string
		}{
			{volume, all[:1]}, {volume, all[2:3]}, {volume, all}, {vpc, all[:1]}, {vpc, all}, {subnet, all[1:2]},
		} {
			c.untag(lost.id, lost.keys...)
			refusal := c.expectUntouched(apply...)
			testrig.Contains(t, refusal, "has lost its ownership tag "+lost.keys[0])
			testrig.Lacks(t, refusal, "destroy")
			c.runRemedy(refusal, "aws ec2 create-tags --resources "+lost.id, lost.id)
		}
		c.expectNoChanges()
	})

	c.step("a subnet or a gateway that has lost every tag is known by its place", func(*testing.T) {
		subnet := c.named("//subnetId", "ec2:DescribeSubnets", "private-eu-west-1b")[0]
		gateway := c.named("//internetGatewayId", "ec2:DescribeInternetGateways", "main")[0]
		for _, id := range []string{subnet, gateway} {
			c.untag(id, awsapi.ClusterTag, awsapi.NameTag, awsapi.StoreTag, awsapi.FormatTag, "Name")
			c.runRemedy(c.expectUntouched(apply...), "aws ec2 create-tags --resources "+id, id)
		}
		c.expectNoChanges()
	})

	c.step("someone's version of a template with another role is undone, and no machine goes", func(t *testing.T) {
		before := c.account.Instances()
		template := c.named("//launchTemplateId", "ec2:DescribeLaunchTemplates", "workers")[0]
		c.account.Do("", "ec2:CreateLaunchTemplateVersion",
			"LaunchTemplateId", template, "SourceVersion", "1", "LaunchTemplateData.IamInstanceProfile.Name", "administrators")
		testrig.Contains(t, c.converge(), "administrators")
		testrig.Equal(t, "the new machines", newAmong(c.account.Instances(), before), nil)
	})

	c.step("a control plane's group that someone has enlarged keeps the machine with the volume", func(t *testing.T) {
		holder := c.instances("control")[0]
		group := []string{"AutoScalingGroupName", holder.ScalingGroup}
		c.account.Do("", "autoscaling:UpdateAutoScalingGroup", append(group, "MaxSize", "8", "DesiredCapacity", "8")...)
		c.account.Do("", "autoscaling:CreateOrUpdateTags", "Tags.member.1.ResourceId", holder.ScalingGroup,
			"Tags.member.1.ResourceType", "auto-scaling-group", "Tags.member.1.Key", awsapi.MemberTag, "Tags.member.1.Value", holder.Member,
			"Tags.member.1.PropagateAtLaunch", "false")
		testrig.Contains(t, c.converge(), "memberTag")
		testrig.Equal(t, "the control planes", c.instances("control"), []awsrig.Instance{holder})
	})

	c.step("a balancer's lost tag is named too, and a destroy does not leave it behind", func(t *testing.T) {
		const elb = "elasticloadbalancing:"
		arn := c.account.Do("//LoadBalancerArn", elb+"DescribeLoadBalancers")[0]
		c.account.Do("", elb+"RemoveTags", "ResourceArns.member.1", arn, "TagKeys.member.1", awsapi.ClusterTag)
		remedy := fmt.Sprintf("aws elbv2 add-tags --resource-arns %s --tags Key=planner/cluster,Value=%s ", arn, c.name)
		testrig.Contains(t, c.expectUntouched(apply...), remedy)
		testrig.Contains(t, c.expectUntouched("destroy", "--yes"), remedy)
		c.account.Do("", elb+"AddTags", "ResourceArns.member.1", arn, "Tags.member.1.Key", awsapi.ClusterTag, "Tags.member.1.Value", c.name)
	})

	c.step("a zone that is added in front moves neither the control plane nor the NAT gateway", func(t *testing.T) {
		c.edit("[eu-west-1b, eu-west-1c]", "[eu-west-1c, eu-west-1b]")
		c.expectNoChanges()
		c.edit("[eu-west-1c, eu-west-1b]", "[eu-west-1a, eu-west-1c, eu-west-1b]")
		testrig.Lacks(t, c.ok(c.args("plan")...), "aws.EtcdVolume", "aws.NATGateway", "aws.AutoScalingGroup")
		c.edit("[eu-west-1a, eu-west-1c, eu-west-1b]", "[eu-west-1b, eu-west-1c]")
	})

	c.step("a speed that leaves the spec goes back to its default", func(t *testing.T) {
		c.edit(", iops: 4000, throughput: 200", "")
		testrig.Contains(t, c.converge(), "iops", "throughput")
		testrig.Equal(t, "the IOPS", c.named("volumeSet/item/iops", "ec2:DescribeVolumes", "control"), []string{"3000"})
		testrig.Equal(t, "the throughput", c.named("volumeSet/item/throughput", "ec2:DescribeVolumes", "control"), []string{"125"})
	})

	c.step("destroy names what would block it, and deletes nothing", func(t *testing.T) {
		own := c.named("//subnetId", "ec2:DescribeSubnets", "private-eu-west-1c")[0]
		workers := c.named("securityGroupInfo/item/groupId", "ec2:DescribeSecurityGroups", "worker")[0]
		subnet := c.account.Do("//subnetId", "ec2:CreateSubnet", "VpcId", vpc, "CidrBlock", "172.20.240.0/24")[0]
		group := c.account.Do("groupId", "ec2:CreateSecurityGroup", "VpcId", vpc, "GroupName", "database", "GroupDescription", "data")[0]
		rule := c.account.Do("//securityGroupRuleId", "ec2:AuthorizeSecurityGroupIngress",
			"GroupId", group, "IpPermissions.1.IpProtocol", "-1", "IpPermissions.1.Groups.1.GroupId", workers)[0]
		card := c.account.Do("//networkInterfaceId", "ec2:CreateNetworkInterface", "SubnetId", own)[0]
		endpoint := c.account.Do("//vpcEndpointId", "ec2:CreateVpcEndpoint",
			"VpcId", vpc, "VpcEndpointType", "Gateway", "ServiceName", "com.amazonaws.eu-west-1.s3")[0]
		gateway := c.account.Do("//vpnGatewayId", "ec2:CreateVpnGateway", "Type", "ipsec.1")[0]
		c.account.Do("", "ec2:AttachVpnGateway", "VpcId", vpc, "VpnGatewayId", gateway)
		testrig.Contains(t, c.expectUntouched("destroy", "--yes"), "cannot be applied", subnet, group, rule, card, endpoint, gateway)

		c.account.Do("", "ec2:DetachVpnGateway", "VpcId", vpc, "VpnGatewayId", gateway)
		c.account.Do("", "ec2:DeleteVpcEndpoints", "VpcEndpointId.1", endpoint)
		c.account.Do("", "ec2:DeleteNetworkInterface", "NetworkInterfaceId", card)
		c.account.Do("", "ec2:DeleteSecurityGroup", "GroupId", group)
		c.account.Do("", "ec2:DeleteSubnet", "SubnetId", subnet)
	})

	c.step("a destroy that fails leaves the keys, and one that ends lists the driver's snapshots", func(t *testing.T) {
		taken := append(awsrig.Tagged("snapshot", awsapi.ClusterTag, c.name), "VolumeId", volume)
		snapshot := c.account.Do("snapshotId", "ec2:CreateSnapshot", taken...)[0]
		c.account.Do("", "ec2:DetachVolume", "VolumeId", volume, "InstanceId", c.instances("control")[0].ID, "Device", awsapi.EtcdDevice)
		c.account.SetFaults(awsrig.Faults{Deny: "ec2:DeleteVpc"})
		c.refused("destroy", "--yes")
		c.account.SetFaults(awsrig.Faults{})
		testrig.Contains(t, c.ok("destroy", "--yes"), "Keyset/kubernetes-ca", "This leaves the snapshot "+snapshot)
		c.expectDestroyed(empty)
	})
}

func TestRemovingAZoneMovesItsMachinesFirst(t *testing.T) {
	t.Parallel()
	// The control plane's balancers keep their one zone throughout, since moto refuses to take one down to that.
	spec := strings.NewReplacer(" singleNAT: true,", "", "control-plane,", "control-plane, zones: [eu-west-1b],").Replace(zonedCluster)
	c := newAWSCluster(t, awsrig.Start(t), spec)
	c.smallNodeup()
	c.firstApply()
	old := c.instances("workers")[0].ID
	c.runPodOn(old, "web")

	c.expectRefusal("zones: [eu-west-1b],", "zones: [eu-west-1c],", "a volume cannot leave eu-west-1b")
	c.edit("zones: [eu-west-1b, eu-west-1c]", "zones: [eu-west-1b]")
	c.edit(", zones: [eu-west-1c]", "")
	testrig.Contains(t, c.expectUntouched(c.args("apply", "--yes", "--allow-delete", "--cloud-only")...), old+" must first move")

	testrig.Contains(t, c.ok(c.args("apply", "--yes", "--allow-delete")...), "moves "+old)
	requests := c.account.Requests()
	order := []string{
		"autoscaling:SuspendProcesses", "autoscaling:UpdateAutoScalingGroup", "autoscaling:TerminateInstanceInAutoScalingGroup",
		"ec2:DeleteRouteTable", "ec2:DeleteNatGateway",
	}
	first := func(request string) int { return slices.Index(requests, request) }
	if first(order[0]) < 0 || !slices.IsSortedFunc(order, func(a, b string) int { return first(a) - first(b) }) {
		t.Errorf("the writes were %s", writesIn(requests))
	}
	testrig.Equal(t, "the pods", c.plane.Run("get", "pods", "-o", "name"), "")
	testrig.Equal(t, "the worker's zone", c.instances("workers")[0].Zone, "eu-west-1b")
	c.expectNoChanges()
}

func TestAnOfflinePlanShowsTheImageAndNotTheOrderOfZones(t *testing.T) {
	t.Parallel()
	c := &cluster{t: t, dir: t.TempDir()}
	c.write("cluster.yaml", strings.Replace(zonedCluster, "NAME", "shop", 1))
	before := c.ok("plan", "--offline", "--verbose")
	c.edit("[eu-west-1b, eu-west-1c]", "[eu-west-1c, eu-west-1b]")
	testrig.Equal(t, "the plan", c.ok("plan", "--offline", "--verbose"), before)
	c.edit("name: workers,", "name: workers, image: ubuntu/noble-2026,")
	testrig.Contains(t, c.ok("plan", "--offline", "--verbose"), "ubuntu/noble-2026")
}
