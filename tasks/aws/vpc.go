package aws

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A VPC is the cluster's own network.
type VPC struct {
	CIDR netip.Prefix `plan:"cidr,immutable"`
	// ExtraCIDRs can only be added to. Those that someone else has added are left alone.
	ExtraCIDRs   []string `plan:"extraCIDRs,update,set"`
	DNSHostnames bool     `plan:"dnsHostnames,update,detail"`
	Tags         Tags     `plan:"tags,update,detail"`
}

// rangesMark is the mark of a VPC's ExtraCIDRs.
const rangesMark = "planner/ranges"

type vpcObject = engine.Object[VPC, struct{}]

// Kind implements engine.Kind.
func (VPC) Kind() string { return "aws.VPC" }

func (c *Client) vpcs(ctx context.Context, filters ...types.Filter) ([]types.Vpc, error) {
	in := &ec2.DescribeVpcsInput{Filters: filters}
	return awsapi.Pages(ctx, c.ec2().DescribeVpcs, in, &in.NextToken,
		func(page *ec2.DescribeVpcsOutput) ([]types.Vpc, *string) { return page.Vpcs, page.NextToken })
}

// rangesOf returns the ranges that a VPC has or is gaining.
func rangesOf(vpc types.Vpc) (ranges []string) {
	for _, block := range vpc.CidrBlockAssociationSet {
		state := block.CidrBlockState.State
		if state == types.VpcCidrBlockStateCodeAssociated || state == types.VpcCidrBlockStateCodeAssociating {
			ranges = append(ranges, *block.CidrBlock)
		}
	}
	return ranges
}

// List implements engine.Kind.
func (VPC) List(ctx context.Context, c *Client) ([]vpcObject, error) {
	vpcs, err := c.vpcs(ctx, c.ownedFilter())
	objects, err := Collect(c, vpcs, err, func(vpc types.Vpc) (vpcObject, AllTags) {
		tags := ec2Tags(vpc.Tags)
		extra := slices.DeleteFunc(rangesOf(vpc), func(cidr string) bool { return !tags.isMarked(rangesMark, cidr) })
		spec := VPC{CIDR: awsapi.Prefix(vpc.CidrBlock), ExtraCIDRs: extra, Tags: tags.Wanted()}
		return vpcObject{ID: awsapi.IDOf[VPC](vpc.VpcId), Spec: spec}, tags
	})
	if err != nil {
		return nil, err
	}
	if err := forEach(objects, func(object *vpcObject) error { return c.readDNS(ctx, object) }); err != nil {
		return nil, err
	}
	return c.settleTwinVPCs(ctx, objects)
}

// dnsSupportWork is the work of turning the VPC's resolver on again, without which no machine finds the API server.
const dnsSupportWork = "dnsSupport"

func (c *Client) readDNS(ctx context.Context, object *vpcObject) error {
	describe := func(attribute types.VpcAttributeName) (ec2.DescribeVpcAttributeOutput, error) {
		found, err := c.ec2().DescribeVpcAttribute(ctx, &ec2.DescribeVpcAttributeInput{VpcId: new(string(object.ID)), Attribute: attribute})
		return awsapi.OrZero(found), err
	}
	return together(func() error {
		found, err := describe(types.VpcAttributeNameEnableDnsHostnames)
		object.Spec.DNSHostnames = sdk.ToBool(awsapi.OrZero(found.EnableDnsHostnames).Value)
		return err
	}, func() error {
		found, err := describe(types.VpcAttributeNameEnableDnsSupport)
		if !sdk.ToBool(awsapi.OrZero(found.EnableDnsSupport).Value) {
			object.Unfinished = append(object.Unfinished, engine.NeedsUpdate(dnsSupportWork, false))
		}
		return err
	})
}

// Create leaves ExtraCIDRs and DNSHostnames to Update.
func (v VPC) Create(ctx context.Context, c *Client, request engine.Request) (vpcObject, error) {
	in := &ec2.CreateVpcInput{
		CidrBlock:         new(v.CIDR.String()),
		TagSpecifications: c.TagsFor(request.Name, v.Tags).on(types.ResourceTypeVpc),
	}
	return createOnce(ctx, c, v, request.Name, func() (*string, error) {
		made, err := c.ec2().CreateVpc(ctx, in, noRetries)
		if err != nil {
			return nil, err
		}
		return made.Vpc.VpcId, nil
	})
}

// Update marks a range before it adds it, so that a kill between the two cannot leave one that looks like someone else's.
func (v VPC) Update(ctx context.Context, c *Client, current vpcObject) (vpcObject, error) {
	id := string(current.ID)
	had := current.Spec
	for _, cidr := range awsapi.Without(v.ExtraCIDRs, had.ExtraCIDRs) {
		if err := c.tagEC2(ctx, id, AllTags{rangesMark: markOf(slices.Values(v.ExtraCIDRs))}); err != nil {
			return current, err
		}
		if _, err := c.ec2().AssociateVpcCidrBlock(ctx, &ec2.AssociateVpcCidrBlockInput{VpcId: &id, CidrBlock: &cidr}); err != nil {
			return current, err
		}
	}
	if current.HasUnfinished(dnsSupportWork) {
		in := &ec2.ModifyVpcAttributeInput{VpcId: &id, EnableDnsSupport: &types.AttributeBooleanValue{Value: new(true)}}
		if _, err := c.ec2().ModifyVpcAttribute(ctx, in); err != nil {
			return current, err
		}
	}
	current.Unfinished = nil
	if v.DNSHostnames != had.DNSHostnames {
		in := &ec2.ModifyVpcAttributeInput{VpcId: &id, EnableDnsHostnames: &types.AttributeBooleanValue{Value: &v.DNSHostnames}}
		if _, err := c.ec2().ModifyVpcAttribute(ctx, in); err != nil {
			return current, err
		}
	}
	return updateEC2(ctx, c, current, v, had.Tags, v.Tags)
}

// Delete implements engine.Kind.
func (VPC) Delete(ctx context.Context, c *Client, object vpcObject) error {
	_, err := c.ec2().DeleteVpc(ctx, &ec2.DeleteVpcInput{VpcId: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}

// Review implements engine.Reviewer.
func (v VPC) Review(p engine.Proposal[VPC, struct{}]) (verdict engine.Verdict) {
	if removed := awsapi.Without(p.Current.Spec.ExtraCIDRs, v.ExtraCIDRs); len(removed) > 0 {
		verdict.Refusal = fmt.Sprintf("a range stays for the life of its VPC; put %s back", removed[0])
	}
	return verdict
}
