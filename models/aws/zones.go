package aws

import (
	"slices"

	"github.com/planner/planner/models"
)

// memberSubnets returns the subnet of each of a control-plane group's members. One that exists stays in its zone, since its volume
// cannot move. Each of the others takes the first subnet that has the fewest, so a new group takes its subnets in turn.
func (b *builder) memberSubnets(group models.NodeGroup) map[string]string {
	chosen := map[string]string{}
	members := map[string]int{}
	for i, name := range group.Members() {
		zone := b.Occupied.Members[name]
		candidates := append([]string{group.Subnets[i%len(group.Subnets)]}, group.Subnets...)
		// A subnet whose zone the spec leaves to a lookup is taken to fit, if it is the member's turn there.
		fits := func(subnet string) bool {
			stated := b.Subnets[subnet].Spec.Zone
			return stated == zone || (stated == "" && subnet == candidates[0])
		}
		if found := slices.IndexFunc(candidates, fits); zone != "" && found >= 0 {
			chosen[name] = candidates[found]
			members[chosen[name]]++
		}
	}
	for _, name := range group.Members() {
		if chosen[name] == "" {
			chosen[name] = slices.MinFunc(group.Subnets, func(x, y string) int { return members[x] - members[y] })
			members[chosen[name]]++
		}
	}
	return chosen
}

// natOwner returns the subnet whose zone has a subnet's NAT gateway. One that the zones share stays where it is, with its address.
func (b *Base) natOwner(s models.Subnet) models.Subnet {
	if !b.AWS.SingleNAT || len(b.AWS.Zones) == 0 {
		return b.AWS.NATFor(s)
	}
	for _, other := range b.AWS.Subnets {
		if other.NeedsNAT() && slices.Contains(b.Occupied.NATs, other.Zone) {
			return other
		}
	}
	return b.AWS.NATFor(s)
}
