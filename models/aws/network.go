package aws

import (
	"context"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
)

type network struct {
	vpc     engine.Value[engine.ID[aws.VPC]]
	subnets map[string]subnet
	// gateway is nil unless planner makes one.
	gateway engine.Task
}

type subnet struct {
	models.Subnet
	id   engine.Value[engine.ID[aws.Subnet]]
	zone engine.Value[string]
	// table is nil for a subnet that exists.
	table engine.Task
}

const everywhere = "0.0.0.0/0"

func (b *site) addNetwork() {
	found := engine.Lookup(b.cloud, "the network", func(ctx context.Context, c *aws.Client) (aws.FoundNetwork, error) {
		return b.findNetwork(ctx, c)
	})
	if b.Cluster.Spec.Provider.AWS != nil {
		b.Warn(nodes.Pick(found, b.untagged))
	}
	b.zoneIDs = engine.Lookup(b.cloud, "zones", b.findZones)
	gateway := nodes.Pick(found, func(n aws.FoundNetwork) engine.ID[aws.InternetGateway] { return n.Gateway })
	if b.vpc = engine.Known(engine.ID[aws.VPC](b.place.VPC)); b.place.VPC == "" && !b.place.HasOwnVPC() {
		b.vpc = nodes.Pick(found, func(n aws.FoundNetwork) engine.ID[aws.VPC] { return n.ID })
	} else if b.place.HasOwnVPC() {
		b.vpc = engine.Add(b.cloud, "main", aws.VPC{CIDR: b.Cluster.Spec.Network.CIDR, ExtraCIDRs: b.ranges()[1:], DNSHostnames: true, Tags: b.tags()}).ID()
		if slices.ContainsFunc(b.place.Subnets, func(s models.Subnet) bool { return s.Type == models.Public }) {
			own := engine.Add(b.cloud, "main", aws.InternetGateway{VPC: b.vpc, Tags: b.tags()})
			gateway, b.gateway = own.ID(), own
		}
	}
	b.subnets = map[string]subnet{}
	for _, s := range b.place.Subnets {
		b.subnets[s.Name] = b.addSubnet(s, found)
	}
	nats := map[string]aws.Route{}
	for _, s := range b.place.Subnets {
		if s.Exists() {
			continue
		}
		routes := map[string]aws.Route{}
		switch {
		case s.Egress == models.NoEgress:
		case s.Type == models.Public:
			routes[everywhere] = aws.Route{Gateway: gateway}
		case !s.NeedsNAT():
			routes[everywhere] = aws.RouteTo(s.Egress)
		default:
			host := b.place.NATFor(s)
			if _, made := nats[host.Zone]; !made {
				nats[host.Zone] = b.addNAT(host)
			}
			routes[everywhere] = nats[host.Zone]
		}
		for _, route := range s.Routes {
			routes[route.CIDR.String()] = aws.RouteTo(route.Target)
		}
		made := b.subnets[s.Name]
		made.table = engine.Add(b.cloud, s.Name, aws.RouteTable{VPC: b.vpc, Subnet: made.id, Routes: routes, Tags: b.tags()})
		b.subnets[s.Name] = made
	}
}

func (b *site) ranges() []string {
	ranges := []string{b.Cluster.Spec.Network.CIDR.String()}
	for _, cidr := range b.place.ExtraCIDRs {
		ranges = append(ranges, cidr.String())
	}
	return ranges
}

func (b *site) addSubnet(s models.Subnet, found engine.Value[aws.FoundNetwork]) subnet {
	made := subnet{Subnet: s, id: engine.Known(engine.ID[aws.Subnet](s.ID)), zone: engine.Known(s.Zone)}
	if s.Zone == "" {
		made.zone = nodes.Pick(found, func(n aws.FoundNetwork) string { return matching(n, s)[0].Zone })
	}
	if s.ID == "" && s.Existing {
		made.id = nodes.Pick(found, func(n aws.FoundNetwork) engine.ID[aws.Subnet] { return matching(n, s)[0].ID })
	} else if s.ID == "" {
		use := map[models.SubnetType]string{models.Public: "kubernetes.io/role/elb", models.Private: "kubernetes.io/role/internal-elb"}[s.Type]
		made.id = engine.Add(b.cloud, s.Name, aws.Subnet{
			VPC: b.vpc, Zone: s.Zone, CIDR: s.CIDR, PublicIPs: s.Type == models.Public && b.Cluster.Spec.Provider.EKS != nil,
			Tags:       b.tags(b.clusterTag(), map[string]string{use: "1"}),
			Neighbours: nodes.Pick(found, func(n aws.FoundNetwork) []aws.FoundSubnet { return n.Subnets }),
		}).ID()
	}
	return made
}

func (b *site) addNAT(s models.Subnet) aws.Route {
	address := engine.Known(engine.ID[aws.ElasticIP](s.Egress))
	if s.Egress == "" {
		address = engine.Add(b.cloud, s.Zone, aws.ElasticIP{Tags: b.tags()}).ID()
	}
	host := nodes.Pick(b.onePerZone([]engine.Value[string]{engine.Known(s.Zone)}, b.publicSubnets()), func(ids []engine.ID[aws.Subnet]) engine.ID[aws.Subnet] { return ids[0] })
	nat := engine.Add(b.cloud, s.Zone, aws.NATGateway{Subnet: host, Address: address, Tags: b.tags()})
	if b.gateway != nil {
		nat.DependsOn(b.gateway)
	}
	return aws.Route{NAT: nat.ID()}
}

func (b *site) publicSubnets() (public []subnet) {
	for _, s := range b.place.Subnets {
		if s.Type == models.Public {
			public = append(public, b.subnets[s.Name])
		}
	}
	return public
}

// onePerZone returns the first of the candidates in each of the zones. Those that cannot be chosen are left out, so that a new one does not make the result unknown.
func (b *site) onePerZone(zones []engine.Value[string], candidates []subnet) engine.Value[[]engine.ID[aws.Subnet]] {
	type placed struct {
		ID   engine.Value[engine.ID[aws.Subnet]]
		Zone engine.Value[string]
	}
	var possible []placed
	taken := map[string]bool{}
	for _, s := range candidates {
		if s.Zone == "" || (!taken[s.Zone] && slices.ContainsFunc(zones, func(zone engine.Value[string]) bool { return !zone.IsKnown() || zone.Get() == s.Zone })) {
			possible, taken[s.Zone] = append(possible, placed{s.id, s.zone}), true
		}
	}
	return engine.Map2(engine.All(zones), engine.Whole(possible), func(zones []string, possible []placed) (ids []engine.ID[aws.Subnet], _ error) {
		for _, zone := range slices.Compact(slices.Sorted(slices.Values(zones))) {
			i := slices.IndexFunc(possible, func(s placed) bool { return s.Zone.Get() == zone })
			if i < 0 {
				return nil, b.Cluster.Blame(b.path+".subnets", fmt.Errorf("there is no public subnet in %s", zone))
			}
			ids = append(ids, possible[i].ID.Get())
		}
		return ids, nil
	})
}
