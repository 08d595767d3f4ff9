package aws

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

// vpc checks the VPC's ranges, and either the zones or the subnets that the spec lists.
func (v Validator) vpc() {
	a, path := v.settings, v.ProviderPath
	primary := v.Cluster.Spec.Network.CIDR
	v.optionalID(path+".vpc", a.VPC, "vpc")
	makesSubnets := len(a.Subnets) == 0 || slices.ContainsFunc(a.Subnets, func(s models.Subnet) bool { return !s.Exists() })
	if !primary.IsValid() && (makesSubnets || len(a.ExtraCIDRs) > 0) {
		v.Errorf("spec.network.cidr", "the range of %s is required, unless every subnet exists", cmp.Or(a.VPC, "the VPC"))
		return
	}
	if primary.IsValid() && primary.Bits() < 16 {
		v.Errorf("spec.network.cidr", "%s is larger than a VPC can be; use a /16 or less", primary)
	}
	v.extraRanges()
	if a.SingleNAT && len(a.Subnets) > 0 && !slices.ContainsFunc(a.Subnets, models.Subnet.NeedsNAT) {
		v.Warnf(path+".singleNAT", "this does nothing, since no subnet needs a NAT gateway of planner's")
	}

	if !v.Has(v.subnetPath(0)) {
		v.carvedZones()
		return
	}
	for _, field := range []string{".zones", ".topology"} {
		if v.Has(path + field) {
			v.Errorf(path+field, "this is for subnets that planner carves, and would do nothing beside those that are listed; remove it")
		}
	}
	for i := range a.Subnets {
		v.listedSubnet(i)
	}
}

func (v Validator) subnetPath(i int) string { return fmt.Sprintf("%s.subnets[%d]", v.ProviderPath, i) }

func (v Validator) allSubnetsHaveIDs() bool {
	return !slices.ContainsFunc(v.settings.Subnets, func(s models.Subnet) bool { return s.ID == "" })
}

func (v Validator) extraRanges() {
	ranges := v.Cluster.Spec.Network
	taken := []netip.Prefix{ranges.CIDR, ranges.PodCIDR, ranges.ServiceCIDR}
	for i, extra := range v.settings.ExtraCIDRs {
		path := fmt.Sprintf("%s.extraCIDRs[%d]", v.ProviderPath, i)
		if v.vpcRange(path, extra) && slices.ContainsFunc(taken, extra.Overlaps) {
			v.Errorf(path, "%s overlaps another of the cluster's ranges; choose ranges that are apart", extra)
		}
		taken = append(taken, extra)
	}
}

// vpcRange checks that a VPC or a subnet can have a range, and reports whether it can.
func (v Validator) vpcRange(path string, r netip.Prefix) bool {
	valid := r.Addr().Is4() && r.Bits() >= 16 && r.Bits() <= 28 && r == r.Masked()
	if !valid {
		v.Errorf(path, "an IPv4 range from /16 to /28 is required, such as 10.0.32.0/19")
	}
	return valid
}

func (v Validator) carvedZones() {
	a, path := v.settings, v.ProviderPath
	primary := v.Cluster.Spec.Network.CIDR
	models.OneOf(v, path+".topology", a.Topology, models.Private, models.Public)
	switch {
	case len(a.Zones) == 0:
		v.Errorf(path+".zones", "either zones, such as [%sa, %[1]sb, %[1]sc], or subnets are required", a.Region)
	case primary.Bits() > longestCarvedPrefix:
		v.Errorf("spec.network.cidr", "%s is too small to carve; use a /%d or more, or list the subnets", primary, longestCarvedPrefix)
	}
	for i, zone := range a.Zones {
		at := fmt.Sprintf("%s.zones[%d]", path, i)
		if !v.zone(at, zone) {
			continue
		}
		_, hasBlock := carvedZoneIndex(a.Region, zone)
		switch {
		case !hasBlock:
			v.Errorf(at, "planner carves subnets for the zones %sa to %[1]sg; for %s, list the subnets", a.Region, zone)
		case slices.Contains(a.Zones[:i], zone):
			v.Errorf(at, "%s is listed twice; keep one", zone)
		}
	}
}

// zone checks that a zone is in the region, and reports whether it is. It says nothing if the region is itself wrong.
func (v Validator) zone(path, zone string) bool {
	region := v.settings.Region
	if !environment.RegionPattern.MatchString(region) {
		return false
	}
	valid := strings.HasPrefix(zone, region) && zone != region && models.IsPlainName(zone)
	if !valid {
		v.Errorf(path, "%q is not a zone of %s, such as %[2]sa", zone, region)
	}
	return valid
}

