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

// findZones returns the IDs of the account's zones by name, and checks that the spec names no other zone.
func (b *Base) findZones(ctx context.Context, c *aws.Client) (map[string]string, error) {
	ids, err := aws.FindZones(ctx, c)
	if err != nil {
		return nil, err
	}
	zones := slices.Sorted(maps.Keys(ids))
	for i, s := range b.AWS.Subnets {
		if s.Zone == "" || slices.Contains(zones, s.Zone) {
			continue
		}
		path := models.ItemPath(b.Path+".subnets", i) + ".zone"
		if len(b.AWS.Zones) > 0 {
			path = b.Path + ".zones"
		}
		return nil, b.Cluster.ErrorAt(path, fmt.Errorf("the account has no zone %s; it has %s", s.Zone, strings.Join(zones, ", ")))
	}
	return ids, nil
}

// findVPC returns the ID of the existing VPC that the spec uses, or "" if planner makes the VPC.
func (b *Base) findVPC(ctx context.Context, c *aws.Client) (string, error) {
	if b.AWS.VPC != "" || b.AWS.HasOwnVPC() {
		return b.AWS.VPC, nil
	}
	vpc, err := aws.FindVPCOf(ctx, c, b.AWS.Subnets[0].ID)
	return vpc, b.Cluster.ErrorAt(b.Path+".subnets[0].id", err)
}

func (b *Base) findNetwork(ctx context.Context, c *aws.Client) (aws.FoundNetwork, error) {
	vpc, err := b.findVPC(ctx, c)
	if err != nil {
		return aws.FoundNetwork{}, err
	}
	found, err := aws.FindNetwork(ctx, c, vpc)
	if err != nil || vpc == "" {
		return found, b.Cluster.ErrorAt(b.Path+".vpc", err)
	}
	return found, b.checkNetwork(found)
}

// matchingSubnets returns the subnets that one of the spec's could be. Once the network has been checked, there is exactly one.
func matchingSubnets(network aws.FoundNetwork, s models.Subnet) []aws.FoundSubnet {
	return slices.DeleteFunc(slices.Clone(network.Subnets), func(other aws.FoundSubnet) bool {
		if s.ID != "" {
			return string(other.ID) != s.ID
		}
		return !agrees(s, other)
	})
}

// agrees reports whether a subnet has the zone and the range that the spec gives, if it gives them.
func agrees(s models.Subnet, actual aws.FoundSubnet) bool {
	return cmp.Or(s.Zone, actual.Zone) == actual.Zone && cmp.Or(s.CIDR, actual.CIDR) == actual.CIDR
}

// checkNetwork compares an existing VPC with what the spec says of it.
func (b *Base) checkNetwork(found aws.FoundNetwork) error {
	var errs []error
	for _, cidr := range b.vpcRanges() {
		if !slices.Contains(found.Ranges, cidr) && b.Cluster.Spec.Network.CIDR.IsValid() {
			err := fmt.Errorf("%s does not have the range %s; it has %s", found.ID, cidr, strings.Join(found.Ranges, ", "))
			errs = append(errs, b.Cluster.ErrorAt("spec.network.cidr", err))
		}
	}
	for i, s := range b.AWS.Subnets {
		errs = append(errs, b.checkSubnet(models.ItemPath(b.Path+".subnets", i), s, found))
	}
	return errors.Join(errs...)
}

func (b *Base) checkSubnet(path string, s models.Subnet, found aws.FoundNetwork) error {
	fail := func(path, format string, args ...any) error {
		return b.Cluster.ErrorAt(path, fmt.Errorf(format, args...))
	}
	if !s.Exists() {
		if s.Type == models.Public && s.Egress == "" && found.Gateway == "" {
			return fail(path, "%s has no internet gateway, and planner never changes a VPC that exists; attach one", found.ID)
		}
		return nil
	}
	hasManagedGroup := b.HasGroup(func(g models.NodeGroup) bool {
		return g.Manager == models.Managed && slices.Contains(g.Subnets, s.Name)
	})
	actual := matchingSubnets(found, s)
	switch {
	case len(actual) == 0 && s.ID != "":
		return fail(path+".id", "%s has no subnet %s", found.ID, s.ID)
	case len(actual) != 1:
		return fail(path, "%d subnets of %s fit this, and one must; give its id", len(actual), found.ID)
	case actual[0].Task != "":
		return fail(path+".id", "%s is the cluster's own, and would be deleted if it were named here; remove this", actual[0].ID)
	case !agrees(s, actual[0]):
		return fail(path, "%s is %s in %s; correct this, or leave out its zone and cidr", s.ID, actual[0].CIDR, actual[0].Zone)
	case hasManagedGroup && s.Type == models.Public && !actual[0].PublicIPs:
		return fail(path, "EKS puts a managed group in a public subnet only if that gives out public addresses; "+
			"turn on MapPublicIpOnLaunch for %s", actual[0].ID)
	}
	return nil
}

func (b *Base) untaggedWarnings(found aws.FoundNetwork) []string {
	var ids []string
	for _, s := range b.AWS.Subnets {
		if !s.Exists() {
			continue
		}
		if actual := matchingSubnets(found, s)[0]; !actual.Tagged {
			ids = append(ids, string(actual.ID))
		}
	}
	if len(ids) == 0 {
		return nil
	}
	const warning = "a Service's load balancer goes only in subnets with the tag %s=shared, " +
		"and planner never changes one that exists; tag %s"
	return []string{fmt.Sprintf(warning, b.Names.KubernetesTag(), strings.Join(ids, ", "))}
}
