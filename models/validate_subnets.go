package models

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/text/decode"
)

// longestCarved leaves a load balancer's subnet the /27 that it needs.
const longestCarved = 27 - 2*subnetShare

func (v validator) awsNetwork(spec Spec) {
	a, network, at := spec.Provider.AWSSettings(), spec.Network, spec.Provider.Path()
	v.id(at+".vpc", a.VPC, "vpc")
	if !network.CIDR.IsValid() && (len(a.ExtraCIDRs) > 0 || len(a.Subnets) == 0 || slices.ContainsFunc(a.Subnets, func(s Subnet) bool { return !s.Exists() })) {
		v.Errorf("spec.network.cidr", "the range of %s is required, unless every subnet exists", cmp.Or(a.VPC, "the VPC"))
		return
	} else if network.CIDR.IsValid() && network.CIDR.Bits() < 16 {
		v.Errorf("spec.network.cidr", "%s is larger than a VPC can be; use a /16 or less", network.CIDR)
	}
	ranges := []netip.Prefix{network.CIDR}
	for i, cidr := range a.ExtraCIDRs {
		path := fmt.Sprintf("%s.extraCIDRs[%d]", at, i)
		if v.vpcRange(path, cidr) && slices.ContainsFunc(append(ranges, network.PodCIDR, network.ServiceCIDR), cidr.Overlaps) {
			v.Errorf(path, "%s overlaps another of the cluster's ranges; choose ranges that are apart", cidr)
		}
		ranges = append(ranges, cidr)
	}
	if a.SingleNAT && len(a.Subnets) > 0 && !slices.ContainsFunc(a.Subnets, Subnet.NeedsNAT) {
		v.cluster.warnf(at+".singleNAT", "this does nothing, since no subnet needs a NAT gateway of planner's")
	}
	if !v.Has(at + ".subnets[0]") {
		v.zones(spec)
		return
	}
	for _, field := range []string{".zones", ".topology"} {
		if v.Has(at + field) {
			v.Errorf(at+field, "this is for subnets that planner carves, and would do nothing beside those that are listed; remove it")
		}
	}
	for i := range a.Subnets {
		v.subnet(a, i, ranges)
	}
}

func (v validator) vpcRange(path string, cidr netip.Prefix) bool {
	sound := cidr.Addr().Is4() && cidr.Bits() >= 16 && cidr.Bits() <= 28 && cidr == cidr.Masked()
	if !sound {
		v.Errorf(path, "an IPv4 range from /16 to /28 is required, such as 10.0.32.0/19")
	}
	return sound
}

func (v validator) zones(spec Spec) {
	a, at := spec.Provider.AWSSettings(), spec.Provider.Path()
	oneOf(v, at+".topology", a.Topology, Private, Public)
	if len(a.Zones) == 0 {
		v.Errorf(at+".zones", "either zones, such as [%sa, %[1]sb, %[1]sc], or subnets are required", a.Region)
	} else if spec.Network.CIDR.Bits() > longestCarved {
		v.Errorf("spec.network.cidr", "%s is too small to carve; use a /%d or more, or list the subnets", spec.Network.CIDR, longestCarved)
	}
	for i, zone := range a.Zones {
		switch path := fmt.Sprintf("%s.zones[%d]", at, i); {
		case !v.zone(path, zone):
		case a.zoneIndex(zone) < 0:
			v.Errorf(path, "planner carves subnets for the zones %sa to %[1]sg; for %s, list the subnets", a.Region, zone)
		case slices.Index(a.Zones, zone) < i:
			v.Errorf(path, "%s is listed twice; keep one", zone)
		}
	}
}

func (v validator) zone(path, zone string) bool {
	region := v.cluster.Spec.Provider.AWSSettings().Region
	sound := strings.HasPrefix(zone, region) && zone != region && namePattern.MatchString(zone)
	if !sound && regionPattern.MatchString(region) {
		v.Errorf(path, "%q is not a zone of %s, such as %[2]sa", zone, region)
	}
	return sound && regionPattern.MatchString(region)
}

func (v validator) subnet(a *AWSSettings, i int, ranges []netip.Prefix) {
	list := v.cluster.Spec.Provider.Path() + ".subnets"
	subnet, path := a.Subnets[i], fmt.Sprintf("%s[%d]", list, i)
	v.name(path+".name", subnet.Name)
	oneOf(v, path+".type", subnet.Type, Private, Public)
	if subnet.Zone != "" || !subnet.Exists() {
		v.zone(path+".zone", subnet.Zone)
	}
	for j, other := range a.Subnets[:i] {
		line := strconv.Itoa(v.Position(fmt.Sprintf("%s[%d]", list, j)).Line)
		if other.Name == subnet.Name || (other.ID == subnet.ID && subnet.ID != "") {
			v.Errorf(path, "this subnet is on line %s too; keep one", line)
		} else if other.CIDR.Overlaps(subnet.CIDR) {
			v.Errorf(path+".cidr", "%s overlaps %s (line %s); choose ranges that are apart", subnet.CIDR, other.CIDR, line)
		}
	}
	if subnet.Exists() {
		if v.id(path+".id", subnet.ID, "subnet"); a.VPC == "" && slices.ContainsFunc(a.Subnets, func(s Subnet) bool { return s.ID == "" }) {
			v.Errorf(path+".id", "a subnet that exists needs its VPC's ID, in %s.vpc, unless every subnet has an ID", v.cluster.Spec.Provider.Path())
		} else if subnet.ID == "" && subnet.Zone == "" && !subnet.CIDR.IsValid() {
			v.Errorf(path, "a subnet that exists is found by its id, its zone or its cidr; give one")
		} else if subnet.Egress != "" || len(subnet.Routes) > 0 {
			v.Errorf(path, "planner never changes a subnet that exists, so egress and routes would do nothing; remove them")
		}
		return
	}
	if v.vpcRange(path+".cidr", subnet.CIDR) && !slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Bits() <= subnet.CIDR.Bits() && r.Overlaps(subnet.CIDR) }) {
		v.Errorf(path+".cidr", "%s is outside the VPC, which has %s", subnet.CIDR, ranges)
	}
	v.egress(path, a, subnet)
	for j, route := range subnet.Routes {
		at := fmt.Sprintf("%s.routes[%d]", path, j)
		v.id(at+".target", cmp.Or(route.Target, " "), "tgw", "pcx", "nat", "igw", "vgw", "i")
		if !route.CIDR.Addr().Is4() || route.CIDR != route.CIDR.Masked() || (route.CIDR.Bits() == 0 && subnet.Egress != NoEgress) ||
			slices.ContainsFunc(subnet.Routes[:j], func(other Route) bool { return other.CIDR == route.CIDR }) {
			v.Errorf(at+".cidr", "an IPv4 range that the subnet has no other route for is required; the default route follows from egress")
		}
	}
}

