package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An InternetGateway is attached to its VPC by an update, since no create can.
type InternetGateway struct {
	VPC  engine.Value[engine.ID[VPC]] `plan:"vpc,update"`
	Tags Tags                         `plan:"tags,update,detail"`
}

type gatewayObject = engine.Object[InternetGateway, struct{}]

// Kind implements engine.Kind.
func (InternetGateway) Kind() string { return "aws.InternetGateway" }

func (c *Client) internetGateways(ctx context.Context, filters ...types.Filter) ([]types.InternetGateway, error) {
	in := &ec2.DescribeInternetGatewaysInput{Filters: filters}
	return awsapi.Pages(ctx, c.ec2().DescribeInternetGateways, in, &in.NextToken,
		func(page *ec2.DescribeInternetGatewaysOutput) ([]types.InternetGateway, *string) {
			return page.InternetGateways, page.NextToken
		})
}

// List implements engine.Kind.
func (InternetGateway) List(ctx context.Context, c *Client) ([]gatewayObject, error) {
	gateways, err := c.internetGateways(ctx, c.ownedFilter()...)
	return Collect(c, gateways, err, func(gateway types.InternetGateway) (gatewayObject, AllTags) {
		tags := ec2Tags(gateway.Tags)
		object := gatewayObject{ID: awsapi.IDOf[InternetGateway](gateway.InternetGatewayId), Spec: InternetGateway{Tags: tags.Wanted()}}
		for _, attachment := range gateway.Attachments {
			object.Spec.VPC = awsapi.Known[VPC](attachment.VpcId)
		}
		return object, tags
	})
}

// Create implements engine.Kind.
func (g InternetGateway) Create(ctx context.Context, c *Client, request engine.Request) (gatewayObject, error) {
	return createOnce(ctx, c, g, request.Name, func() (*string, error) {
		made, err := c.ec2().CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{TagSpecifications: c.TagsFor(request.Name, g.Tags).on(types.ResourceTypeInternetGateway)}, once)
		if err != nil {
			return nil, err
		}
		return made.InternetGateway.InternetGatewayId, nil
	})
}

// Update implements engine.Updater.
func (g InternetGateway) Update(ctx context.Context, c *Client, current gatewayObject) (gatewayObject, error) {
	if g.VPC.Get() != current.Spec.VPC.Get() {
		if err := detach(ctx, c, current); err != nil {
			return current, err
		}
		_, err := c.ec2().AttachInternetGateway(ctx, &ec2.AttachInternetGatewayInput{InternetGatewayId: new(string(current.ID)), VpcId: awsapi.Text(g.VPC)})
		if err != nil && (awsapi.Code(err) != "Resource.AlreadyAssociated" || !g.isAttached(ctx, c, current.ID)) {
			return current, err
		}
	}
	return updateEC2(ctx, c, current, g, current.Spec.Tags, g.Tags)
}

// isAttached tells a repeated request from a VPC that has another gateway.
func (g InternetGateway) isAttached(ctx context.Context, c *Client, id engine.ID[InternetGateway]) bool {
	found, err := c.internetGateways(ctx, awsapi.Filter("attachment.vpc-id", *awsapi.Text(g.VPC)))
	return err == nil && len(found) == 1 && awsapi.IDOf[InternetGateway](found[0].InternetGatewayId) == id
}

func detach(ctx context.Context, c *Client, object gatewayObject) error {
	if object.Spec.VPC.Get() == "" {
		return nil
	}
	_, err := c.ec2().DetachInternetGateway(ctx, &ec2.DetachInternetGatewayInput{InternetGatewayId: new(string(object.ID)), VpcId: awsapi.Text(object.Spec.VPC)})
	if awsapi.Code(err) == "Gateway.NotAttached" {
		return nil
	}
	return awsapi.UnlessMissing(err)
}

// Delete implements engine.Kind.
func (InternetGateway) Delete(ctx context.Context, c *Client, object gatewayObject) error {
	if err := detach(ctx, c, object); err != nil {
		return err
	}
	_, err := c.ec2().DeleteInternetGateway(ctx, &ec2.DeleteInternetGatewayInput{InternetGatewayId: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}
