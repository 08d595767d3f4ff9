package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An ElasticIP is a NAT gateway's address.
type ElasticIP struct {
	Tags Tags `plan:"tags,update,detail"`
}

type addressObject = engine.Object[ElasticIP, struct{}]

// Kind implements engine.Kind.
func (ElasticIP) Kind() string { return "aws.ElasticIP" }

// List implements engine.Kind.
func (ElasticIP) List(ctx context.Context, c *Client) ([]addressObject, error) {
	found, err := c.ec2().DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: []types.Filter{c.ownedFilter()}})
	return Collect(c, awsapi.OrZero(found).Addresses, err, func(address types.Address) (addressObject, AllTags) {
		tags := ec2Tags(address.Tags)
		return addressObject{ID: awsapi.IDOf[ElasticIP](address.AllocationId), Spec: ElasticIP{Tags: tags.Wanted()}}, tags
	})
}

// Create implements engine.Kind.
func (e ElasticIP) Create(ctx context.Context, c *Client, request engine.Request) (addressObject, error) {
	in := &ec2.AllocateAddressInput{
		Domain:            types.DomainTypeVpc,
		TagSpecifications: c.TagsFor(request.Name, e.Tags).on(types.ResourceTypeElasticIp),
	}
	return createOnce(ctx, c, e, request.Name, func() (*string, error) {
		made, err := c.ec2().AllocateAddress(ctx, in, noRetries)
		if err != nil {
			return nil, err
		}
		return made.AllocationId, nil
	})
}

// Update implements engine.Updater.
func (e ElasticIP) Update(ctx context.Context, c *Client, current addressObject) (addressObject, error) {
	return updateEC2(ctx, c, current, e, current.Spec.Tags, e.Tags)
}

// Delete implements engine.Kind.
func (ElasticIP) Delete(ctx context.Context, c *Client, object addressObject) error {
	_, err := c.ec2().ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: new(string(object.ID))})
	switch awsapi.Code(err) {
	case "AuthFailure", "InvalidNetworkInterfaceID.NotFound": // a NAT gateway holds it, or has only just let go
		return engine.InUse(err)
	case "InvalidAllocationID.NotFound":
		return nil
	}
	return err
}
