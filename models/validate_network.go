package models

import (
	"net/netip"
	"slices"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// An AddressRange is one of the spec's ranges, with the prefix lengths that it may have.
type AddressRange struct {
	Path             string
	Prefix           netip.Prefix
	MinBits, MaxBits int
}

// reservedRanges already mean something else on a machine.
var reservedRanges = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("224.0.0.0/3"),
	// This one is kept for documentation. Machines that are namespaces reach their gateway through it.
	netip.MustParsePrefix("198.51.100.0/24"),
}

// CheckNetwork checks the pod network, and that the network's ranges and any more are usable and apart.
// ownCNI is the pod network that the provider has beside those that are installed from a chart.
func (v Validator) CheckNetwork(ownCNI nodeconfig.CNI, more ...AddressRange) {
	network := v.Cluster.Spec.Network
	OneOf(v, "spec.network.cni", network.CNI, ownCNI, nodeconfig.Calico, nodeconfig.Cilium, nodeconfig.Flannel, nodeconfig.NoCNI)
	ranges := []AddressRange{
		{Path: "spec.network.cidr", Prefix: network.CIDR, MinBits: 8, MaxBits: 28},
		{Path: "spec.network.podCIDR", Prefix: network.PodCIDR, MinBits: 8, MaxBits: nodeconfig.PodSubnetBits},
		{Path: "spec.network.serviceCIDR", Prefix: network.ServiceCIDR, MinBits: 12, MaxBits: 27},
	}
	var usable []AddressRange
	for _, r := range append(ranges, more...) {
		if !v.usableRange(r) {
			continue
		}
		for _, other := range usable {
			v.apart(r, other)
		}
		usable = append(usable, r)
	}
}

// usableRange checks a range by itself, and reports whether it is set and has no mistake.
func (v Validator) usableRange(r AddressRange) bool {
	if v.Broken(r.Path) || !r.Prefix.IsValid() {
		return false
	}
	reserved := slices.IndexFunc(reservedRanges, r.Prefix.Overlaps)
	switch {
	case !r.Prefix.Addr().Is4():
		v.Errorf(r.Path, "%s is not IPv4, and only IPv4 is supported", r.Prefix)
	case r.Prefix.Bits() < r.MinBits || r.Prefix.Bits() > r.MaxBits:
		v.Errorf(r.Path, "%s must be between /%d and /%d", r.Prefix, r.MinBits, r.MaxBits)
	case r.Prefix != r.Prefix.Masked():
		v.Errorf(r.Path, "%s is an address within a range; did you mean %s?", r.Prefix, r.Prefix.Masked())
	case reserved >= 0:
		v.Errorf(r.Path, "%s overlaps the reserved range %s; choose a private range", r.Prefix, reservedRanges[reserved])
	default:
		return true
	}
	return false
}

// apart reports an overlap at the range that the user wrote.
func (v Validator) apart(a, b AddressRange) {
	if !a.Prefix.Overlaps(b.Prefix) {
		return
	}
	if !v.Has(a.Path) {
		a, b = b, a
	}
	origin := "the default"
	if v.Has(b.Path) {
		origin = v.LineFrom(a.Path, b.Path)
	}
	v.Errorf(a.Path, "%s overlaps %s %s (%s); choose ranges that are apart", a.Prefix, b.Path, b.Prefix, origin)
}