// NeedsNAT reports whether planner makes a NAT gateway in the subnet's zone for it.
func (s Subnet) NeedsNAT() bool {
	return !s.Exists() && s.Type == Private && (s.Egress == "" || strings.HasPrefix(s.Egress, "eipalloc-"))
}

func (v validator) egress(path string, a *AWSSettings, subnet Subnet) {
	switch {
	case subnet.Egress == NoEgress:
	case subnet.Type == Public && subnet.Egress != "":
		v.Errorf(path+".egress", "a public subnet goes out by the internet gateway; remove this, or set it to none")
	default:
		v.id(path+".egress", subnet.Egress, "nat", "eipalloc", "tgw", "i")
	}
	if !subnet.NeedsNAT() {
		return
	} else if nat := a.NATFor(subnet); nat.Name != subnet.Name {
		if subnet.Egress != "" {
			v.Errorf(path+".egress", "with singleNAT, the subnet %s gives the one gateway its address; remove this", nat.Name)
		}
		return
	} else if !a.hasPublicSubnet(subnet.Zone) {
		v.Errorf(path, "its NAT gateway needs a public subnet in %s; add one, or set egress", subnet.Zone)
	}
	for _, other := range a.Subnets {
		if other.NeedsNAT() && (other.Zone == subnet.Zone) != (other.Egress == subnet.Egress) && subnet.Egress != "" && !a.SingleNAT {
			v.Errorf(path+".egress", "a zone has one NAT gateway, with an address of its own, and this clashes with the subnet %s", other.Name)
		}
	}
}

// hasPublicSubnet gives one whose zone is not stated the benefit of the doubt, until it is looked up.
func (a *AWSSettings) hasPublicSubnet(zone string) bool {
	return slices.ContainsFunc(a.Subnets, func(s Subnet) bool { return s.Type == Public && (s.Zone == zone || s.Zone == "" || zone == "") })
}

// placement checks where a group's machines go.
func (v validator) placement(path string, group NodeGroup) {
	a, own := v.cluster.Spec.Provider.AWSSettings(), v.cluster.Spec.Provider.AWS
	var names, zones []string
	for _, subnet := range a.Subnets {
		names, zones = append(names, subnet.Name), append(zones, subnet.Zone)
	}
	if len(names) == 0 { // which has been reported
		return
	} else if v.Has(path+".zones[0]") && v.Has(path+".subnets[0]") {
		v.Errorf(path+".zones", "keep either this or subnets")
	}
	for i, zone := range group.Zones {
		if !slices.Contains(zones, zone) {
			v.Errorf(fmt.Sprintf("%s.zones[%d]", path, i), "the cluster has no subnet in %q; %s", zone, decode.Suggest(zone, slices.Compact(slices.Sorted(slices.Values(zones)))...))
		}
	}
	behindPublic := own != nil && ((group.Role == nodeconfig.ControlPlane && *own.API.Public) || (group.Role == nodeconfig.Bastion && own.SSH.LoadBalancer != nil && *own.SSH.LoadBalancer.Public))
	for i, name := range group.Subnets {
		switch at, subnet := fmt.Sprintf("%s.subnets[%d]", path, i), a.Subnet(name); {
		case !slices.Contains(names, name):
			v.Errorf(at, "there is no subnet %q; %s", name, decode.Suggest(name, names...))
		case slices.Index(group.Subnets, name) < i && v.Has(at):
			v.Errorf(at, "%s is listed twice; keep one", name)
		case subnet.Type != a.Subnet(group.Subnets[0]).Type && slices.Contains(names, group.Subnets[0]):
			v.Errorf(at, "a group's subnets are all public or all private")
		case subnet.Type == Private && group.PublicIP != nil && *group.PublicIP:
			v.Errorf(path+".publicIP", "a machine in a private subnet cannot use a public address; remove this")
		case behindPublic && !a.hasPublicSubnet(subnet.Zone):
			v.Errorf(at, "the group's public load balancer needs a public subnet in %s; add one, or make the balancer private", subnet.Zone)
		}
	}
}
