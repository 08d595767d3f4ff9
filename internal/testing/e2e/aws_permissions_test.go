//go:build e2e && linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/testing/testrig"
)

const anythingPolicy = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}`

// A holding is what one owner has in the account: the cluster shop, another cluster, or someone who does not use planner.
type holding struct{ vpc, group, instance, volume, template, role, issuer string }

// plantHolding makes one of each object, with the tag and the path of a cluster unless that is empty.
func plantHolding(a *awsrig.Account, cluster string) (h holding) {
	tag, folder := []string{"team", "accounts"}, "/"
	if cluster != "" {
		tag, folder = []string{"planner/cluster", cluster}, "/planner/eu-west-1/"+cluster+"/"
	}
	create := func(path, action, resource string, parameters ...string) string {
		return a.Do(path, "ec2:"+action, slices.Concat(awsrig.Tagged(resource, tag...), parameters)...)[0]
	}
	h.role = "role-" + tag[1]
	a.Do("", "iam:CreateRole", "RoleName", h.role, "Path", folder, "AssumeRolePolicyDocument", awsrig.TrustMachines)
	a.Do("", "iam:CreateInstanceProfile", "InstanceProfileName", h.role, "Path", folder)
	a.Do("", "iam:AddRoleToInstanceProfile", "InstanceProfileName", h.role, "RoleName", h.role)
	h.issuer = a.Do("//OpenIDConnectProviderArn", "iam:CreateOpenIDConnectProvider",
		"Url", "https://oidc.eks.eu-west-1.amazonaws.com/id/"+tag[1], "Tags.member.1.Key", tag[0], "Tags.member.1.Value", tag[1])[0]
	h.vpc = create("//vpcId", "CreateVpc", "vpc", "CidrBlock", "10.0.0.0/16")
	h.group = create("groupId", "CreateSecurityGroup", "security-group", "GroupName", h.role, "GroupDescription", "a")
	h.volume = create("volumeId", "CreateVolume", "volume", "AvailabilityZone", "eu-west-1a", "Size", "1")
	h.instance = create("//instanceId", "RunInstances", "instance", "ImageId", awsrig.Image, "MinCount", "1", "MaxCount", "1")
	const tags = "LaunchTemplateData.TagSpecification.1."
	h.template = create("//launchTemplateId", "CreateLaunchTemplate", "launch-template", "LaunchTemplateName", h.role,
		"LaunchTemplateData.ImageId", awsrig.Image, "LaunchTemplateData.IamInstanceProfile.Name", h.role,
		tags+"ResourceType", "instance", tags+"Tag.1.Key", tag[0], tags+"Tag.1.Value", tag[1])
	return h
}

func scalingGroupFrom(template, version string) []string {
	return []string{
		"autoscaling:CreateAutoScalingGroup", "AutoScalingGroupName", "planner-0123abcd-a.shop", "MinSize", "0", "MaxSize", "0",
		"AvailabilityZones.member.1", "eu-west-1a", "LaunchTemplate.LaunchTemplateId", template, "LaunchTemplate.Version", version,
	}
}

// callsOn returns calls that planner may make on what is its own, in an order in which each succeeds.
func callsOn(h holding, boundary string) [][]string {
	claim := []string{"Tag.1.Key", "planner/cluster", "Tag.1.Value", "shop"}
	return [][]string{
		append([]string{"ec2:CreateTags", "ResourceId.1", h.vpc}, claim...),
		append([]string{"ec2:CreateTags", "ResourceId.1", h.instance}, claim...),
		{"ec2:AuthorizeSecurityGroupIngress", "GroupId", h.group, "IpProtocol", "-1", "CidrIp", "0.0.0.0/0"},
		{"ec2:DeleteVpc", "VpcId", h.vpc},
		{"ec2:DeleteVolume", "VolumeId", h.volume},
		{"ec2:TerminateInstances", "InstanceId.1", h.instance},
		scalingGroupFrom(h.template, "1"),
		{"iam:TagRole", "RoleName", h.role, "Tags.member.1.Key", "planner/cluster", "Tags.member.1.Value", "shop"},
		{"iam:PutRolePermissionsBoundary", "RoleName", h.role, "PermissionsBoundary", boundary},
		{"iam:UpdateAssumeRolePolicy", "RoleName", h.role, "PolicyDocument", awsrig.TrustMachines},
		{"iam:RemoveRoleFromInstanceProfile", "InstanceProfileName", h.role, "RoleName", h.role},
		{"iam:DeleteRole", "RoleName", h.role},
		{"iam:DeleteOpenIDConnectProvider", "OpenIDConnectProviderArn", h.issuer},
	}
}

func TestWhatPlannersPoliciesRefuse(t *testing.T) {
	t.Parallel()
	a := awsrig.Start(t).NewAccount(t)
	a.Admit("shop")
	boundary := "arn:aws:iam::" + a.ID + ":policy/planner-boundary-shop"
	wide := a.Do("//Arn", "iam:CreatePolicy", "PolicyName", "wide", "PolicyDocument", anythingPolicy)[0]
	own, neighbour, stranger := plantHolding(a, "shop"), plantHolding(a, "blog"), plantHolding(a, "")
	expect := func(call []string, parts ...string) {
		t.Helper()
		testrig.Contains(t, strings.Join(call, " ")+": "+a.Try(call[0], call[1:]...), parts...)
	}
	const denied = "not authorized to perform: "
	for _, call := range slices.Concat(callsOn(stranger, boundary), callsOn(neighbour, boundary)) {
		expect(call, denied)
	}

	newRole := func(folder string, more ...string) []string {
		call := []string{"iam:CreateRole", "RoleName", "new", "Path", folder, "AssumeRolePolicyDocument", awsrig.TrustMachines}
		return append(call, more...)
	}
	const folder = "/planner/eu-west-1/shop/"
	a.Do("", "ec2:CreateLaunchTemplateVersion", "LaunchTemplateId", own.template, "LaunchTemplateData.ImageId", awsrig.Image,
		"LaunchTemplateData.IamInstanceProfile.Name", stranger.role, "LaunchTemplateData.TagSpecification.1.ResourceType", "instance",
		"LaunchTemplateData.TagSpecification.1.Tag.1.Key", "planner/cluster", "LaunchTemplateData.TagSpecification.1.Tag.1.Value", "shop")
	for _, refused := range []struct {
		call []string
		why  string
	}{
		{newRole(folder), "needs iam:PermissionsBoundary"},
		{newRole(folder, "PermissionsBoundary", wide), "needs iam:PermissionsBoundary"},
		{newRole("/", "PermissionsBoundary", boundary), "is for other resources"},
		{[]string{"iam:PutRolePolicy", "RoleName", own.role, "PolicyName", "a", "PolicyDocument", anythingPolicy}, "Boundary"},
		{[]string{"iam:AttachRolePolicy", "RoleName", own.role, "PolicyArn", wide}, "needs iam:PermissionsBoundary"},
		{[]string{"iam:PutRolePermissionsBoundary", "RoleName", own.role, "PermissionsBoundary", wide}, "needs iam:PermissionsBoundary"},
		{[]string{"iam:DeleteRolePermissionsBoundary", "RoleName", own.role}, "no statement has the action"},
		{[]string{"iam:CreatePolicyVersion", "PolicyArn", boundary, "PolicyDocument", anythingPolicy}, "no statement has the action"},
		{[]string{"iam:AddRoleToInstanceProfile", "InstanceProfileName", own.role, "RoleName", stranger.role}, denied + "iam:PassRole"},
		{scalingGroupFrom(own.template, "2"), denied + "iam:PassRole"},
		{scalingGroupFrom(own.template, "$Default"), "explicit deny"},
		{[]string{"ec2:CreateVpc", "CidrBlock", "10.0.0.0/16"}, "needs aws:RequestTag/planner/cluster"},
		{[]string{
			"iam:TagOpenIDConnectProvider", "OpenIDConnectProviderArn", stranger.issuer,
			"Tags.member.1.Key", "planner/cluster", "Tags.member.1.Value", "shop",
		}, "is for other resources"},
	} {
		expect(refused.call, denied, refused.why)
	}

	for _, call := range append(callsOn(own, boundary), newRole(folder, "PermissionsBoundary", boundary)) {
		testrig.Equal(t, "the refusal of "+call[0], a.Try(call[0], call[1:]...), "")
	}
}

func TestRolesWithoutABoundaryGetItInPlace(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), privateCluster(1), "--cloud-only")
	c.smallNodeup()
	boundary := "arn:aws:iam::" + c.account.ID + ":policy/planner-boundary-" + c.name
	c.account.Do("", "iam:DeletePolicy", "PolicyArn", boundary)
	testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "iam:CreateRole", "make the policy planner-boundary-"+c.name)
	c.with(func() { c.ok(c.args("apply", "--yes")...) }, "AWS_ACCESS_KEY_ID="+awsrig.AdminKey)
	c.expectNoChanges()
	machines := c.account.Instances()

	limit := iampolicy.Policy{"Read": iampolicy.Allow("s3", "GetObject", "*")}
	c.account.Do("", "iam:CreatePolicy", "PolicyName", "planner-boundary-"+c.name, "PolicyDocument", limit.String())
	testrig.Contains(t, c.converge(), "aws.Role/control-plane", "aws.Role/worker", boundary)
	testrig.Equal(t, "the machines", c.account.Instances(), machines)
}
