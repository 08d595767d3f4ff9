package hetznerrig

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// attachment returns the index of a network among the server's, or -1.
func (s *Server) attachment(network int64) int {
	return slices.IndexFunc(s.PrivateNet, func(attached schema.ServerPrivateNet) bool { return attached.Network == network })
}

// forgetServer takes a deleted server out of the firewalls and load balancers that name it.
func (p *Project) forgetServer(id int64) {
	for _, f := range p.firewalls.all() {
		f.AppliedTo = slices.DeleteFunc(f.AppliedTo, func(r schema.FirewallResource) bool { return r.Server != nil && r.Server.ID == id })
	}
	for _, l := range p.balancers.all() {
		l.Targets = slices.DeleteFunc(l.Targets, func(t schema.LoadBalancerTarget) bool { return t.Server != nil && t.Server.ID == id })
	}
}

// onRow serves an action that changes nothing but an object's own fields.
func onRow[T, In any](p *Project, t *table[T], plural, command string, change func(*T, In)) {
	handle(p, "POST /"+plural+"/{id}/actions/"+command, func(id int64, in In) schema.ActionGetResponse {
		change(t.get(id), in)
		return p.started(id, command)
	})
}

func (p *Project) serveServerSettings() {
	onRow(p, &p.servers, "servers", "disable_rescue", func(s *Server, _ nothing) { s.RescueEnabled = false })
	onRow(p, &p.servers, "servers", "attach_iso", func(s *Server, in schema.ServerActionAttachISORequest) {
		s.ISO = &schema.ISO{ID: in.ISO.ID, Name: in.ISO.Name}
	})
	onRow(p, &p.servers, "servers", "detach_iso", func(s *Server, _ nothing) { s.ISO = nil })
	onRow(p, &p.servers, "servers", "detach_from_network", func(s *Server, in schema.ServerActionDetachFromNetworkRequest) {
		i := s.attachment(in.Network)
		refuseIf(i < 0, "server_not_attached_to_network", "it is not attached")
		s.PrivateNet = slices.Delete(slices.Clone(s.PrivateNet), i, i+1)
	})
	onRow(p, &p.servers, "servers", "change_alias_ips", func(s *Server, in schema.ServerActionChangeAliasIPsRequest) {
		i := s.attachment(in.Network)
		refuseIf(i < 0, "server_not_attached_to_network", "it is not attached")
		invalidIf(in.AliasIPs == nil, "alias_ips is required, though it may be empty")
		s.PrivateNet[i].AliasIPs = in.AliasIPs
	})
	handle(p, "PUT /primary_ips/{id}", func(id int64, in schema.PrimaryIPUpdateRequest) schema.PrimaryIPUpdateResponse {
		ip := p.primaryIPs.get(id)
		ip.AutoDelete = *cmp.Or(in.AutoDelete, &ip.AutoDelete)
		return schema.PrimaryIPUpdateResponse{PrimaryIP: *ip}
	})
}

func (p *Project) serveNetworkSettings() {
	handle(p, "PUT /networks/{id}", func(id int64, in schema.NetworkUpdateRequest) schema.NetworkUpdateResponse {
		n := p.networks.get(id)
		n.ExposeRoutesToVSwitch = *cmp.Or(in.ExposeRoutesToVSwitch, &n.ExposeRoutesToVSwitch)
		return schema.NetworkUpdateResponse{Network: *n}
	})
	onRow(p, &p.networks, "networks", "add_route", func(n *schema.Network, in schema.NetworkActionAddRouteRequest) {
		invalidIf(!netip.MustParsePrefix(n.IPRange).Contains(netip.MustParseAddr(in.Gateway)), "the gateway is outside the network")
		taken := slices.ContainsFunc(n.Routes, func(route schema.NetworkRoute) bool { return route.Destination == in.Destination })
		invalidIf(taken, "the destination has a route")
		n.Routes = append(n.Routes, schema.NetworkRoute(in))
	})
	onRow(p, &p.networks, "networks", "delete_route", func(n *schema.Network, in schema.NetworkActionDeleteRouteRequest) {
		i := slices.Index(n.Routes, schema.NetworkRoute(in))
		refuseIf(i < 0, "not_found", "there is no such route")
		n.Routes = slices.Delete(n.Routes, i, i+1)
	})
	onRow(p, &p.networks, "networks", "add_subnet", func(n *schema.Network, in schema.NetworkActionAddSubnetRequest) {
		added := netip.MustParsePrefix(in.IPRange)
		invalidIf(!netip.MustParsePrefix(n.IPRange).Contains(added.Addr()), "the subnet is outside the network")
		for _, other := range n.Subnets {
			invalidIf(netip.MustParsePrefix(other.IPRange).Overlaps(added), "the subnet overlaps %s", other.IPRange)
		}
		n.Subnets = append(n.Subnets, schema.NetworkSubnet{Type: in.Type, IPRange: in.IPRange, NetworkZone: in.NetworkZone})
	})
	onRow(p, &p.networks, "networks", "delete_subnet", func(n *schema.Network, in schema.NetworkActionDeleteSubnetRequest) {
		for _, address := range p.addressesOn(n.ID) {
			refuseIf(netip.MustParsePrefix(in.IPRange).Contains(netip.MustParseAddr(address)), "resource_in_use", "%s is attached", address)
		}
		n.Subnets = slices.DeleteFunc(n.Subnets, func(subnet schema.NetworkSubnet) bool { return subnet.IPRange == in.IPRange })
	})
}

func (p *Project) serveProtection() {
	const command = "change_protection"
	onRow(p, &p.servers, "servers", command, func(s *Server, in schema.ServerActionChangeProtectionRequest) {
		invalidIf(in.Delete == nil || in.Rebuild == nil || *in.Delete != *in.Rebuild, "delete and rebuild must have the same value")
		s.Protection = schema.ServerProtection{Delete: *in.Delete, Rebuild: *in.Rebuild}
	})
	onRow(p, &p.networks, "networks", command, func(n *schema.Network, in schema.NetworkActionChangeProtectionRequest) {
		n.Protection.Delete = *cmp.Or(in.Delete, &n.Protection.Delete)
	})
	onRow(p, &p.balancers, "load_balancers", command, func(l *schema.LoadBalancer, in schema.LoadBalancerActionChangeProtectionRequest) {
		l.Protection.Delete = *cmp.Or(in.Delete, &l.Protection.Delete)
	})
	onRow(p, &p.primaryIPs, "primary_ips", command, func(ip *schema.PrimaryIP, in schema.PrimaryIPActionChangeProtectionRequest) {
		ip.Protection.Delete = in.Delete
	})
}

// refuseIfProtected comes ahead of every delete. No two objects of the stand-in share an ID.
func (p *Project) refuseIfProtected(id int64) {
	protected := cmp.Or(p.servers.rows[id], &Server{}).Protection.Delete ||
		cmp.Or(p.networks.rows[id], &schema.Network{}).Protection.Delete ||
		cmp.Or(p.balancers.rows[id], &schema.LoadBalancer{}).Protection.Delete ||
		cmp.Or(p.primaryIPs.rows[id], &schema.PrimaryIP{}).Protection.Delete
	refuseIf(protected, "protected", "it is protected from deletion")
}
