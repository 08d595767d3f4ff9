package hetzner

import (
	"context"
	"errors"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/outputs"
)

// ReadOutputs adds the IDs and addresses of all that the cluster owns, apart from its servers.
func (c *Client) ReadOutputs(ctx context.Context, to outputs.Set) error {
	networks, err := Network{}.List(ctx, c)
	if err != nil {
		return err
	}
	for _, network := range networks {
		to.Add("network.id", string(network.ID))
		to.Add(outputs.NetworkCIDR, network.Spec.CIDR.String())
	}
	balancers, err := addIDs(ctx, c, to, "loadBalancer", LoadBalancer{}.List)
	if err != nil {
		return err
	}
	for _, balancer := range balancers {
		to.AddAddress("loadBalancer."+balancer.Name+".address", balancer.Out.Private)
		to.AddAddress("loadBalancer."+balancer.Name+".publicAddress", balancer.Out.Public)
	}
	addresses, err := addIDs(ctx, c, to, "primaryIP", PrimaryIP{}.List)
	if err != nil {
		return err
	}
	for _, address := range addresses {
		to.AddAddress("primaryIP."+address.Name+".address", address.Out.IP)
	}
	_, firewallsErr := addIDs(ctx, c, to, "firewall", Firewall{}.List)
	_, groupsErr := addIDs(ctx, c, to, "placementGroup", PlacementGroup{}.List)
	_, keysErr := addIDs(ctx, c, to, "sshKey", SSHKey{}.List)
	return errors.Join(firewallsErr, groupsErr, keysErr)
}

// addIDs lists a kind, and adds the ID of each object under the name of its task.
func addIDs[R, O any](
	ctx context.Context, c *Client, to outputs.Set, sort string, list func(context.Context, *Client) ([]engine.Object[R, O], error),
) ([]engine.Object[R, O], error) {
	objects, err := list(ctx, c)
	for _, object := range objects {
		to.Add(sort+"."+object.Name+".id", string(object.ID))
	}
	return objects, err
}
