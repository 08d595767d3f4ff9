package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A RouteTable belongs to one subnet. A route that someone else has added is left alone.
type RouteTable struct {
	VPC    engine.Value[engine.ID[VPC]]    `plan:"vpc,immutable"`
	Subnet engine.Value[engine.ID[Subnet]] `plan:"subnet,update"`
	// Routes are by destination.
	Routes map[string]Route `plan:"routes,update"`
	Tags   Tags             `plan:"tags,update,detail"`
}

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

// routesMark is the mark of a table's Routes.
const routesMark = "planner/routes"

// Associations are a RouteTable's output.
type Associations struct{ bySubnet map[string]string }

type routeTableObject = engine.Object[RouteTable, Associations]

// Kind implements engine.Kind.
func (RouteTable) Kind() string { return "aws.RouteTable" }

// List implements engine.Kind.
func (RouteTable) List(ctx context.Context, c *Client) ([]routeTableObject, error) {
	in := &ec2.DescribeRouteTablesInput{Filters: []types.Filter{c.ownedFilter()}}
	tables, err := awsapi.Pages(ctx, c.ec2().DescribeRouteTables, in, &in.NextToken,
		func(page *ec2.DescribeRouteTablesOutput) ([]types.RouteTable, *string) {
			return page.RouteTables, page.NextToken
		})
	return Collect(c, tables, err, readRouteTable)
}

func readRouteTable(table types.RouteTable) (routeTableObject, AllTags) {
	tags := ec2Tags(table.Tags)
	associations := map[string]string{}
	for _, association := range table.Associations {
		if association.SubnetId != nil {
			associations[*association.SubnetId] = *association.RouteTableAssociationId
		}
	}
	// If someone has given the table a second subnet, the plan shows both.
	subnets := strings.Join(slices.Sorted(maps.Keys(associations)), ", ")
	routes := map[string]Route{}
	for _, r := range table.Routes {
		if destination := sdk.ToString(r.DestinationCidrBlock); tags.isMarked(routesMark, destination) {
			target := cmp.Or(r.NatGatewayId, r.GatewayId, r.TransitGatewayId, r.VpcPeeringConnectionId, r.InstanceId, r.NetworkInterfaceId)
			routes[destination] = RouteTo(sdk.ToString(target))
		}
	}
	return routeTableObject{
		ID:   awsapi.IDOf[RouteTable](table.RouteTableId),
		Spec: RouteTable{VPC: awsapi.Known[VPC](table.VpcId), Subnet: awsapi.Known[Subnet](&subnets), Routes: routes, Tags: tags.Wanted()},
		Out:  Associations{bySubnet: associations},
	}, tags
}

// Create leaves the routes and the subnet to Update.
func (t RouteTable) Create(ctx context.Context, c *Client, request engine.Request) (routeTableObject, error) {
	in := &ec2.CreateRouteTableInput{
		VpcId:             awsapi.Text(t.VPC),
		TagSpecifications: c.TagsFor(request.Name, t.Tags).on(types.ResourceTypeRouteTable),
	}
	return createOnce(ctx, c, t, request.Name, func() (*string, error) {
		made, err := c.ec2().CreateRouteTable(ctx, in, noRetries)
		if err != nil {
			return nil, err
		}
		return made.RouteTable.RouteTableId, nil
	})
}

// Update implements engine.Updater.
func (t RouteTable) Update(ctx context.Context, c *Client, current routeTableObject) (routeTableObject, error) {
	id := string(current.ID)
	if err := t.setRoutes(ctx, c, id, current.Spec.Routes); err != nil {
		return current, err
	}
	subnet := string(t.Subnet.Get())
	if err := current.Out.disassociateExcept(ctx, c, subnet); err != nil {
		return current, err
	}
	if current.Out.bySubnet[subnet] == "" {
		if _, err := c.ec2().AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{RouteTableId: &id, SubnetId: &subnet}); err != nil {
			return current, err
		}
	}
	return updateEC2(ctx, c, current, t, current.Spec.Tags, t.Tags)
}

// setRoutes writes the mark after its deletes and before its creates, so that a route is marked for as long as it may exist.
func (t RouteTable) setRoutes(ctx context.Context, c *Client, id string, had map[string]Route) error {
	removed, added := awsapi.KeysWithout(had, t.Routes), awsapi.KeysWithout(t.Routes, had)
	for _, destination := range removed {
		_, err := c.ec2().DeleteRoute(ctx, &ec2.DeleteRouteInput{RouteTableId: &id, DestinationCidrBlock: &destination})
		if awsapi.UnlessMissing(err) != nil {
			return err
		}
	}
	if len(removed) > 0 || len(added) > 0 {
		if err := c.tagEC2(ctx, id, AllTags{routesMark: markOf(maps.Keys(t.Routes))}); err != nil {
			return err
		}
	}
	for _, destination := range slices.Sorted(maps.Keys(t.Routes)) {
		route := t.Routes[destination]
		if route.target() == had[destination].target() {
			continue
		}
		if err := route.put(ctx, c, id, destination, slices.Contains(added, destination)); err != nil {
			return err
		}
	}
	return nil
}

// put replaces the table's route to a destination. If isNew, it first tries to create one.
func (r Route) put(ctx context.Context, c *Client, table, destination string, isNew bool) error {
	in := &ec2.ReplaceRouteInput{
		RouteTableId:           &table,
		DestinationCidrBlock:   &destination,
		GatewayId:              r.targetIf("igw", "vgw"),
		NatGatewayId:           r.targetIf("nat"),
		TransitGatewayId:       r.targetIf("tgw"),
		VpcPeeringConnectionId: r.targetIf("pcx"),
		InstanceId:             r.targetIf("i"),
	}
	if isNew {
		_, err := c.ec2().CreateRoute(ctx, &ec2.CreateRouteInput{
			RouteTableId:           in.RouteTableId,
			DestinationCidrBlock:   in.DestinationCidrBlock,
			GatewayId:              in.GatewayId,
			NatGatewayId:           in.NatGatewayId,
			TransitGatewayId:       in.TransitGatewayId,
			VpcPeeringConnectionId: in.VpcPeeringConnectionId,
			InstanceId:             in.InstanceId,
		})
		if awsapi.Code(err) != "RouteAlreadyExists" {
			return err
		}
	}
	_, err := c.ec2().ReplaceRoute(ctx, in)
	return err
}

// disassociateExcept takes the table away from every subnet other than kept, which may be empty.
func (a Associations) disassociateExcept(ctx context.Context, c *Client, kept string) error {
	for subnet, id := range a.bySubnet {
		if subnet == kept {
			continue
		}
		_, err := c.ec2().DisassociateRouteTable(ctx, &ec2.DisassociateRouteTableInput{AssociationId: &id})
		if awsapi.UnlessMissing(err) != nil {
			return err
		}
	}
	return nil
}

// Delete implements engine.Kind.
func (RouteTable) Delete(ctx context.Context, c *Client, object routeTableObject) error {
	if err := c.awaitVacated(ctx, slices.Sorted(maps.Keys(object.Out.bySubnet))); err != nil {
		return err
	}
	if err := object.Out.disassociateExcept(ctx, c, ""); err != nil {
		return err
	}
	_, err := c.ec2().DeleteRouteTable(ctx, &ec2.DeleteRouteTableInput{RouteTableId: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}