func (v Validator) listedSubnet(i int) {
	s, path := v.settings.Subnets[i], v.subnetPath(i)
	v.CheckName(path+".name", s.Name)
	models.OneOf(v, path+".type", s.Type, models.Private, models.Public)
	if s.Zone != "" || !s.Exists() {
		v.zone(path+".zone", s.Zone)
	}
	for j, other := range v.settings.Subnets[:i] {
		switch {
		case other.Name == s.Name || (s.ID != "" && other.ID == s.ID):
			v.Errorf(path, "this subnet is on %s too; keep one", v.LineFrom(path, v.subnetPath(j)))
		case other.CIDR.Overlaps(s.CIDR):
			line := v.LineFrom(path+".cidr", v.subnetPath(j)+".cidr")
			v.Errorf(path+".cidr", "%s overlaps %s (%s); choose ranges that are apart", s.CIDR, other.CIDR, line)
		}
	}
	if s.Exists() {
		v.existingSubnet(path, s)
		return
	}
	vpcRanges := append([]netip.Prefix{v.Cluster.Spec.Network.CIDR}, v.settings.ExtraCIDRs...)
	holdsSubnet := func(r netip.Prefix) bool { return r.Bits() <= s.CIDR.Bits() && r.Overlaps(s.CIDR) }
	if v.vpcRange(path+".cidr", s.CIDR) && !slices.ContainsFunc(vpcRanges, holdsSubnet) {
		v.Errorf(path+".cidr", "%s is outside the VPC, which has %s", s.CIDR, vpcRanges)
	}
	v.egress(path+".egress", s)
	if s.NeedsNAT() {
		v.natGateway(path, s)
	}
	v.routes(path+".routes", s.Routes, s.Egress == models.NoEgress)
}

func (v Validator) existingSubnet(path string, s models.Subnet) {
	v.optionalID(path+".id", s.ID, "subnet")
	switch {
	case v.settings.VPC == "" && !v.allSubnetsHaveIDs():
		v.Errorf(path+".id", "a subnet that exists needs its VPC's ID, in %s.vpc, unless every subnet has an ID", v.ProviderPath)
	case s.ID == "" && s.Zone == "" && !s.CIDR.IsValid():
		v.Errorf(path, "a subnet that exists is found by its id, its zone or its cidr; give one")
	case s.Egress != "" || len(s.Routes) > 0:
		v.Errorf(path, "planner never changes a subnet that exists, so egress and routes would do nothing; remove them")
	}
}

func (v Validator) egress(path string, s models.Subnet) {
	if s.Egress == "" || s.Egress == models.NoEgress {
		return
	}
	if s.Type == models.Public {
		v.Errorf(path, "a public subnet goes out by the internet gateway; remove this, or set it to none")
		return
	}
	v.CheckID(path, s.Egress, "nat", "eipalloc", "tgw", "i")
}

// natGateway checks a subnet that goes out through a NAT gateway of planner's. Its egress, if it has one, is the gateway's address.
func (v Validator) natGateway(path string, s models.Subnet) {
	a := v.settings
	if owner := a.NATFor(s); owner.Name != s.Name {
		if s.Egress != "" {
			v.Errorf(path+".egress", "with singleNAT, the subnet %s gives the one gateway its address; remove this", owner.Name)
		}
		return
	}
	if !v.hasPublicSubnet(s.Zone) {
		v.Errorf(path, "its NAT gateway needs a public subnet in %s; add one, or set egress", s.Zone)
	}
	if s.Egress == "" || a.SingleNAT {
		return
	}
	for _, other := range a.Subnets {
		sameZone := other.Zone == s.Zone
		sameAddress := other.Egress == s.Egress
		if other.NeedsNAT() && sameZone != sameAddress {
			v.Errorf(path+".egress", "a zone has one NAT gateway, with an address of its own, and this clashes with the subnet %s",
				other.Name)
		}
	}
}

// sharedRoutes checks the routes that every subnet of planner's gets.
func (v Validator) sharedRoutes() {
	path, subnets := v.ProviderPath+".routes", v.settings.Subnets
	makesNone := len(subnets) > 0 && !slices.ContainsFunc(subnets, func(s models.Subnet) bool { return !s.Exists() })
	if len(v.settings.Routes) > 0 && makesNone {
		v.Errorf(path, "planner never changes a subnet that exists, so these routes would do nothing; remove them")
	}
	v.routes(path, v.settings.Routes, false)
}

