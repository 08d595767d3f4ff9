package hetznerrig

import (
	"net/netip"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

func balancerType(wanted schema.IDOrName) schema.LoadBalancerType {
	invalidIf(balancerPrices[wanted.Name] == "", "there is no load balancer type %q", wanted.Name)
	return schema.LoadBalancerType{Name: wanted.Name}
}

// onBalancer serves one of a load balancer's actions.
func onBalancer[In any](p *Project, command string, change func(*schema.LoadBalancer, In)) {
	handle(p, "POST /load_balancers/{id}/actions/"+command, func(id int64, in In) schema.ActionGetResponse {
		l := p.balancers.get(id)
		change(l, in)
		now := *l
		return schema.ActionGetResponse{Action: p.act(id, command, func() error { return p.Hardware.Announce(now) }, nil)}
	})
}

func (p *Project) serveBalancers() {
	p.balancers.serve(p, "load_balancers", func(l *schema.LoadBalancer) (string, map[string]string) { return l.Name, l.Labels })
	handle(p, "DELETE /load_balancers/{id}", func(id int64, _ nothing) schema.ActionGetResponse {
		p.refuseIfProtected(id)
		action := p.act(p.balancers.get(id).ID, "delete_load_balancer", nil, func() { delete(p.balancers.rows, id) })
		return schema.ActionGetResponse{Action: action}
	})
	handle(p, "POST /load_balancers", func(_ int64, in schema.LoadBalancerCreateRequest) schema.LoadBalancerCreateResponse {
		invalidIf(len(in.Services)+len(in.Targets) > 0 || in.Network != nil || in.PublicInterface != nil,
			"the stand-in makes only a bare load balancer")
		l := schema.LoadBalancer{
			ID:               p.newID(),
			Name:             in.Name,
			Labels:           checked(in.Labels),
			Location:         location(*in.Location),
			LoadBalancerType: balancerType(in.LoadBalancerType),
			Algorithm:        schema.LoadBalancerAlgorithm{Type: "round_robin"},
		}
		l.PublicNet.Enabled, l.PublicNet.IPv4.IP = true, p.newAddress()
		return schema.LoadBalancerCreateResponse{
			LoadBalancer: p.balancers.add(l.ID, l),
			Action:       p.started(l.ID, "create_load_balancer").Action,
		}
	})
	onBalancer(p, "attach_to_network", func(l *schema.LoadBalancer, in schema.LoadBalancerActionAttachToNetworkRequest) {
		refuseIf(len(l.PrivateNet) > 0, "load_balancer_already_attached", "it is attached already")
		p.checkAttachment(in.Network, in.IP, l.Location)
		l.PrivateNet = []schema.LoadBalancerPrivateNet{{Network: in.Network, IP: *in.IP}}
	})
	onBalancer(p, "enable_public_interface", func(l *schema.LoadBalancer, _ nothing) { l.PublicNet.Enabled = true })
	onBalancer(p, "disable_public_interface", func(l *schema.LoadBalancer, _ nothing) {
		refuseIf(len(l.PrivateNet) == 0, "load_balancer_not_attached_to_network", "it would have no interface")
		l.PublicNet.Enabled = false
	})
	onBalancer(p, "change_type", func(l *schema.LoadBalancer, in schema.LoadBalancerActionChangeTypeRequest) {
		l.LoadBalancerType = balancerType(in.LoadBalancerType)
	})
	onBalancer(p, "change_algorithm", func(l *schema.LoadBalancer, in schema.LoadBalancerActionChangeAlgorithmRequest) {
		invalidIf(in.Type != "round_robin" && in.Type != "least_connections", "invalid type")
		l.Algorithm.Type = in.Type
	})
	p.serveServices()
	p.serveTargets()
}

// targets returns where a connection to an address may go. There are none unless a load balancer serves it.
func (p *Project) targets(at netip.AddrPort) (targets []netip.AddrPort) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, l := range p.balancers.all() {
		i := serviceAt(l, int(at.Port()))
		if i < 0 || len(l.PrivateNet) == 0 {
			continue
		}
		address := at.Addr().String()
		if address != l.PrivateNet[0].IP && (address != l.PublicNet.IPv4.IP || !l.PublicNet.Enabled) {
			continue
		}
		for _, s := range p.servers.all() {
			if s.Status == running && len(s.PrivateNet) > 0 && isTarget(l, s) {
				server := netip.MustParseAddr(s.PrivateNet[0].IP)
				targets = append(targets, netip.AddrPortFrom(server, uint16(l.Services[i].DestinationPort)))
			}
		}
	}
	return targets
}
