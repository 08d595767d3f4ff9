package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

const (
	// anywhere is the range of every IPv4 address.
	anywhere = "0.0.0.0/0"
	// localTarget is the target of the routes within a VPC.
	localTarget = "local"
)

// A Route has one of its fields set, which is its target.
type Route struct {
	Gateway engine.Value[engine.ID[InternetGateway]] `plan:"gateway"`
	NAT     engine.Value[engine.ID[NATGateway]]      `plan:"nat"`
	Other   string                                   `plan:"target"`
}

// idPrefix returns the part of an EC2 ID that says what it is of, such as "igw".
func idPrefix(id string) string {
	prefix, _, _ := strings.Cut(id, "-")
	return prefix
}

// RouteTo returns the route to something that exists.
func RouteTo(id string) Route {
	switch idPrefix(id) {
	case "igw":
		return Route{Gateway: awsapi.Known[InternetGateway](&id)}
	case "nat":
		return Route{NAT: awsapi.Known[NATGateway](&id)}
	}
	return Route{Other: id}
}

func (r Route) target() string { return cmp.Or(string(r.Gateway.Get()), string(r.NAT.Get()), r.Other) }

// targetIf returns the target if its ID has one of the prefixes, and else nil.
func (r Route) targetIf(prefixes ...string) *string {
	if slices.Contains(prefixes, idPrefix(r.target())) {
		return new(r.target())
	}
	return nil
}

// readRoute returns a route's destination and the ID of its target.
func readRoute(r types.Route) (destination, target string) {
	destination = sdk.ToString(cmp.Or(r.DestinationCidrBlock, r.DestinationIpv6CidrBlock, r.DestinationPrefixListId))
	target = sdk.ToString(cmp.Or(r.NatGatewayId, r.TransitGatewayId, r.VpcPeeringConnectionId, r.InstanceId, r.NetworkInterfaceId,
		r.EgressOnlyInternetGatewayId, r.CarrierGatewayId, r.LocalGatewayId, r.CoreNetworkArn, r.GatewayId))
	return destination, target
}

// isLocal reports whether a route is for one of the VPC's own ranges. It can be led elsewhere, but not deleted.
func isLocal(r types.Route) bool {
	return r.Origin == types.RouteOriginCreateRouteTable || sdk.ToString(r.GatewayId) == localTarget
}

// isLeftAlone reports whether a route that planner did not add is for something else to keep. tags are its table's.
func (c *Client) isLeftAlone(r types.Route, tags AllTags) bool {
	ofEndpoint := r.DestinationPrefixListId != nil && idPrefix(sdk.ToString(r.GatewayId)) == "vpce"
	propagated := r.Origin != "" && r.Origin != types.RouteOriginCreateRoute
	// The cloud controller routes each node's pods only in a table that has been given the cluster's tag.
	ofController := r.InstanceId != nil && tags[c.KubernetesTag()] != ""
	// A task that wants a default route replaces this one. Any other leaves that route to someone else.
	isDefault := sdk.ToString(r.DestinationCidrBlock) == anywhere
	return ofEndpoint || propagated || ofController || isDefault
}

// destinationFields returns a destination in the one of a request's three fields that takes it.
func destinationFields(destination string) (ipv4, ipv6, prefixList *string) {
	switch {
	case idPrefix(destination) == "pl":
		return nil, nil, &destination
	case strings.Contains(destination, ":"):
		return nil, &destination, nil
	}
	return &destination, nil, nil
}

func (c *Client) deleteRoute(ctx context.Context, table, destination string) error {
	in := &ec2.DeleteRouteInput{RouteTableId: &table}
	in.DestinationCidrBlock, in.DestinationIpv6CidrBlock, in.DestinationPrefixListId = destinationFields(destination)
	_, err := c.ec2().DeleteRoute(ctx, in)
	return awsapi.UnlessMissing(err)
}

// put replaces the table's route to a destination. If isNew, it first tries to create one.
func (r Route) put(ctx context.Context, c *Client, table, destination string, isNew bool) error {
	in := &ec2.ReplaceRouteInput{
		RouteTableId:                &table,
		GatewayId:                   r.targetIf("igw", "vgw"),
		NatGatewayId:                r.targetIf("nat"),
		TransitGatewayId:            r.targetIf("tgw"),
		VpcPeeringConnectionId:      r.targetIf("pcx"),
		InstanceId:                  r.targetIf("i"),
		EgressOnlyInternetGatewayId: r.targetIf("eigw"),
		VpcEndpointId:               r.targetIf("vpce"),
		LocalTarget:                 awsapi.Optional(r.Other == localTarget),
	}
	in.DestinationCidrBlock, in.DestinationIpv6CidrBlock, in.DestinationPrefixListId = destinationFields(destination)
	if isNew {
		_, err := c.ec2().CreateRoute(ctx, &ec2.CreateRouteInput{
			RouteTableId:                in.RouteTableId,
			DestinationCidrBlock:        in.DestinationCidrBlock,
			DestinationIpv6CidrBlock:    in.DestinationIpv6CidrBlock,
			DestinationPrefixListId:     in.DestinationPrefixListId,
			GatewayId:                   in.GatewayId,
			NatGatewayId:                in.NatGatewayId,
			TransitGatewayId:            in.TransitGatewayId,
			VpcPeeringConnectionId:      in.VpcPeeringConnectionId,
			InstanceId:                  in.InstanceId,
			EgressOnlyInternetGatewayId: in.EgressOnlyInternetGatewayId,
			VpcEndpointId:               in.VpcEndpointId,
		})
		if awsapi.Code(err) != "RouteAlreadyExists" {
			return err
		}
	}
	_, err := c.ec2().ReplaceRoute(ctx, in)
	return err
}
