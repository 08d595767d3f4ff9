package hetzner

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

// PeerRules starts the name of each rule that lets in the cluster's own servers.
// A server that is to go still runs pods or etcd, so it stays in them until its PrimaryIP is deleted.
const PeerRules = "peers-"

// PeerSource returns a server's address as those rules have it.
func PeerSource(address netip.Addr) string { return address.String() + "/32" }

// withPeers returns the firewall with other sources in those rules.
func (f Firewall) withPeers(change func(rule string, sources []string) []string) Firewall {
	f.Rules = maps.Clone(f.Rules)
	for name, rule := range f.Rules {
		if strings.HasPrefix(name, PeerRules) {
			rule.Sources = engine.Known(change(name, slices.Clone(rule.Sources.Get())))
			f.Rules[name] = rule
		}
	}
	return f
}

// withLeavingPeers adds the servers that are let in now, and still exist.
func (f Firewall) withLeavingPeers(c *Client, current Firewall) Firewall {
	return f.withPeers(func(rule string, sources []string) []string {
		for _, s := range c.Servers() {
			source := PeerSource(s.Public)
			if slices.Contains(current.Rules[rule].Sources.Get(), source) && !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
		}
		return sources
	})
}

// dropPeer takes an address out of every firewall. It runs before the address is given up, after which it may be anyone's.
func (c *Client) dropPeer(ctx context.Context, address netip.Addr) error {
	c.narrowing.Lock()
	defer c.narrowing.Unlock()
	firewalls, err := Firewall{}.List(ctx, c)
	if err != nil {
		return err
	}
	for _, firewall := range firewalls {
		var listed bool
		narrowed := firewall.Spec.withPeers(func(_ string, sources []string) []string {
			listed = listed || slices.Contains(sources, PeerSource(address))
			return slices.DeleteFunc(sources, func(source string) bool { return source == PeerSource(address) })
		})
		if !listed {
			continue
		}
		if err := narrowed.setRules(ctx, c, firewall.ID); err != nil {
			return err
		}
	}
	return nil
}
