package aws

import (
	"context"
	"slices"

	"github.com/planner/planner/internal/state/outputs"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/aws"
)

// NetworkOutputs returns the source of the VPC's and the subnets' outputs. It needs the spec to find those that planner did not make.
func NetworkOutputs(cluster *models.Cluster) aws.OutputSource {
	return NewBase(cluster, Options{}).readNetworkOutputs
}

func (b *Base) readNetworkOutputs(ctx context.Context, c *aws.Client, to outputs.Set) error {
	owned, err := aws.VPC{}.List(ctx, c)
	if err != nil {
		return err
	}
	// What the cluster has counts for more than what the spec says, which may not have been applied.
	named := ""
	if len(owned) == 0 {
		if named, err = b.findVPC(ctx, c); err != nil {
			return err
		}
	}
	found, err := aws.FindNetwork(ctx, c, named)
	if err != nil {
		return err
	}
	to.Add("vpc.id", named)
	to.Append("vpc.cidrs", found.Ranges...)
	for _, vpc := range owned {
		to.Add("vpc.id", string(vpc.ID))
		to.Append("vpc.cidrs", vpc.Spec.CIDR.String())
		to.Append("vpc.cidrs", vpc.Spec.ExtraCIDRs...)
	}
	b.addSubnetOutputs(found, to)
	return nil
}

func (b *Base) addSubnetOutputs(network aws.FoundNetwork, to outputs.Set) {
	to.Append("subnets." + string(models.Public))
	to.Append("subnets." + string(models.Private))
	add := func(name string, subnet aws.FoundSubnet) {
		to.Add("subnet."+name+".id", string(subnet.ID))
		to.Add("subnet."+name+".zone", subnet.Zone)
		to.Add("subnet."+name+".cidr", subnet.CIDR.String())
		if i := slices.IndexFunc(b.AWS.Subnets, func(s models.Subnet) bool { return s.Name == name }); i >= 0 {
			to.Append("subnets."+string(b.AWS.Subnets[i].Type), string(subnet.ID))
		}
	}
	for _, subnet := range network.Subnets {
		if subnet.Task != "" {
			add(subnet.Task, subnet)
		}
	}
	for _, s := range b.AWS.Subnets {
		if matching := matchingSubnets(network, s); s.Exists() && len(matching) == 1 && matching[0].Task == "" {
			add(s.Name, matching[0])
		}
	}
}
