package aws

import (
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An InternetGateway connects a VPC to the internet.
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
	gateways, err := c.internetGateways(ctx, c.ownedFilter())
	return Collect(c, gateways, err, func(gateway types.InternetGateway) (gatewayObject, AllTags) {
		tags := ec2Tags(gateway.Tags)
		spec := InternetGateway{Tags: tags.Wanted()}
		for _, attachment := range gateway.Attachments {
			spec.VPC = awsapi.Known[VPC](attachment.VpcId)
		}
		return gatewayObject{ID: awsapi.IDOf[InternetGateway](gateway.InternetGatewayId), Spec: spec}, tags
	})
}

// Create leaves it to Update to attach the gateway, which takes a request of its own.
func (g InternetGateway) Create(ctx context.Context, c *Client, request engine.Request) (gatewayObject, error) {
	in := &ec2.CreateInternetGatewayInput{TagSpecifications: c.TagsFor(request.Name, g.Tags).on(types.ResourceTypeInternetGateway)}
	return createOnce(ctx, c, g, request.Name, func() (*string, error) {
		made, err := c.ec2().CreateInternetGateway(ctx, in, noRetries)
		if err != nil {
			return nil, err
		}
		return made.InternetGateway.InternetGatewayId, nil
	})
}

// Update implements engine.Updater.
func (g InternetGateway) Update(ctx context.Context, c *Client, current gatewayObject) (gatewayObject, error) {
	if g.VPC.Get() != current.Spec.VPC.Get() {
		if err := current.Spec.detach(ctx, c, string(current.ID)); err != nil {
			return current, err
		}
		if err := g.attach(ctx, c, string(current.ID)); err != nil {
			return current, err
		}
	}
	return updateEC2(ctx, c, current, g, current.Spec.Tags, g.Tags)
}

func (g InternetGateway) attach(ctx context.Context, c *Client, id string) error {
	_, err := c.ec2().AttachInternetGateway(ctx, &ec2.AttachInternetGatewayInput{InternetGatewayId: &id, VpcId: awsapi.Text(g.VPC)})
	if awsapi.Code(err) != "Resource.AlreadyAssociated" {
		return err
	}
	// EC2 says the same of a repeated request and of a VPC that has another gateway.
	attached, readErr := c.internetGateways(ctx, awsapi.Filter("attachment.vpc-id", string(g.VPC.Get())))
	if readErr == nil && len(attached) == 1 && sdk.ToString(attached[0].InternetGatewayId) == id {
		return nil
	}
	return err
}

func (g InternetGateway) detach(ctx context.Context, c *Client, id string) error {
	if g.VPC.Get() == "" {
		return nil
	}
	_, err := c.ec2().DetachInternetGateway(ctx, &ec2.DetachInternetGatewayInput{InternetGatewayId: &id, VpcId: awsapi.Text(g.VPC)})
	if awsapi.Code(err) == "Gateway.NotAttached" {
		return nil
	}
	return awsapi.UnlessMissing(err)
}

// Delete implements engine.Kind.
func (InternetGateway) Delete(ctx context.Context, c *Client, object gatewayObject) error {
	id := string(object.ID)
	if err := object.Spec.detach(ctx, c, id); err != nil {
		return err
	}
	_, err := c.ec2().DeleteInternetGateway(ctx, &ec2.DeleteInternetGatewayInput{InternetGatewayId: &id})
	return awsapi.UnlessMissing(err)
}
