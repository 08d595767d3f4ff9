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
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A RouteTable belongs to one subnet. It has no routes but the VPC's own, its Routes, and those that isLeftAlone accepts.
type RouteTable struct {
	VPC    engine.Value[engine.ID[VPC]]    `plan:"vpc,immutable"`
	Subnet engine.Value[engine.ID[Subnet]] `plan:"subnet,update"`
	// Routes are by destination.
	Routes map[string]Route `plan:"routes,update"`
	Tags   Tags             `plan:"tags,update,detail"`
}

const (
	// routesMark is the mark of a table's Routes.
	routesMark = "planner/routes"
	// A plan shows under these paths the routes that others have added, and the VPC's own routes that they have led elsewhere.
	addedRoutes    = "addedRoutes"
	divertedRoutes = "divertedRoutes"
)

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
	return Collect(c, tables, err, c.readRouteTable)
}

func (c *Client) readRouteTable(table types.RouteTable) (routeTableObject, AllTags) {
	tags := ec2Tags(table.Tags)
	associations := map[string]string{}
	for _, association := range table.Associations {
		if user := cmp.Or(association.SubnetId, association.GatewayId); user != nil {
			associations[*user] = *association.RouteTableAssociationId
		}
	}
	// If someone has given the table a second subnet or a gateway, the plan shows both.
	subnets := strings.Join(slices.Sorted(maps.Keys(associations)), ", ")
	routes := map[string]Route{}
	var drift []engine.Work
	for _, r := range table.Routes {
		destination, target := readRoute(r)
		switch {
		case target == localTarget:
		case tags.isMarked(routesMark, destination):
			routes[destination] = RouteTo(target)
		case isLocal(r):
			drift = append(drift, stray(divertedRoutes, destination, target+" instead of "+localTarget))
		case !c.isLeftAlone(r, tags):
			drift = append(drift, stray(addedRoutes, destination, target))
		}
	}
	return routeTableObject{
		ID:   awsapi.IDOf[RouteTable](table.RouteTableId),
		Spec: RouteTable{VPC: awsapi.Known[VPC](table.VpcId), Subnet: awsapi.Known[Subnet](&subnets), Routes: routes, Tags: tags.Wanted()},
		Out:  Associations{bySubnet: associations},

		Unfinished: drift,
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
	if err := t.undoRoutes(ctx, c, current); err != nil {
		return current, err
	}
	subnet := string(t.Subnet.Get())
	if err := current.Out.disassociateExcept(ctx, c, subnet); err != nil {
		return current, err
	}
	if current.Out.bySubnet[subnet] == "" {
		if err := c.associate(ctx, id, subnet); err != nil {
			return current, err
		}
	}
	current.Unfinished = nil
	return updateEC2(ctx, c, current, t, current.Spec.Tags, t.Tags)
}

// setRoutes writes the mark after its deletes and before its creates, so that a route is marked for as long as it may exist.
func (t RouteTable) setRoutes(ctx context.Context, c *Client, id string, had map[string]Route) error {
	removed, added := awsapi.KeysWithout(had, t.Routes), awsapi.KeysWithout(t.Routes, had)
	for _, destination := range removed {
		if err := c.deleteRoute(ctx, id, destination); err != nil {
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

// undeclared returns the destinations under a path of a table's drift that Routes does not take over.
func (t RouteTable) undeclared(current routeTableObject, path string) []string {
	return awsapi.Without(strays(current.Unfinished, path), slices.Collect(maps.Keys(t.Routes)))
}

func (t RouteTable) undoRoutes(ctx context.Context, c *Client, current routeTableObject) error {
	for _, destination := range t.undeclared(current, addedRoutes) {
		if err := c.deleteRoute(ctx, string(current.ID), destination); err != nil {
			return err
		}
	}
	for _, destination := range t.undeclared(current, divertedRoutes) {
		if err := RouteTo(localTarget).put(ctx, c, string(current.ID), destination, false); err != nil {
			return err
		}
	}
	return nil
}

// associate gives a subnet a table. If someone has given it another, it swaps the two in one step.
func (c *Client) associate(ctx context.Context, table, subnet string) error {
	in := &ec2.DescribeRouteTablesInput{Filters: []types.Filter{awsapi.Filter("association.subnet-id", subnet)}}
	found, err := c.ec2().DescribeRouteTables(ctx, in)
	if err != nil {
		return err
	}
	for _, other := range found.RouteTables {
		for _, association := range other.Associations {
			if sdk.ToString(association.SubnetId) == subnet {
				return c.replaceAssociation(ctx, table, association.RouteTableAssociationId)
			}
		}
	}
	_, err = c.ec2().AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{RouteTableId: &table, SubnetId: &subnet})
	return err
}

func (c *Client) replaceAssociation(ctx context.Context, table string, id *string) error {
	_, err := c.ec2().ReplaceRouteTableAssociation(ctx, &ec2.ReplaceRouteTableAssociationInput{RouteTableId: &table, AssociationId: id})
	if awsapi.Code(err) == "InvalidAssociationID.NotFound" { // the other table's task has just ended it
		return engine.Transient(err)
	}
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

// Review implements engine.Reviewer.
func (t RouteTable) Review(p engine.Proposal[RouteTable, Associations]) (verdict engine.Verdict) {
	if p.Action != engine.Update {
		return verdict
	}
	for _, destination := range slices.Concat(t.undeclared(p.Current, addedRoutes), t.undeclared(p.Current, divertedRoutes)) {
		verdict.Losses = append(verdict.Losses, loss.AddedRoute(p.Name, destination))
		verdict.Notes = []string{"to keep a route that someone else added, declare it in the routes of the provider or of the subnet"}
	}
	users := p.Current.Out.bySubnet
	if len(users) < 2 {
		return verdict
	}
	for _, id := range slices.Sorted(maps.Keys(users)) {
		if !t.Subnet.IsKnown() || id != string(t.Subnet.Get()) {
			verdict.Losses = append(verdict.Losses, loss.AddedAssociation(p.Name, id))
		}
	}
	return verdict
}
