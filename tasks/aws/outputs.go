package aws

import (
	"cmp"
	"context"
	"net/netip"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/outputs"
)

// These outputs are of the issuer of service accounts' tokens, whoever runs it.
const (
	IssuerOutput         = "oidc.issuer"
	IssuerProviderOutput = "oidc.providerARN"
)

// An OutputSource adds the outputs of one sort of object.
type OutputSource func(ctx context.Context, c *Client, to outputs.Set) error

// ReadOutputs adds the outputs of the kinds that every cluster on AWS may own, and those of more sources.
func (c *Client) ReadOutputs(ctx context.Context, to outputs.Set, more ...OutputSource) error {
	to.Add("account", c.Account)
	to.Add("region", c.Region)
	sources := []OutputSource{
		idOutputs("securityGroup", "id", SecurityGroup{}.List),
		idOutputs("routeTable", "id", RouteTable{}.List),
		idOutputs("vpcEndpoint", "id", VPCEndpoint{}.List),
		idOutputs("targetGroup", "arn", TargetGroup{}.List),
		idOutputs("launchTemplate", "id", LaunchTemplate{}.List),
		idOutputs("instanceProfile", "name", InstanceProfile{}.List),
		idOutputs("queue", "name", Queue{}.List),
		idOutputs("scalingGroup", "name", func(ctx context.Context, c *Client) ([]groupObject, error) { return c.allGroups(ctx) }),
		natOutputs, balancerOutputs, roleOutputs, issuerOutputs, machineOutputs,
	}
	for _, source := range append(sources, more...) {
		if err := source(ctx, c, to); err != nil {
			return err
		}
	}
	return nil
}

// idOutputs gives the ID of each object of a kind, under the name of its task. field says what AWS calls that ID.
func idOutputs[R, O any](sort, field string, list func(context.Context, *Client) ([]engine.Object[R, O], error)) OutputSource {
	return func(ctx context.Context, c *Client, to outputs.Set) error {
		objects, err := list(ctx, c)
		for _, object := range objects {
			to.Add(sort+"."+object.Name+"."+field, string(object.ID))
		}
		return err
	}
}

func natOutputs(ctx context.Context, c *Client, to outputs.Set) error {
	gateways, err := NATGateway{}.List(ctx, c)
	if err != nil {
		return err
	}
	to.Append("natGateways.publicAddresses")
	for _, gateway := range gateways {
		to.Add("natGateway."+gateway.Name+".id", string(gateway.ID))
		found, err := c.natGateway(ctx, string(gateway.ID))
		if err != nil {
			return err
		}
		for _, address := range found.NatGatewayAddresses {
			if address.PublicIp != nil { // A gateway that is pending may have none yet.
				to.Append("natGateways.publicAddresses", *address.PublicIp)
			}
		}
	}
	return nil
}

func balancerOutputs(ctx context.Context, c *Client, to outputs.Set) error {
	balancers, err := LoadBalancer{}.List(ctx, c)
	for _, balancer := range balancers {
		to.Add("loadBalancer."+balancer.Name+".arn", string(balancer.ID))
		to.Add("loadBalancer."+balancer.Name+".dnsName", balancer.Out.Host)
		to.Add("loadBalancer."+balancer.Name+".zoneID", balancer.Out.Zone)
	}
	return err
}

// roleOutputs leaves the roles' policies unread.
func roleOutputs(ctx context.Context, c *Client, to outputs.Set) error {
	found, err := c.roles(ctx)
	roles, err := Collect(c, found, err, c.readRole)
	for _, role := range roles {
		to.Add("role."+role.Name+".arn", role.Out.ARN)
		to.Add("role."+role.Name+".name", string(role.ID))
	}
	return err
}

func issuerOutputs(ctx context.Context, c *Client, to outputs.Set) error {
	providers, err := OIDCProvider{}.List(ctx, c)
	for _, provider := range providers {
		to.Add(IssuerOutput, provider.Spec.URL)
		to.Add(IssuerProviderOutput, string(provider.ID))
	}
	return err
}

// machineOutputs leaves out the machines that are stopped or going, as those of a warm pool usually are.
func machineOutputs(ctx context.Context, c *Client, to outputs.Set) error {
	instances, err := c.Machines(ctx)
	for _, instance := range instances {
		if state := instance.State.Name; state != types.InstanceStateNameRunning && state != types.InstanceStateNamePending {
			continue
		}
		tags := awsapi.EC2Tags(instance.Tags)
		private, _ := netip.ParseAddr(sdk.ToString(instance.PrivateIpAddress))
		public, _ := netip.ParseAddr(sdk.ToString(instance.PublicIpAddress)) // A machine in a private subnet has none.
		to.AddMachine(*instance.InstanceId, cmp.Or(tags[awsapi.GroupTag], tags[ManagedGroupTag]), private, public)
	}
	return err
}
