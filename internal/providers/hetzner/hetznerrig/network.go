package hetznerrig

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/crypto/ssh"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// Internet holds the public addresses. It is reserved for tests of equipment, and exists only in the rig's namespace.
var Internet = nodeconfig.Network{Nodes: netip.MustParsePrefix("198.18.0.0/20"), Pods: netip.MustParsePrefix("100.64.0.0/12")}

// Operator is the range that planner's own connections come from.
const Operator = "198.18.0.1/32"

func (p *Project) newAddress() string {
	p.lastSlot++
	address, _ := Internet.Slot(int(p.lastSlot) % Internet.Slots())
	return address.String()
}

func (p *Project) anyServer(matches func(*Server) bool) bool {
	return slices.ContainsFunc(p.servers.all(), matches)
}

// serveSimpleResources serves the making and deleting of networks, SSH keys, placement groups and primary IPs.
func (p *Project) serveSimpleResources() {
	p.networks.serve(p, "networks", func(n *schema.Network) (string, map[string]string) { return n.Name, n.Labels })
	handle(p, "POST /networks", func(_ int64, in schema.NetworkCreateRequest) schema.NetworkCreateResponse {
		whole, err := netip.ParsePrefix(in.IPRange)
		invalidIf(err != nil || !whole.Addr().IsPrivate() || whole.Bits() > 24, "invalid ip_range")
		id := p.newID()
		return schema.NetworkCreateResponse{Network: p.networks.add(id, schema.Network{
			ID:      id,
			Name:    in.Name,
			IPRange: in.IPRange,
			Subnets: in.Subnets,
			Labels:  checked(in.Labels),
		})}
	})
	// Hetzner would detach them. The stand-in refuses, so that a wrong order shows.
	p.networks.serveDelete(p, "networks", "resource_in_use", func(id int64) bool { return len(p.addressesOn(id)) > 0 })

	p.keys.serve(p, "ssh_keys", func(k *schema.SSHKey) (string, map[string]string) { return k.Name, k.Labels })
	handle(p, "POST /ssh_keys", func(_ int64, in schema.SSHKeyCreateRequest) schema.SSHKeyCreateResponse {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(in.PublicKey))
		invalidIf(err != nil, "invalid public_key")
		id, fingerprint := p.newID(), ssh.FingerprintLegacyMD5(key)
		taken := slices.ContainsFunc(p.keys.all(), func(k *schema.SSHKey) bool { return k.Fingerprint == fingerprint })
		refuseIf(taken, "uniqueness_error", "SSH key not unique")
		return schema.SSHKeyCreateResponse{SSHKey: p.keys.add(id, schema.SSHKey{
			ID:          id,
			Name:        in.Name,
			Fingerprint: fingerprint,
			PublicKey:   in.PublicKey,
			Labels:      checked(in.Labels),
		})}
	})
	p.keys.serveDelete(p, "ssh_keys", "resource_in_use", func(int64) bool { return false })

	p.placementGroups.serve(p, "placement_groups", func(g *schema.PlacementGroup) (string, map[string]string) { return g.Name, g.Labels })
	handle(p, "POST /placement_groups", func(_ int64, in schema.PlacementGroupCreateRequest) schema.PlacementGroupCreateResponse {
		invalidIf(in.Type != "spread", "invalid type")
		refuseIf(len(p.placementGroups.rows) == 50, "resource_limit_exceeded", "placement group limit reached")
		id := p.newID()
		return schema.PlacementGroupCreateResponse{PlacementGroup: p.placementGroups.add(id, schema.PlacementGroup{
			ID:     id,
			Name:   in.Name,
			Type:   in.Type,
			Labels: checked(in.Labels),
		})}
	})
	p.placementGroups.serveDelete(p, "placement_groups", "resource_in_use", func(id int64) bool {
		return p.anyServer(func(s *Server) bool { return s.PlacementGroup != nil && s.PlacementGroup.ID == id })
	})

	p.primaryIPs.serve(p, "primary_ips", func(ip *schema.PrimaryIP) (string, map[string]string) { return ip.Name, ip.Labels })
	handle(p, "POST /primary_ips", func(_ int64, in schema.PrimaryIPCreateRequest) schema.PrimaryIPCreateResponse {
		id := p.newID()
		return schema.PrimaryIPCreateResponse{PrimaryIP: p.primaryIPs.add(id, schema.PrimaryIP{
			ID:           id,
			Name:         in.Name,
			Type:         in.Type,
			IP:           p.newAddress(),
			Location:     location(in.Location),
			Labels:       checked(in.Labels),
			AssigneeType: "unassigned",
			AutoDelete:   *cmp.Or(in.AutoDelete, new(false)),
		})}
	})
	p.primaryIPs.serveDelete(p, "primary_ips", "must_be_unassigned", func(id int64) bool { return p.primaryIPs.get(id).AssigneeID != nil })
}

func (p *Project) addressesOn(network int64) (addresses []string) {
	for _, s := range p.servers.all() {
		if i := s.attachment(network); i >= 0 {
			addresses = append(addresses, s.PrivateNet[i].IP)
		}
	}
	for _, l := range p.balancers.all() {
		if len(l.PrivateNet) > 0 && l.PrivateNet[0].Network == network {
			addresses = append(addresses, l.PrivateNet[0].IP)
		}
	}
	return addresses
}

// checkAttachment refuses an address that a network cannot give. It returns the network's gateway.
func (p *Project) checkAttachment(id int64, ip *string, from schema.Location) netip.Addr {
	network, taken := p.networks.get(id), p.addressesOn(id)
	address, err := netip.ParseAddr(*cmp.Or(ip, new("")))
	invalidIf(err != nil, "the stand-in chooses no address")
	refuseIf(!slices.ContainsFunc(network.Subnets, func(s schema.NetworkSubnet) bool {
		return s.NetworkZone == from.NetworkZone && netip.MustParsePrefix(s.IPRange).Contains(address)
	}), "no_subnet_available", "no subnet of %s has %s", from.NetworkZone, address)
	gateway := netip.MustParsePrefix(network.IPRange).Addr().Next()
	refuseIf(slices.Contains(taken, *ip) || address.Compare(gateway) <= 0, "ip_not_available", "%s is not available", address)
	refuseIf(len(taken) == 100, "resource_limit_exceeded", "the network is full")
	return gateway
}
