package aws

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// What this file looks up exists already, and is never changed.

// A FoundSubnet is a subnet as it is now.
type FoundSubnet struct {
	ID        engine.ID[Subnet]
	Zone      string
	CIDR      netip.Prefix
	PublicIPs bool
	// Tagged says that the cloud controller will put load balancers in it.
	Tagged bool
	// Task is the name of this cluster's task that made it, if one did.
	Task string
}

// A FoundNetwork is a VPC as it is now.
type FoundNetwork struct {
	ID      engine.ID[VPC]
	Ranges  []string
	Gateway engine.ID[InternetGateway]
	Subnets []FoundSubnet
}

// FindNetwork looks up a VPC or, with no ID, only the subnets that the cluster owns.
func FindNetwork(ctx context.Context, c *Client, vpc string) (FoundNetwork, error) {
	if vpc == "" {
		subnets, err := c.findSubnets(ctx, c.ownedFilter())
		return FoundNetwork{Subnets: subnets}, err
	}
	network := FoundNetwork{ID: engine.ID[VPC](vpc)}
	inVPC := awsapi.Filter("vpc-id", vpc)
	vpcs, err := c.vpcs(ctx, inVPC)
	switch {
	case err != nil:
		return network, err
	case len(vpcs) == 0:
		return network, fmt.Errorf("the account %s has no VPC %s in %s", c.Account, vpc, c.Region)
	case c.taskOf(vpcs[0].Tags) != "":
		return network, fmt.Errorf("%s is the cluster's own, and would be deleted if it were named here; remove this", vpc)
	}
	network.Ranges = rangesOf(vpcs[0])
	gateways, err := c.internetGateways(ctx, awsapi.Filter("attachment.vpc-id", vpc))
	if err != nil {
		return network, err
	}
	if len(gateways) > 0 {
		network.Gateway = awsapi.IDOf[InternetGateway](gateways[0].InternetGatewayId)
	}
	network.Subnets, err = c.findSubnets(ctx, inVPC)
	return network, err
}

// findSubnets returns those that match, sorted by ID.
func (c *Client) findSubnets(ctx context.Context, filter types.Filter) (found []FoundSubnet, _ error) {
	subnets, err := c.subnets(ctx, filter)
	for _, s := range subnets {
		found = append(found, FoundSubnet{
			ID:        awsapi.IDOf[Subnet](s.SubnetId),
			Zone:      sdk.ToString(s.AvailabilityZone),
			CIDR:      awsapi.Prefix(s.CidrBlock),
			PublicIPs: sdk.ToBool(s.MapPublicIpOnLaunch),
			Tagged:    ec2Tags(s.Tags)[c.KubernetesTag()] != "",
			Task:      c.taskOf(s.Tags),
		})
	}
	slices.SortFunc(found, func(a, b FoundSubnet) int { return cmp.Compare(a.ID, b.ID) })
	return found, err
}

// FindVPCOf returns the ID of the VPC that a subnet is in.
func FindVPCOf(ctx context.Context, c *Client, subnet string) (string, error) {
	found, err := c.subnets(ctx, awsapi.Filter("subnet-id", subnet))
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		return "", fmt.Errorf("the account %s has no subnet %s in %s", c.Account, subnet, c.Region)
	}
	return *found[0].VpcId, nil
}

// taskOf returns the name of this cluster's task that made a resource, or "".
func (c *Client) taskOf(list []types.Tag) string {
	if tags := ec2Tags(list); tags[awsapi.ClusterTag] == c.Cluster {
		return tags[awsapi.NameTag]
	}
	return ""
}

// FindSecurityGroups returns, by ID, the VPC of each of the groups that exists.
func FindSecurityGroups(ctx context.Context, c *Client, ids []string) (map[string]string, error) {
	groups, err := c.securityGroups(ctx, awsapi.Filter("group-id", ids...))
	vpcs := map[string]string{}
	for _, group := range groups {
		vpcs[*group.GroupId] = sdk.ToString(group.VpcId)
	}
	return vpcs, err
}

// FindZones returns the IDs of the region's availability zones, by this account's names for them.
func FindZones(ctx context.Context, c *Client) (map[string]string, error) {
	found, err := c.ec2().DescribeAvailabilityZones(ctx, nil)
	if err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, zone := range found.AvailabilityZones {
		ids[*zone.ZoneName] = sdk.ToString(zone.ZoneId)
	}
	return ids, nil
}
