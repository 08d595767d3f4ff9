package local

import (
	"cmp"
	"context"
	"net/netip"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/tasks"
)

// A LoadBalancer fronts the API servers, on the cluster's network and on 127.0.0.1. A cluster has one.
type LoadBalancer struct {
	Network engine.Value[engine.ID[Network]] `plan:"network,update"`
	// Port is the one on 127.0.0.1. Zero chooses a free one, and keeps it.
	Port  uint16 `plan:"port,update,default"`
	State State  `plan:"state,update"`
}

// An Endpoint is where machines reach a LoadBalancer. It does not depend on Port.
type Endpoint struct{ address netip.AddrPort }

// Address implements tasks.HasAddress.
func (e Endpoint) Address(service tasks.Service) string {
	if service != tasks.APIServer || !e.address.IsValid() {
		return ""
	}
	return e.address.String()
}

// LongestAddress implements tasks.HasAddress.
func (Endpoint) LongestAddress() string { return "255.255.255.255:65535" }

type balancerObject = engine.Object[LoadBalancer, Endpoint]

func toBalancerObject(b machines.Balancer, running bool) balancerObject {
	return balancerObject{ID: LoadBalancerName, Name: LoadBalancerName, Out: Endpoint{b.Address}, Spec: LoadBalancer{
		Network: engine.Known[engine.ID[Network]](NetworkName), Port: b.Port, State: stateOf(running),
	}}
}

// Kind implements engine.Kind.
func (LoadBalancer) Kind() string { return "local.LoadBalancer" }

// List implements engine.Kind.
func (LoadBalancer) List(ctx context.Context, c *Client) ([]balancerObject, error) {
	balancer, found, running, err := c.Host.Balancer(ctx)
	if !found {
		return nil, err
	}
	return []balancerObject{toBalancerObject(balancer, running)}, err
}

// Create implements engine.Kind.
func (l LoadBalancer) Create(ctx context.Context, c *Client, _ engine.Request) (balancerObject, error) {
	return l.Update(ctx, c, balancerObject{})
}

// Update implements engine.Updater.
func (l LoadBalancer) Update(ctx context.Context, c *Client, current balancerObject) (balancerObject, error) {
	balancer, err := c.Host.StartBalancer(ctx, cmp.Or(l.Port, current.Spec.Port))
	return toBalancerObject(balancer, true), err
}

// Delete implements engine.Kind.
func (LoadBalancer) Delete(ctx context.Context, c *Client, _ balancerObject) error {
	return c.Host.DeleteBalancer(ctx)
}