func (v Validator) routes(path string, routes []models.Route, mayBeDefault bool) {
	for i, route := range routes {
		at := fmt.Sprintf("%s[%d]", path, i)
		v.CheckID(at+".target", route.Target, "tgw", "pcx", "nat", "igw", "vgw", "i", "eigw", "vpce")
		v.optionalID(at+".prefixList", route.PrefixList, "pl")
		isRange := route.CIDR.IsValid() && route.CIDR == route.CIDR.Masked()
		takenByEgress := route.Destination() == everywhere && !mayBeDefault
		switch {
		case route.PrefixList != "" && route.CIDR.IsValid():
			v.Errorf(at+".prefixList", "a route has either cidr or prefixList; keep one")
		case slices.ContainsFunc(routes[:i], func(other models.Route) bool { return other.Destination() == route.Destination() }):
			v.Errorf(at, "there is a route to %s already; keep one", route.Destination())
		case route.PrefixList == "" && (!isRange || takenByEgress):
			v.Errorf(at+".cidr", "a range such as 10.9.0.0/16 is required; the default route follows from a subnet's egress")
		}
	}
}

// hasPublicSubnet reports whether a zone may have one. A zone that the spec does not state matches any, until it is looked up.
func (v Validator) hasPublicSubnet(zone string) bool {
	return slices.ContainsFunc(v.settings.Subnets, func(s models.Subnet) bool {
		return s.Type == models.Public && (s.Zone == zone || s.Zone == "" || zone == "")
	})
}

// CheckSubnetName checks that the cluster has a subnet with a name, and reports whether it has.
func (v Validator) CheckSubnetName(path, name string) bool {
	names := v.subnetNames()
	known := slices.Contains(names, name)
	if !known {
		v.Errorf(path, "there is no subnet %q; %s", name, decode.Suggest(name, names...))
	}
	return known
}

func (v Validator) subnetNames() []string {
	var names []string
	for _, s := range v.settings.Subnets {
		names = append(names, s.Name)
	}
	return names
}

// placement checks where a group's machines go.
func (v Validator) placement(path string, group models.NodeGroup) {
	if len(v.settings.Subnets) == 0 {
		return // That has been reported.
	}
	if v.Has(path+".zones[0]") && v.Has(path+".subnets[0]") {
		v.Errorf(path+".zones", "keep either this or subnets")
	}
	zones := sets.New[string]()
	for _, s := range v.settings.Subnets {
		zones.Insert(s.Zone)
	}
	for i, zone := range group.Zones {
		if !zones.Has(zone) {
			at := fmt.Sprintf("%s.zones[%d]", path, i)
			v.Errorf(at, "the cluster has no subnet in %q; %s", zone, decode.Suggest(zone, sets.List(zones)...))
		}
	}
	for i, name := range group.Subnets {
		at := fmt.Sprintf("%s.subnets[%d]", path, i)
		if !v.CheckSubnetName(at, name) {
			continue
		}
		s, first := v.settings.Subnet(name), group.Subnets[0]
		switch {
		case slices.Contains(group.Subnets[:i], name) && v.Has(at):
			v.Errorf(at, "%s is listed twice; keep one", name)
		case s.Type != v.settings.Subnet(first).Type && slices.Contains(v.subnetNames(), first):
			v.Errorf(at, "a group's subnets are all public or all private")
		case s.Type == models.Private && group.PublicIP != nil && *group.PublicIP:
			v.Errorf(path+".publicIP", "a machine in a private subnet cannot use a public address; remove this")
		case v.isBehindPublicBalancer(group) && !v.hasPublicSubnet(s.Zone):
			v.Errorf(at, "the group's public load balancer needs a public subnet in %s; add one, or make the balancer private", s.Zone)
		}
	}
}

func (v Validator) isBehindPublicBalancer(group models.NodeGroup) bool {
	a := v.Cluster.Spec.Provider.AWS
	switch {
	case a == nil:
		return false
	case group.Role == nodeconfig.ControlPlane:
		return *a.API.Public
	case group.Role == nodeconfig.Bastion:
		return a.SSH.LoadBalancer != nil && *a.SSH.LoadBalancer.Public
	}
	return false
}
