package aws

import (
	"context"
	"errors"
	"fmt"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A NATGateway is a zone's way out.
type NATGateway struct {
	Subnet  engine.Value[engine.ID[Subnet]]    `plan:"subnet,replace"`
	Address engine.Value[engine.ID[ElasticIP]] `plan:"address,replace"`
	Tags    Tags                               `plan:"tags,update,detail"`
}

const natLimit = 15 * time.Minute

type natObject = engine.Object[NATGateway, struct{}]

// Kind implements engine.Kind.
func (NATGateway) Kind() string { return "aws.NATGateway" }

func (c *Client) natGateways(ctx context.Context, filters ...types.Filter) ([]types.NatGateway, error) {
	in := &ec2.DescribeNatGatewaysInput{Filter: filters}
	return awsapi.Pages(ctx, c.ec2().DescribeNatGateways, in, &in.NextToken,
		func(page *ec2.DescribeNatGatewaysOutput) ([]types.NatGateway, *string) {
			return page.NatGateways, page.NextToken
		})
}

// natGateway is zero if there is none.
func (c *Client) natGateway(ctx context.Context, id string) (types.NatGateway, error) {
	found, err := c.natGateways(ctx, awsapi.Filter("nat-gateway-id", id))
	if len(found) == 0 {
		return types.NatGateway{}, err
	}
	return found[0], nil
}

// List implements engine.Kind.
func (NATGateway) List(ctx context.Context, c *Client) ([]natObject, error) {
	gateways, err := c.natGateways(ctx, append(c.ownedFilter(), awsapi.Filter("state", "pending", "available"))...)
	objects, err := Collect(c, gateways, err, func(gateway types.NatGateway) (natObject, AllTags) {
		tags := ec2Tags(gateway.Tags)
		object := natObject{ID: awsapi.IDOf[NATGateway](gateway.NatGatewayId), Spec: NATGateway{Subnet: awsapi.Known[Subnet](gateway.SubnetId), Tags: tags.Wanted()}}
		if len(gateway.NatGatewayAddresses) > 0 {
			object.Spec.Address = awsapi.Known[ElasticIP](gateway.NatGatewayAddresses[0].AllocationId)
		}
		return object, tags
	})
	return objects, err
}

// Create implements engine.Kind.
func (n NATGateway) Create(ctx context.Context, c *Client, request engine.Request) (natObject, error) {
	made, err := c.ec2().CreateNatGateway(ctx, &ec2.CreateNatGatewayInput{
		ClientToken: c.token(request), SubnetId: awsapi.Text(n.Subnet), AllocationId: awsapi.Text(n.Address), TagSpecifications: c.TagsFor(request.Name, n.Tags).on(types.ResourceTypeNatgateway),
	})
	var id string
	if err == nil && (made.NatGateway.State == types.NatGatewayStatePending || made.NatGateway.State == types.NatGatewayStateAvailable) {
		id = *made.NatGateway.NatGatewayId
	}
	object, err := createdByToken(ctx, c, n, request.Name, id, err)
	if errors.Is(err, engine.ErrTokenSpent) && id != "" {
		// One that has only just failed would fail again with the next token.
		if gateway, _ := c.natGateway(ctx, id); gateway.State == types.NatGatewayStateFailed && time.Since(sdk.ToTime(gateway.CreateTime)) < 2*c.lag() {
			err = failureOf(gateway)
		} else if gateway.State != types.NatGatewayStateFailed {
			err = c.unlessJustMade(id, made.NatGateway.CreateTime)
		}
	}
	return object, err
}

func failureOf(gateway types.NatGateway) error {
	return fmt.Errorf("%s has failed: %s", *gateway.NatGatewayId, sdk.ToString(gateway.FailureMessage))
}

// Ready implements engine.Readier.
func (NATGateway) Ready(ctx context.Context, c *Client, object natObject) error {
	return awaitNAT(ctx, c, object, types.NatGatewayStateAvailable)
}

func awaitNAT(ctx context.Context, c *Client, object natObject, state types.NatGatewayState) error {
	return engine.Wait(ctx, string(object.ID)+" to be "+string(state), natLimit, func(ctx context.Context) error {
		gateway, err := c.natGateway(ctx, string(object.ID))
		switch failed := gateway.State == types.NatGatewayStateFailed; {
		case err != nil || gateway.State == state:
			return err
		case state == types.NatGatewayStateDeleted && (failed || gateway.State == ""):
			return nil
		case failed:
			return failureOf(gateway)
		}
		return engine.Transient(fmt.Errorf("it is %s", gateway.State))
	})
}

// Update implements engine.Updater.
func (n NATGateway) Update(ctx context.Context, c *Client, current natObject) (natObject, error) {
	return updateEC2(ctx, c, current, n, current.Spec.Tags, n.Tags)
}

// Delete implements engine.Kind.
func (NATGateway) Delete(ctx context.Context, c *Client, object natObject) error {
	if _, err := c.ec2().DeleteNatGateway(ctx, &ec2.DeleteNatGatewayInput{NatGatewayId: new(string(object.ID))}); err != nil {
		return awsapi.UnlessMissing(err)
	}
	return awaitNAT(ctx, c, object, types.NatGatewayStateDeleted)
}

// Review implements engine.Reviewer.
func (n NATGateway) Review(p engine.Proposal[NATGateway, struct{}]) (verdict engine.Verdict) {
	if p.Action == engine.Replace && n.Address.IsKnown() && n.Address.Get() == p.Current.Spec.Address.Get() {
		verdict.DeleteFirst, verdict.Notes = true, []string{"the two cannot share the address, so the zone has no way out for some minutes"}
	}
	return verdict
}
