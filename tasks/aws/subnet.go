package aws

import (
	"context"
	"fmt"
	"net/netip"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A Subnet is a range of a VPC in one zone. It is never replaced, since whatever is in it would have to move first.
type Subnet struct {
	VPC  engine.Value[engine.ID[VPC]] `plan:"vpc,immutable"`
	Zone string                       `plan:"zone,immutable"`
	CIDR netip.Prefix                 `plan:"cidr,immutable"`
	Tags Tags                         `plan:"tags,update,detail"`
	// PublicIPs gives each new machine a public address, which a managed group in a public subnet requires.
	PublicIPs bool `plan:"publicIPs,update,omitempty"`
	// Neighbours are the subnets that the VPC has now.
	Neighbours engine.Value[[]FoundSubnet] `plan:"-"`
}

type subnetObject = engine.Object[Subnet, struct{}]

// Kind implements engine.Kind.
func (Subnet) Kind() string { return "aws.Subnet" }

func (c *Client) subnets(ctx context.Context, filters ...types.Filter) ([]types.Subnet, error) {
	in := &ec2.DescribeSubnetsInput{Filters: filters}
	return awsapi.Pages(ctx, c.ec2().DescribeSubnets, in, &in.NextToken,
		func(page *ec2.DescribeSubnetsOutput) ([]types.Subnet, *string) { return page.Subnets, page.NextToken })
}

// List implements engine.Kind.
func (Subnet) List(ctx context.Context, c *Client) ([]subnetObject, error) {
	subnets, err := c.subnets(ctx, c.ownedFilter())
	return Collect(c, subnets, err, func(subnet types.Subnet) (subnetObject, AllTags) {
		tags := ec2Tags(subnet.Tags)
		spec := Subnet{
			VPC:       awsapi.Known[VPC](subnet.VpcId),
			Zone:      sdk.ToString(subnet.AvailabilityZone),
			CIDR:      awsapi.Prefix(subnet.CidrBlock),
			Tags:      tags.Wanted(),
			PublicIPs: sdk.ToBool(subnet.MapPublicIpOnLaunch),
		}
		return subnetObject{ID: awsapi.IDOf[Subnet](subnet.SubnetId), Spec: spec, Unfinished: subnetDrift(subnet)}, tags
	})
}

// Create is safe to repeat, since EC2 refuses a second subnet with the same range.
func (s Subnet) Create(ctx context.Context, c *Client, request engine.Request) (subnetObject, error) {
	_, err := c.ec2().CreateSubnet(ctx, &ec2.CreateSubnetInput{
		VpcId:             awsapi.Text(s.VPC),
		AvailabilityZone:  &s.Zone,
		CidrBlock:         new(s.CIDR.String()),
		TagSpecifications: c.TagsFor(request.Name, s.Tags).on(types.ResourceTypeSubnet),
	})
	if awsapi.Code(err) == "InvalidSubnet.Range" { // the VPC may have only just gained the range
		err = engine.NotVisible(err)
	}
	return CreatedByName(ctx, c, s, request.Name, "", err, "InvalidSubnet.Conflict")
}

// Update implements engine.Updater.
func (s Subnet) Update(ctx context.Context, c *Client, current subnetObject) (subnetObject, error) {
	if s.PublicIPs != current.Spec.PublicIPs {
		_, err := c.ec2().ModifySubnetAttribute(ctx, &ec2.ModifySubnetAttributeInput{
			SubnetId:            new(string(current.ID)),
			MapPublicIpOnLaunch: &types.AttributeBooleanValue{Value: &s.PublicIPs},
		})
		if err != nil {
			return current, err
		}
	}
	if err := undoSubnetDrift(ctx, c, current); err != nil {
		return current, err
	}
	current.Unfinished = nil
	return updateEC2(ctx, c, current, s, current.Spec.Tags, s.Tags)
}

// Delete implements engine.Kind.
func (Subnet) Delete(ctx context.Context, c *Client, object subnetObject) error {
	id := string(object.ID)
	if err := c.releaseInterfaces(ctx, awsapi.Filter("subnet-id", id)); err != nil {
		return err
	}
	_, err := c.ec2().DeleteSubnet(ctx, &ec2.DeleteSubnetInput{SubnetId: &id})
	return awsapi.UnlessMissing(err)
}

// Review implements engine.Reviewer.
func (s Subnet) Review(p engine.Proposal[Subnet, struct{}]) (verdict engine.Verdict) {
	if p.Action != engine.Create || !s.Neighbours.IsKnown() {
		return verdict
	}
	const overlaps = "%s overlaps %s (%s), and the two cannot both exist; choose another range, or give a renamed subnet its name back"
	for _, other := range s.Neighbours.Get() {
		if other.CIDR.Overlaps(s.CIDR) && other.Task != p.Name {
			verdict.Refusal = fmt.Sprintf(overlaps, s.CIDR, other.ID, other.CIDR)
		}
	}
	return verdict
}
