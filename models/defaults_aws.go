package models

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models/cidr"
)

// subnetShare is how many bits longer than the network a zone's subnet is. The first such block is split again, for load balancers.
const subnetShare = 3

// setAWSDefaults comes ahead of the defaults that every provider has.
func (s *Spec) setAWSDefaults() {
	a := s.Provider.AWS
	s.Network.CIDR, s.Network.CNI = cmp.Or(s.Network.CIDR, netip.MustParsePrefix("172.20.0.0/16")), cmp.Or(s.Network.CNI, nodeconfig.Cilium)
	a.EBSCSIDriver = cmp.Or(a.EBSCSIDriver, new(true))
	a.API.Public = cmp.Or(a.API.Public, new(len(s.Network.APIAccess)+len(a.API.SecurityGroups) > 0))
	if balancer := a.SSH.LoadBalancer; balancer != nil {
		balancer.Public = cmp.Or(balancer.Public, new(true))
	}
	a.EtcdVolume.setDefaults(20)
	for i := range a.ServiceAccounts {
		a.ServiceAccounts[i].Namespace = cmp.Or(a.ServiceAccounts[i].Namespace, "default")
	}
	a.setDefaults(s.Network.CIDR)
	for i := range s.NodeGroups {
		g := &s.NodeGroups[i]
		size, hops := int32(64), int32(1)
		if g.Role == nodeconfig.Bastion {
			size = 16
		} else if g.Role == nodeconfig.ControlPlane && a.Issuer == nil {
			hops = 3 // so that the controllers' pods there get the machine's role
		}
		g.setCloudDefaults(&a.AWSSettings, ScalingGroup, size, hops)
	}
}

func (a *AWSSettings) setDefaults(network netip.Prefix) {
	if a.Topology = cmp.Or(a.Topology, Private); len(a.Subnets) == 0 {
		a.carveSubnets(network)
	}
	for i := range a.Subnets {
		a.Subnets[i].Type = cmp.Or(a.Subnets[i].Type, Private)
	}
}

// zoneIndex goes by a zone's letter, so that adding or reordering zones moves no subnet. It is negative if there is no room for it.
func (a *AWSSettings) zoneIndex(zone string) int {
	if len(zone) != len(a.Region)+1 || int(zone[len(zone)-1]-'a') >= 1<<subnetShare-1 {
		return -1
	}
	return int(zone[len(zone)-1] - 'a')
}

func (a *AWSSettings) carveSubnets(network netip.Prefix) {
	for _, zone := range a.Zones {
		if !network.Addr().Is4() || network.Bits() > longestCarved || a.zoneIndex(zone) < 0 {
			continue // which is refused
		}
		a.Subnets = append(a.Subnets, Subnet{Name: string(a.Topology) + "-" + zone, Type: a.Topology, Zone: zone, CIDR: cidr.Block(network, subnetShare, 1+a.zoneIndex(zone))})
		if a.Topology == Private {
			a.Subnets = append(a.Subnets, Subnet{Name: string(Public) + "-" + zone, Type: Public, Zone: zone, CIDR: cidr.Block(network, 2*subnetShare, a.zoneIndex(zone))})
		}
	}
}

func (d *Disk) setDefaults(size int32) { d.Size, d.Type = cmp.Or(d.Size, size), cmp.Or(d.Type, "gp3") }

func (g *NodeGroup) setCloudDefaults(a *AWSSettings, manager Manager, size, hops int32) {
	g.Manager = cmp.Or(g.Manager, manager)
	g.Min, g.Max = cmp.Or(g.Min, g.Count), cmp.Or(g.Max, g.Count)
	if g.Manager != Karpenter {
		if g.Min == nil {
			g.Min = new(min(1, *cmp.Or(g.Max, new(1))))
		}
		g.Max = cmp.Or(g.Max, g.Min)
	}
	g.Count = cmp.Or(g.Min, new(0))

	g.RootVolume.setDefaults(size)
	g.MetadataHopLimit = cmp.Or(g.MetadataHopLimit, hops)
	for i := range g.Volumes {
		g.Volumes[i].setDefaults(0)
	}
	if spot := g.Spot; spot != nil && spot.Pools > 0 {
		spot.Strategy = cmp.Or(spot.Strategy, lowestPrice)
	}
	if len(g.Subnets) == 0 {
		g.Subnets = a.subnetsFor(g)
	}
}

// subnetsFor returns a group's private subnets, in the order of its zones, or else its public ones. A bastion has it the other way round.
func (a *AWSSettings) subnetsFor(g *NodeGroup) (names []string) {
	preferred := []SubnetType{Private, Public}
	if g.Role == nodeconfig.Bastion {
		slices.Reverse(preferred)
	}
	subnets := slices.Clone(a.Subnets)
	slices.SortStableFunc(subnets, func(x, y Subnet) int { return slices.Index(g.Zones, x.Zone) - slices.Index(g.Zones, y.Zone) })
	for _, kind := range preferred {
		for _, subnet := range subnets {
			if subnet.Type == kind && (len(g.Zones) == 0 || slices.Contains(g.Zones, subnet.Zone)) {
				names = append(names, subnet.Name)
			}
		}
		if len(names) > 0 {
			break
		}
	}
	return names
}
