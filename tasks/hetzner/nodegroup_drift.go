package hetzner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
)

// addDrift adds to listed groups what others have done to their servers.
func (c *Client) addDrift(ctx context.Context, groups []groupObject) error {
	servers := c.Servers()
	if len(servers) == 0 {
		return nil
	}
	// These are listed after the servers, so that one which this run has just made is not taken for another's.
	firewalls, err := Firewall{}.List(ctx, c)
	if err != nil {
		return err
	}
	var own []int64
	for _, firewall := range firewalls {
		own = append(own, number(firewall.ID))
	}
	for i := range groups {
		group := &groups[i]
		group.Spec.Drift = map[string]hetznerapi.Drift{}
		for _, s := range servers {
			if s.Group == group.Name && s.Phase != rollout.Deleting {
				group.Spec.Drift[s.Name] = s.Drift(group.Spec.Role, own)
			}
		}
	}
	return nil
}

// repairDrift undoes what others have done to a listed group's servers.
func (g NodeGroup) repairDrift(ctx context.Context, c *Client) error {
	var names []string
	for _, s := range c.Servers() {
		if _, listed := g.Drift[s.Name]; listed { // A retry may find that a rollout has removed some.
			names = append(names, s.Name)
		}
	}
	return rollout.Each(names, func(name string) error { return c.Repair(ctx, name, g.Role, g.Drift[name]) })
}

// checkDrift returns why a change cannot be made, or "". launched are the servers that it makes anew.
func (g NodeGroup) checkDrift(p engine.Proposal[NodeGroup, GroupStatus], launched []string) string {
	for _, name := range slices.Sorted(maps.Keys(p.Current.Spec.Drift)) {
		drift := p.Current.Spec.Drift[name]
		goes := p.Action == engine.Delete || g.Machines[name] == "" || slices.Contains(launched, name)
		if goes && drift.Protected {
			return name + " is to go, but " + protectionBlocker(engine.Delete, true)
		}
		if !goes && len(drift.Firewalls) > 0 {
			const foreign = "the firewall %d adds its rules to %s, and planner changes no firewall that is not the cluster's; " +
				"take it off the cluster's servers, and put the ranges that they need in spec.network"
			return fmt.Sprintf(foreign, drift.Firewalls[0], name)
		}
	}
	return ""
}
