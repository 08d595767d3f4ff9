package local

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/planner/planner/internal/state/outputs"
)

// ReadOutputs implements cluster.OutputReader. A stopped cluster has its outputs too, since it keeps its addresses.
func (b *backend) ReadOutputs(ctx context.Context, to outputs.Set) error {
	host := b.access.Host
	balancer, found, _, err := host.Balancer(ctx)
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("the cluster %s has no load balancer yet; `planner apply` makes it", host.Cluster())
	}
	to.Add(outputs.APIServer, "https://"+balancer.HostAddress().String())
	network, found, _, err := host.Network(ctx)
	if err != nil {
		return err
	}
	if found {
		to.Add(outputs.NetworkCIDR, network.CIDR.String())
	}
	all, err := host.Machines(ctx)
	for _, machine := range all {
		to.AddMachine(machine.Name, machine.Group, machine.Address, netip.Addr{})
	}
	return err
}
