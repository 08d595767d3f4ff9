package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/aws"
)

// findZones returns their IDs by name, and checks the spec's.
func (b *site) findZones(ctx context.Context, c *aws.Client) (map[string]string, error) {
	ids, err := aws.FindZones(ctx, c)
	zones := slices.Sorted(maps.Keys(ids))
	for i, s := range b.place.Subnets {
		path := fmt.Sprintf("%s.subnets[%d].zone", b.path, i)
		if len(b.place.Zones) > 0 {
			path = b.path + ".zones"
		}
		if err == nil && s.Zone != "" && !slices.Contains(zones, s.Zone) {
			err = b.Cluster.Blame(path, fmt.Errorf("the account has no zone %s; it has %s", s.Zone, strings.Join(zones, ", ")))
		}
	}
	return ids, err
}

// findVPC returns "" for one that planner makes.
func (b *site) findVPC(ctx context.Context, c *aws.Client) (string, error) {
	if b.place.VPC != "" || b.place.HasOwnVPC() {
		return b.place.VPC, nil
	}
	vpc, err := aws.FindVPCOf(ctx, c, b.place.Subnets[0].ID)
	return vpc, b.Cluster.Blame(b.path+".subnets[0].id", err)
}

func (b *site) findNetwork(ctx context.Context, c *aws.Client) (found aws.FoundNetwork, _ error) {
	vpc, err := b.findVPC(ctx, c)
	if err != nil {
		return found, err
	} else if found, err = aws.FindNetwork(ctx, c, vpc); err != nil || vpc == "" {
		return found, b.Cluster.Blame(b.path+".vpc", err)
	}
	return found, b.checkNetwork(found)
}

// matching returns the subnets that one of the spec's could be. Once the network has been checked, there is one.
func matching(network aws.FoundNetwork, s models.Subnet) []aws.FoundSubnet {
	return slices.DeleteFunc(slices.Clone(network.Subnets), func(other aws.FoundSubnet) bool {
		if s.ID != "" {
			return string(other.ID) != s.ID
		}
		return !agrees(s, other)
	})
}

func agrees(s models.Subnet, actual aws.FoundSubnet) bool {
	return cmp.Or(s.Zone, actual.Zone) == actual.Zone && cmp.Or(s.CIDR, actual.CIDR) == actual.CIDR
}

func (b *site) checkNetwork(found aws.FoundNetwork) (err error) {
	fail := func(path, format string, args ...any) {
		err = errors.Join(err, b.Cluster.Blame(path, fmt.Errorf(format, args...)))
	}
	for _, cidr := range b.ranges() {
		if !slices.Contains(found.Ranges, cidr) && b.Cluster.Spec.Network.CIDR.IsValid() {
			fail("spec.network.cidr", "%s does not have the range %s; it has %s", found.ID, cidr, strings.Join(found.Ranges, ", "))
		}
	}
	for i, s := range b.place.Subnets {
		hasManaged := b.has(func(g models.NodeGroup) bool {
			return g.Manager == models.Managed && slices.Contains(g.Subnets, s.Name)
		})
		switch path, actual := fmt.Sprintf("%s.subnets[%d]", b.path, i), matching(found, s); {
		case !s.Exists() && s.Type == models.Public && s.Egress == "" && found.Gateway == "":
			fail(path, "%s has no internet gateway, and planner never changes a VPC that exists; attach one", found.ID)
		case !s.Exists():
		case len(actual) == 0 && s.ID != "":
			fail(path+".id", "%s has no subnet %s", found.ID, s.ID)
		case len(actual) != 1:
			fail(path, "%d subnets of %s fit this, and one must; give its id", len(actual), found.ID)
		case actual[0].Task != "":
			fail(path+".id", "%s is the cluster's own, and would be deleted if it were named here; remove this", actual[0].ID)
		case !agrees(s, actual[0]):
			fail(path, "%s is %s in %s; correct this, or leave out its zone and cidr", s.ID, actual[0].CIDR, actual[0].Zone)
		case hasManaged && s.Type == models.Public && !actual[0].PublicIPs:
			fail(path, "EKS puts a managed group in a public subnet only if that gives out public addresses; turn on MapPublicIpOnLaunch for %s", actual[0].ID)
		}
	}
	return err
}

func (b *site) untagged(found aws.FoundNetwork) []string {
	var ids []string
	for _, s := range b.place.Subnets {
		if s.Exists() && !matching(found, s)[0].Tagged {
			ids = append(ids, string(matching(found, s)[0].ID))
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("a Service's load balancer goes only in subnets with the tag %s=shared, and planner never changes one that exists; tag %s", b.names.KubernetesTag(), strings.Join(ids, ", "))}
}
