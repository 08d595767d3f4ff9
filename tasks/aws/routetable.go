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

// A RouteTable is one subnet's. A route that someone else has added is left alone.
type RouteTable struct {
	VPC    engine.Value[engine.ID[VPC]]    `plan:"vpc,immutable"`
	Subnet engine.Value[engine.ID[Subnet]] `plan:"subnet,update"`
	// Routes are by destination.
	Routes map[string]Route `plan:"routes,update"`
	Tags   Tags             `plan:"tags,update,detail"`
}

// A Route has one target.
type Route struct {
	Gateway engine.Value[engine.ID[InternetGateway]] `plan:"gateway"`
	NAT     engine.Value[engine.ID[NATGateway]]      `plan:"nat"`
	Other   string                                   `plan:"target"`
}

// RouteTo returns the route to something that exists, whose ID says what it is.
func RouteTo(id string) Route {
	switch kind, _, _ := strings.Cut(id, "-"); kind {
	case "igw":
		return Route{Gateway: awsapi.Known[InternetGateway](&id)}
	case "nat":
		return Route{NAT: awsapi.Known[NATGateway](&id)}
	}
	return Route{Other: id}
}

func (r Route) target() string { return cmp.Or(string(r.Gateway.Get()), string(r.NAT.Get()), r.Other) }

// targetIf returns the target if its ID has one of the prefixes.
func (r Route) targetIf(prefixes ...string) *string {
	if kind, _, _ := strings.Cut(r.target(), "-"); slices.Contains(prefixes, kind) {
		return new(r.target())
	}
	return nil
}

const routesMark = "planner/routes"

// Associations are a route table's, by subnet.
type Associations struct{ ids map[string]string }

type routeTableObject = engine.Object[RouteTable, Associations]

// Kind implements engine.Kind.
func (RouteTable) Kind() string { return "aws.RouteTable" }

// List implements engine.Kind.
func (RouteTable) List(ctx context.Context, c *Client) ([]routeTableObject, error) {
	in := &ec2.DescribeRouteTablesInput{Filters: c.ownedFilter()}
	tables, err := awsapi.Pages(ctx, c.ec2().DescribeRouteTables, in, &in.NextToken,
		func(page *ec2.DescribeRouteTablesOutput) ([]types.RouteTable, *string) {
			return page.RouteTables, page.NextToken
		})
	return Collect(c, tables, err, func(table types.RouteTable) (routeTableObject, AllTags) {
		tags := ec2Tags(table.Tags)
		object := routeTableObject{
			ID: awsapi.IDOf[RouteTable](table.RouteTableId), Out: Associations{map[string]string{}},
			Spec: RouteTable{VPC: awsapi.Known[VPC](table.VpcId), Routes: map[string]Route{}, Tags: tags.Wanted()},
		}
		for _, association := range table.Associations {
			if association.SubnetId != nil {
				object.Out.ids[*association.SubnetId] = *association.RouteTableAssociationId
			}
		}
		object.Spec.Subnet = awsapi.Known[Subnet](new(strings.Join(slices.Sorted(maps.Keys(object.Out.ids)), ", ")))
		for _, r := range table.Routes {
			if destination := sdk.ToString(r.DestinationCidrBlock); tags.marks(routesMark, destination) {
				object.Spec.Routes[destination] = RouteTo(sdk.ToString(cmp.Or(r.NatGatewayId, r.GatewayId, r.TransitGatewayId, r.VpcPeeringConnectionId, r.InstanceId, r.NetworkInterfaceId)))
			}
		}
		return object, tags
	})
}

// Create implements engine.Kind.
func (t RouteTable) Create(ctx context.Context, c *Client, request engine.Request) (routeTableObject, error) {
	return createOnce(ctx, c, t, request.Name, func() (*string, error) {
		made, err := c.ec2().CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: awsapi.Text(t.VPC), TagSpecifications: c.TagsFor(request.Name, t.Tags).on(types.ResourceTypeRouteTable)}, once)
		if err != nil {
			return nil, err
		}
		return made.RouteTable.RouteTableId, nil
	})
}

// Update implements engine.Updater.
func (t RouteTable) Update(ctx context.Context, c *Client, current routeTableObject) (routeTableObject, error) {
	id, subnet := string(current.ID), string(t.Subnet.Get())
	if err := t.setRoutes(ctx, c, id, current.Spec.Routes); err != nil {
		return current, err
	} else if err := current.Out.dissolve(ctx, c, subnet); err != nil {
		return current, err
	}
	if current.Out.ids[subnet] == "" {
		if _, err := c.ec2().AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{RouteTableId: &id, SubnetId: &subnet}); err != nil {
			return current, err
		}
	}
	return updateEC2(ctx, c, current, t, current.Spec.Tags, t.Tags)
}

// setRoutes has a route marked as planner's for as long as it may exist.
func (t RouteTable) setRoutes(ctx context.Context, c *Client, id string, current map[string]Route) error {
	had, wanted := slices.Sorted(maps.Keys(current)), slices.Sorted(maps.Keys(t.Routes))
	for _, destination := range awsapi.Without(had, wanted) {
		if _, err := c.ec2().DeleteRoute(ctx, &ec2.DeleteRouteInput{RouteTableId: &id, DestinationCidrBlock: &destination}); awsapi.UnlessMissing(err) != nil {
			return err
		}
	}
	if !slices.Equal(had, wanted) {
		if err := c.tagEC2(ctx, id, AllTags{routesMark: markOf(maps.Keys(t.Routes))}); err != nil {
			return err
		}
	}
	for _, destination := range wanted {
		r := t.Routes[destination]
		if current[destination].target() == r.target() {
			continue
		}
		in := &ec2.ReplaceRouteInput{
			RouteTableId: &id, DestinationCidrBlock: &destination, GatewayId: r.targetIf("igw", "vgw"), NatGatewayId: r.targetIf("nat"),
			TransitGatewayId: r.targetIf("tgw"), VpcPeeringConnectionId: r.targetIf("pcx"), InstanceId: r.targetIf("i"),
		}
		var err error
		if !slices.Contains(had, destination) {
			_, err = c.ec2().CreateRoute(ctx, &ec2.CreateRouteInput{
				RouteTableId: &id, DestinationCidrBlock: &destination, GatewayId: in.GatewayId, NatGatewayId: in.NatGatewayId,
				TransitGatewayId: in.TransitGatewayId, VpcPeeringConnectionId: in.VpcPeeringConnectionId, InstanceId: in.InstanceId,
			})
		}
		if slices.Contains(had, destination) || awsapi.Code(err) == "RouteAlreadyExists" {
			_, err = c.ec2().ReplaceRoute(ctx, in)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a Associations) dissolve(ctx context.Context, c *Client, butFor string) error {
	for subnet, id := range a.ids {
		if subnet == butFor {
			continue
		} else if _, err := c.ec2().DisassociateRouteTable(ctx, &ec2.DisassociateRouteTableInput{AssociationId: &id}); awsapi.UnlessMissing(err) != nil {
			return err
		}
	}
	return nil
}

// Delete implements engine.Kind.
func (RouteTable) Delete(ctx context.Context, c *Client, object routeTableObject) error {
	if err := object.Out.dissolve(ctx, c, ""); err != nil {
		return err
	}
	_, err := c.ec2().DeleteRouteTable(ctx, &ec2.DeleteRouteTableInput{RouteTableId: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}
