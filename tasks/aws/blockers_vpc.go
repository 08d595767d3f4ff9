package aws

import (
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// This file finds what others have added to a VPC. Its main route table and its default network ACL go with it.

// unlessDeleted adds something in a VPC to the holders.
func (s blockerSearch) unlessDeleted(found []holder, sort string, id, vpc *string) []holder {
	if s.deleted[*id] {
		return found
	}
	return append(found, holder{"the " + sort + " " + *id, []string{sdk.ToString(vpc)}})
}

func (s blockerSearch) otherSubnets(ctx context.Context) (found []holder, _ error) {
	subnets, err := s.subnets(ctx, awsapi.Filter("vpc-id", s.vpcs...))
	for _, subnet := range subnets {
		found = s.unlessDeleted(found, "subnet", subnet.SubnetId, subnet.VpcId)
	}
	return found, err
}

func (s blockerSearch) otherRouteTables(ctx context.Context) (found []holder, _ error) {
	tables, err := s.routeTablesWith(ctx, awsapi.Filter("vpc-id", s.vpcs...))
	for _, table := range tables {
		if !slices.ContainsFunc(table.Associations, func(a types.RouteTableAssociation) bool { return sdk.ToBool(a.Main) }) {
			found = s.unlessDeleted(found, "route table", table.RouteTableId, table.VpcId)
		}
	}
	return found, err
}

func (s blockerSearch) otherACLs(ctx context.Context) (found []holder, _ error) {
	in := &ec2.DescribeNetworkAclsInput{Filters: []types.Filter{awsapi.Filter("vpc-id", s.vpcs...)}}
	lists, err := awsapi.Pages(ctx, s.ec2().DescribeNetworkAcls, in, &in.NextToken,
		func(page *ec2.DescribeNetworkAclsOutput) ([]types.NetworkAcl, *string) {
			return page.NetworkAcls, page.NextToken
		})
	for _, list := range lists {
		if !sdk.ToBool(list.IsDefault) {
			found = s.unlessDeleted(found, "network ACL", list.NetworkAclId, list.VpcId)
		}
	}
	return found, err
}

func (s blockerSearch) otherInternetGateways(ctx context.Context) (found []holder, _ error) {
	gateways, err := s.internetGateways(ctx, awsapi.Filter("attachment.vpc-id", s.vpcs...))
	for _, gateway := range gateways {
		for _, attachment := range gateway.Attachments {
			found = s.unlessDeleted(found, "internet gateway", gateway.InternetGatewayId, attachment.VpcId)
		}
	}
	return found, err
}

func (s blockerSearch) otherVPNGateways(ctx context.Context) (found []holder, _ error) {
	answer, err := s.ec2().DescribeVpnGateways(ctx, &ec2.DescribeVpnGatewaysInput{})
	for _, gateway := range awsapi.OrZero(answer).VpnGateways {
		for _, attachment := range gateway.VpcAttachments {
			if attachment.State == types.AttachmentStatusAttached || attachment.State == types.AttachmentStatusAttaching {
				found = s.unlessDeleted(found, "VPN gateway", gateway.VpnGatewayId, attachment.VpcId)
			}
		}
	}
	return found, err
}

func (s blockerSearch) otherEgressGateways(ctx context.Context) (found []holder, _ error) {
	in := &ec2.DescribeEgressOnlyInternetGatewaysInput{}
	gateways, err := awsapi.Pages(ctx, s.ec2().DescribeEgressOnlyInternetGateways, in, &in.NextToken,
		func(page *ec2.DescribeEgressOnlyInternetGatewaysOutput) ([]types.EgressOnlyInternetGateway, *string) {
			return page.EgressOnlyInternetGateways, page.NextToken
		})
	for _, gateway := range gateways {
		for _, attachment := range gateway.Attachments {
			found = s.unlessDeleted(found, "egress-only gateway", gateway.EgressOnlyInternetGatewayId, attachment.VpcId)
		}
	}
	return found, err
}
