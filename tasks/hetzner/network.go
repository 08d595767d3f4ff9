package hetzner

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
)

// A Network is private, and has one subnet that is the whole of it. A cluster has one.
type Network struct {
	CIDR netip.Prefix `plan:"cidr,immutable"`
	Zone string       `plan:"zone,immutable"`

	// The other fields are zero in every task. They hold what others have done to a listed network.

	// Routes has the gateway of each destination, except for the routes that a cloud controller makes to the pods.
	Routes map[string]netip.Addr `plan:"routes,update"`
	// Subnets are those that are not the whole network.
	Subnets      []string `plan:"subnets,update,set"`
	ExposeRoutes bool     `plan:"exposeRoutes,update,omitempty"`
	Protected    bool     `plan:"protected,update,omitempty"`
}

type networkObject = engine.Object[Network, struct{}]

// Kind implements engine.Kind.
func (Network) Kind() string { return "hetzner.Network" }

func (c *Client) toNetwork(found *hcloud.Network) networkObject {
	object := networkObject{ID: idOf[Network](found.ID), Name: found.Labels[hetznerapi.NameLabel]}
	object.Spec.CIDR, _ = netip.ParsePrefix(found.IPRange.String())
	object.Spec.ExposeRoutes = found.ExposeRoutesToVSwitch
	object.Spec.Protected = found.Protection.Delete
	for _, subnet := range found.Subnets {
		object.Spec.Zone = string(subnet.NetworkZone)
		if subnet.IPRange.String() != found.IPRange.String() {
			object.Spec.Subnets = append(object.Spec.Subnets, subnet.IPRange.String())
		}
	}
	object.Spec.Routes = map[string]netip.Addr{}
	for _, route := range found.Routes {
		if destination := route.Destination.String(); !c.isPodRange(destination) {
			object.Spec.Routes[destination] = hetznerapi.Addr(route.Gateway)
		}
	}
	return object
}

// isPodRange reports whether a range lies within that of the cluster's pods.
func (c *Client) isPodRange(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	return err == nil && c.Layout.Pods.Contains(prefix.Addr()) && prefix.Bits() >= c.Layout.Pods.Bits()
}

// List implements engine.Kind.
func (Network) List(ctx context.Context, c *Client) ([]networkObject, error) {
	found, err := c.Networks(ctx)
	return toObjects(c, found, c.toNetwork), err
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
		return c.toNetwork(made), nil, nil
	})
}

// Delete implements engine.Kind.
func (Network) Delete(ctx context.Context, c *Client, object networkObject) error {
	return c.Remove(ctx, func() (*hcloud.Response, error) { return c.Network.Delete(ctx, &hcloud.Network{ID: number(object.ID)}) })
}

// Update undoes what others have done.
func (n Network) Update(ctx context.Context, c *Client, current networkObject) (networkObject, error) {
	handle := &hcloud.Network{ID: number(current.ID)}
	for destination, gateway := range current.Spec.Routes {
		if err := deleteRoute(ctx, c, handle, destination, gateway); err != nil {
			return current, err
		}
	}
	if current.Spec.ExposeRoutes {
		err := c.Call(ctx, func() error {
			_, _, err := c.Network.Update(ctx, handle, hcloud.NetworkUpdateOpts{ExposeRoutesToVSwitch: new(false)})
			return err
		})
		if err != nil {
			return current, err
		}
	}
	if current.Spec.Protected {
		err := c.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
			return c.Network.ChangeProtection(ctx, handle, hcloud.NetworkChangeProtectionOpts{Delete: new(false)})
		})
		if err != nil {
			return current, err
		}
	}
	current.Spec = n
	return current, nil
}

func deleteRoute(ctx context.Context, c *Client, handle *hcloud.Network, destination string, gateway netip.Addr) error {
	_, parsed, err := net.ParseCIDR(destination)
	if err != nil {
		return err
	}
	options := hcloud.NetworkDeleteRouteOpts{Route: hcloud.NetworkRoute{Destination: parsed, Gateway: gateway.AsSlice()}}
	err = c.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) { return c.Network.DeleteRoute(ctx, handle, options) })
	return hetznerapi.Unless(hcloud.ErrorCodeNotFound, err)
}

// Review leaves others' subnets to the user, since others' servers may be in them.
func (n Network) Review(p engine.Proposal[Network, struct{}]) (verdict engine.Verdict) {
	had := p.Current.Spec
	verdict.Blocker = protectionBlocker(p.Action, had.Protected)
	if p.Action == engine.Update && len(had.Subnets) > 0 {
		const remedy = "someone has changed its subnets; remove %s, give it the one subnet %s of type cloud, and apply again"
		verdict.Blocker = fmt.Sprintf(remedy, strings.Join(had.Subnets, ", "), n.CIDR)
	}
	return verdict
}

func toIPNet(prefix netip.Prefix) net.IPNet {
	return net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
