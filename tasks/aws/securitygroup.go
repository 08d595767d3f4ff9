package aws

import (
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A SecurityGroup lets everything out. Each rule for what it lets in is a task of its own.
type SecurityGroup struct {
	VPC  engine.Value[engine.ID[VPC]] `plan:"vpc,immutable"`
	Tags Tags                         `plan:"tags,update,detail"`
}

type securityGroupObject = engine.Object[SecurityGroup, struct{}]

// Kind implements engine.Kind.
func (SecurityGroup) Kind() string { return "aws.SecurityGroup" }

func (c *Client) securityGroups(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroup, error) {
	in := &ec2.DescribeSecurityGroupsInput{Filters: filters}
	return awsapi.Pages(ctx, c.ec2().DescribeSecurityGroups, in, &in.NextToken,
		func(page *ec2.DescribeSecurityGroupsOutput) ([]types.SecurityGroup, *string) {
			return page.SecurityGroups, page.NextToken
		})
}

// List implements engine.Kind.
func (SecurityGroup) List(ctx context.Context, c *Client) ([]securityGroupObject, error) {
	groups, err := c.securityGroups(ctx, c.ownedFilter())
	return Collect(c, groups, err, func(group types.SecurityGroup) (securityGroupObject, AllTags) {
		tags := ec2Tags(group.Tags)
		spec := SecurityGroup{VPC: awsapi.Known[VPC](group.VpcId), Tags: tags.Wanted()}
		object := securityGroupObject{ID: awsapi.IDOf[SecurityGroup](group.GroupId), Spec: spec}
		if !slices.ContainsFunc(group.IpPermissionsEgress, letsEverythingOut) {
			object.Unfinished = []engine.Work{engine.NeedsUpdate(egressPath, "restricted instead of open")}
		}
		return object, tags
	})
}

// egressPath is where a plan shows that the rule which EC2 gives each new group has been revoked.
const egressPath = "egress"

func letsEverythingOut(permission types.IpPermission) bool {
	isAnywhere := func(r types.IpRange) bool { return sdk.ToString(r.CidrIp) == anywhere }
	return sdk.ToString(permission.IpProtocol) == anyProtocol && slices.ContainsFunc(permission.IpRanges, isAnywhere)
}

// Create implements engine.Kind.
func (g SecurityGroup) Create(ctx context.Context, c *Client, request engine.Request) (securityGroupObject, error) {
	_, err := c.ec2().CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		VpcId:             awsapi.Text(g.VPC),
		GroupName:         new(c.Long(request.Name)),
		Description:       new(request.Name + " of " + c.Cluster),
		TagSpecifications: c.TagsFor(request.Name, g.Tags).on(types.ResourceTypeSecurityGroup),
	})
	return CreatedByName(ctx, c, g, request.Name, "", err, "InvalidGroup.Duplicate")
}

// Update implements engine.Updater.
func (g SecurityGroup) Update(ctx context.Context, c *Client, current securityGroupObject) (securityGroupObject, error) {
	if current.HasUnfinished(egressPath) {
		egress := SecurityGroupRule{Group: engine.Known(current.ID), Source: anywhere, Egress: true}
		_, err := egress.authorize(ctx, c, nil)
		if err != nil && awsapi.Code(err) != duplicateRule {
			return current, err
		}
	}
	current.Unfinished = nil
	return updateEC2(ctx, c, current, g, current.Spec.Tags, g.Tags)
}

// Delete implements engine.Kind.
func (SecurityGroup) Delete(ctx context.Context, c *Client, object securityGroupObject) error {
	id := string(object.ID)
	if err := c.releaseInterfaces(ctx, awsapi.Filter("group-id", id)); err != nil {
		return err
	}
	_, err := c.ec2().DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &id})
	return awsapi.UnlessMissing(err)
}
