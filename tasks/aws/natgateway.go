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

// A NATGateway lets a zone's private subnets reach the internet.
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

// natGateway returns the gateway with an ID, in any state, or the zero value if there is none.
func (c *Client) natGateway(ctx context.Context, id string) (types.NatGateway, error) {
	found, err := c.natGateways(ctx, awsapi.Filter("nat-gateway-id", id))
	if err != nil || len(found) == 0 {
		return types.NatGateway{}, err
	}
	return found[0], nil
}

// List implements engine.Kind.
func (NATGateway) List(ctx context.Context, c *Client) ([]natObject, error) {
	gateways, err := c.natGateways(ctx, c.ownedFilter(), awsapi.Filter("state", "pending", "available"))
	return Collect(c, gateways, err, func(gateway types.NatGateway) (natObject, AllTags) {
		tags := ec2Tags(gateway.Tags)
		spec := NATGateway{Subnet: awsapi.Known[Subnet](gateway.SubnetId), Tags: tags.Wanted()}
		for i, address := range gateway.NatGatewayAddresses {
			if i == 0 || sdk.ToBool(address.IsPrimary) { // Someone may have given it more, which come in any order.
				spec.Address = awsapi.Known[ElasticIP](address.AllocationId)
			}
		}
		return natObject{ID: awsapi.IDOf[NATGateway](gateway.NatGatewayId), Spec: spec}, tags
	})
}

// Create implements engine.Kind.
func (n NATGateway) Create(ctx context.Context, c *Client, request engine.Request) (natObject, error) {
	answer, err := c.ec2().CreateNatGateway(ctx, &ec2.CreateNatGatewayInput{
		ClientToken:       c.token(request),
		SubnetId:          awsapi.Text(n.Subnet),
		AllocationId:      awsapi.Text(n.Address),
		TagSpecifications: c.TagsFor(request.Name, n.Tags).on(types.ResourceTypeNatgateway),
	})
	made := awsapi.OrZero(awsapi.OrZero(answer).NatGateway)
	if made.State != types.NatGatewayStatePending && made.State != types.NatGatewayStateAvailable {
		return createdByToken(ctx, c, n, request.Name, "", err)
	}
	object, err := createdByToken(ctx, c, n, request.Name, *made.NatGatewayId, nil)
	if errors.Is(err, engine.ErrTokenSpent) {
		return object, c.explainUnlistedNAT(ctx, made)
	}
	return object, err
}

// explainUnlistedNAT returns the error for a gateway that a create answered with, and that List does not show.
func (c *Client) explainUnlistedNAT(ctx context.Context, made types.NatGateway) error {
	now, _ := c.natGateway(ctx, *made.NatGatewayId) // if it cannot be read, it is not known to have failed
	if now.State != types.NatGatewayStateFailed {
		return c.spentUnlessRecent(*made.NatGatewayId, made.CreateTime)
	}
	// One that has only just failed would fail again with the next token.
	if time.Since(sdk.ToTime(now.CreateTime)) < 2*c.lag() {
		return natFailure(now)
	}
	return engine.ErrTokenSpent
}

func natFailure(gateway types.NatGateway) error {
	return fmt.Errorf("%s has failed: %s", *gateway.NatGatewayId, sdk.ToString(gateway.FailureMessage))
}

// Ready implements engine.Readier.
func (NATGateway) Ready(ctx context.Context, c *Client, object natObject) error {
	return c.awaitNAT(ctx, string(object.ID), types.NatGatewayStateAvailable)
}

func (c *Client) awaitNAT(ctx context.Context, id string, state types.NatGatewayState) error {
	return engine.Wait(ctx, id+" to be "+string(state), natLimit, func(ctx context.Context) error {
		gateway, err := c.natGateway(ctx, id)
		if err != nil {
			return err
		}
		failed := gateway.State == types.NatGatewayStateFailed
		switch {
		case gateway.State == state:
			return nil
		case state == types.NatGatewayStateDeleted && (failed || gateway.State == ""):
			return nil
		case failed:
			return natFailure(gateway)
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
	id := string(object.ID)
	if _, err := c.ec2().DeleteNatGateway(ctx, &ec2.DeleteNatGatewayInput{NatGatewayId: &id}); err != nil {
		return awsapi.UnlessMissing(err)
	}
	return c.awaitNAT(ctx, id, types.NatGatewayStateDeleted)
}

// Review implements engine.Reviewer.
func (n NATGateway) Review(p engine.Proposal[NATGateway, struct{}]) (verdict engine.Verdict) {
	if p.Action == engine.Replace && n.Address.IsKnown() && n.Address.Get() == p.Current.Spec.Address.Get() {
		verdict.DeleteFirst = true
		verdict.Notes = []string{"the two gateways cannot share the address, so the zone cannot reach the internet for some minutes"}
	}
	return verdict
}
