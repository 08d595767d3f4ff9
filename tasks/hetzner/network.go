package hetzner

import (
	"context"
	"net"
	"net/netip"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
)

// A Network is private, and has one subnet that is the whole of it. A cluster has one.
type Network struct {
	CIDR netip.Prefix `plan:"cidr,immutable"`
	Zone string       `plan:"zone,immutable"`
}

type networkObject = engine.Object[Network, struct{}]

// Kind implements engine.Kind.
func (Network) Kind() string { return "hetzner.Network" }

func toNetwork(found *hcloud.Network) networkObject {
	object := networkObject{ID: idOf[Network](found.ID), Name: found.Labels[hetznerapi.NameLabel]}
	object.Spec.CIDR, _ = netip.ParsePrefix(found.IPRange.String())
	if len(found.Subnets) > 0 {
		object.Spec.Zone = string(found.Subnets[0].NetworkZone)
	}
	return object
}

// List implements engine.Kind.
func (Network) List(ctx context.Context, c *Client) ([]networkObject, error) {
	found, err := c.Networks(ctx)
	return toObjects(c, found, toNetwork), err
}

// Create implements engine.Kind.
func (n Network) Create(ctx context.Context, c *Client, request engine.Request) (networkObject, error) {
	return create(ctx, c, request.Name, func() (networkObject, []*hcloud.Action, error) {
		whole := new(toIPNet(n.CIDR))
		made, _, err := c.Network.Create(ctx, hcloud.NetworkCreateOpts{
			Name: c.fullName(request.Name), Labels: c.Labels(request.Name), IPRange: whole,
			Subnets: []hcloud.NetworkSubnet{{Type: hcloud.NetworkSubnetTypeCloud, IPRange: whole, NetworkZone: hcloud.NetworkZone(n.Zone)}},
		})
		if err != nil {
			return networkObject{}, nil, err
		}
		return toNetwork(made), nil, nil
	})
}

// Delete implements engine.Kind.
func (Network) Delete(ctx context.Context, c *Client, object networkObject) error {
	return c.Remove(ctx, func() (*hcloud.Response, error) { return c.Network.Delete(ctx, &hcloud.Network{ID: number(object.ID)}) })
}

func toIPNet(prefix netip.Prefix) net.IPNet {
	return net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
