package local

import (
	"context"
	"net/netip"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
)

// A Network joins a cluster's machines, and routes between their pods. A cluster has one.
type Network struct {
	CIDR   netip.Prefix `plan:"cidr,immutable"`
	Egress bool         `plan:"egress,update"`
	State  State        `plan:"state,update"`
}

type networkObject = engine.Object[Network, struct{}]

// The names of the tasks that a cluster has one of.
const (
	NetworkName      = "main"
	LoadBalancerName = "api"
	MirrorName       = "assets"
	ImageName        = "machine"
)

// Kind implements engine.Kind.
func (Network) Kind() string { return "local.Network" }

// List implements engine.Kind.
func (Network) List(ctx context.Context, c *Client) ([]networkObject, error) {
	network, found, running, err := c.Host.Network(ctx)
	if !found {
		return nil, err
	}
	return []networkObject{Network{network.CIDR, network.Egress, stateOf(running)}.object()}, err
}

func (n Network) object() networkObject {
	return networkObject{ID: NetworkName, Name: NetworkName, Spec: n}
}

// Create implements engine.Kind.
func (n Network) Create(ctx context.Context, c *Client, _ engine.Request) (networkObject, error) {
	return n.Update(ctx, c, networkObject{})
}

// Update implements engine.Updater.
func (n Network) Update(ctx context.Context, c *Client, _ networkObject) (networkObject, error) {
	return n.object(), c.Host.StartNetwork(ctx, machines.Network{CIDR: n.CIDR, Egress: n.Egress})
}

// Delete implements engine.Kind.
func (Network) Delete(ctx context.Context, c *Client, _ networkObject) error {
	return c.Host.DeleteNetwork(ctx)
}
