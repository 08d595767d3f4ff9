package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A PlacementGroup keeps machines close together, as EFA needs. Its ID is its name.
type PlacementGroup struct {
	Strategy string `plan:"strategy,immutable"`
}

type placementObject = engine.Object[PlacementGroup, struct{}]

// Kind implements engine.Kind.
func (PlacementGroup) Kind() string { return "aws.PlacementGroup" }

func (c *Client) placementGroups(ctx context.Context, filters ...types.Filter) ([]types.PlacementGroup, error) {
	found, err := c.ec2().DescribePlacementGroups(ctx, &ec2.DescribePlacementGroupsInput{Filters: filters})
	return awsapi.OrZero(found).PlacementGroups, err
}

// HasPlacementGroup reports whether the region has a placement group of a name.
func HasPlacementGroup(ctx context.Context, c *Client, name string) (bool, error) {
	found, err := c.placementGroups(ctx, awsapi.Filter("group-name", name))
	return len(found) > 0, err
}

// List implements engine.Kind.
func (PlacementGroup) List(ctx context.Context, c *Client) ([]placementObject, error) {
	if !c.OnEKS() {
		return nil, nil
	}
	groups, err := c.placementGroups(ctx, c.ownedFilter())
	return Collect(c, groups, err, func(group types.PlacementGroup) (placementObject, AllTags) {
		spec := PlacementGroup{Strategy: string(group.Strategy)}
		return placementObject{ID: awsapi.IDOf[PlacementGroup](group.GroupName), Spec: spec}, ec2Tags(group.Tags)
	})
}

// Create implements engine.Kind.
func (g PlacementGroup) Create(ctx context.Context, c *Client, request engine.Request) (placementObject, error) {
	_, err := c.ec2().CreatePlacementGroup(ctx, &ec2.CreatePlacementGroupInput{
		GroupName:         new(c.Long(request.Name)),
		Strategy:          types.PlacementStrategy(g.Strategy),
		TagSpecifications: c.TagsFor(request.Name, nil).on(types.ResourceTypePlacementGroup),
	})
	return CreatedByName(ctx, c, g, request.Name, "", err, "InvalidPlacementGroup.Duplicate")
}

// Delete implements engine.Kind.
func (PlacementGroup) Delete(ctx context.Context, c *Client, object placementObject) error {
	_, err := c.ec2().DeletePlacementGroup(ctx, &ec2.DeletePlacementGroupInput{GroupName: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}
