package aws

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// What follows is looked up, and never changed.

// A FoundSubnet is one that exists.
type FoundSubnet struct {
	ID        engine.ID[Subnet]
	Zone      string
	CIDR      netip.Prefix
	PublicIPs bool
	// Tagged says that the cloud controller will put load balancers in it.
	Tagged bool
	// Task is the one of this cluster's that made it, if any did.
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
func FindNetwork(ctx context.Context, c *Client, vpc string) (network FoundNetwork, _ error) {
	filters := c.ownedFilter()
	if network.ID = engine.ID[VPC](vpc); vpc != "" {
		filters = []types.Filter{awsapi.Filter("vpc-id", vpc)}
		vpcs, err := c.vpcs(ctx, filters...)
		if len(vpcs) == 0 {
			return network, cmp.Or(err, fmt.Errorf("the account %s has no VPC %s in %s", c.Account, vpc, c.Region))
		} else if c.made(vpcs[0].Tags) != "" {
			return network, fmt.Errorf("%s is the cluster's own, and would be deleted if it were named here; remove this", vpc)
		}
		gateways, err := c.internetGateways(ctx, awsapi.Filter("attachment.vpc-id", vpc))
		if err != nil {
			return network, err
		} else if network.Ranges = rangesOf(vpcs[0]); len(gateways) > 0 {
			network.Gateway = awsapi.IDOf[InternetGateway](gateways[0].InternetGatewayId)
		}
	}
	subnets, err := c.subnets(ctx, filters...)
	for _, s := range subnets {
		network.Subnets = append(network.Subnets, FoundSubnet{awsapi.IDOf[Subnet](s.SubnetId), sdk.ToString(s.AvailabilityZone), awsapi.Prefix(s.CidrBlock), sdk.ToBool(s.MapPublicIpOnLaunch),
			ec2Tags(s.Tags)[c.KubernetesTag()] != "", c.made(s.Tags)})
	}
	slices.SortFunc(network.Subnets, func(a, b FoundSubnet) int { return cmp.Compare(a.ID, b.ID) })
	return network, err
}

// FindVPCOf returns a subnet's.
func FindVPCOf(ctx context.Context, c *Client, subnet string) (string, error) {
	found, err := c.subnets(ctx, awsapi.Filter("subnet-id", subnet))
	if len(found) == 0 {
		return "", cmp.Or(err, fmt.Errorf("the account %s has no subnet %s in %s", c.Account, subnet, c.Region))
	}
	return *found[0].VpcId, nil
}

// made returns the name of the task of this cluster that made something, or "".
func (c *Client) made(list []types.Tag) string {
	if tags := ec2Tags(list); tags[awsapi.ClusterTag] == c.Cluster {
		return tags[awsapi.NameTag]
	}
	return ""
}

// FindSecurityGroups returns the VPC of each of them that exists.
func FindSecurityGroups(ctx context.Context, c *Client, ids []string) (map[string]string, error) {
	groups, err := c.securityGroups(ctx, awsapi.Filter("group-id", ids...))
	vpcs := map[string]string{}
	for _, group := range groups {
		vpcs[*group.GroupId] = sdk.ToString(group.VpcId)
	}
	return vpcs, err
}

// HasKeyPair reports whether the region has one.
func HasKeyPair(ctx context.Context, c *Client, name string) (bool, error) {
	found, err := c.ec2().DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{Filters: []types.Filter{awsapi.Filter("key-name", name)}})
	return err == nil && len(found.KeyPairs) > 0, err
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
