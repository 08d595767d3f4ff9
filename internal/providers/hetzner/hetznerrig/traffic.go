package hetznerrig

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

func serviceAt(l *schema.LoadBalancer, port int) int {
	return slices.IndexFunc(l.Services, func(s schema.LoadBalancerService) bool { return s.ListenPort == port })
}

func checkService(s schema.LoadBalancerService) schema.LoadBalancerService {
	invalidIf(s.Protocol != "tcp" && s.Protocol != "http", "invalid protocol")
	invalidIf(s.HealthCheck.Interval < 3 || s.HealthCheck.Timeout > s.HealthCheck.Interval, "invalid health_check")
	return s
}

func (p *Project) serveServices() {
	onBalancer(p, "add_service", func(l *schema.LoadBalancer, in schema.LoadBalancerActionAddServiceRequest) {
		invalidIf(in.ListenPort == nil || in.DestinationPort == nil, "invalid service")
		refuseIf(serviceAt(l, *in.ListenPort) >= 0, "source_port_already_used", "the port has a service")
		check := cmp.Or(in.HealthCheck, &schema.LoadBalancerActionAddServiceRequestHealthCheck{Protocol: in.Protocol})
		l.Services = append(l.Services, checkService(schema.LoadBalancerService{
			Protocol:        in.Protocol,
			ListenPort:      *in.ListenPort,
			DestinationPort: *in.DestinationPort,
			Proxyprotocol:   *cmp.Or(in.Proxyprotocol, new(false)),
			HealthCheck: &schema.LoadBalancerServiceHealthCheck{
				Protocol: check.Protocol,
				Port:     *cmp.Or(check.Port, in.DestinationPort),
				Interval: *cmp.Or(check.Interval, new(15)),
				Timeout:  *cmp.Or(check.Timeout, new(10)),
				Retries:  *cmp.Or(check.Retries, new(3)),
			},
		}))
	})
	onBalancer(p, "update_service", func(l *schema.LoadBalancer, in schema.LoadBalancerActionUpdateServiceRequest) {
		i := serviceAt(l, in.ListenPort)
		refuseIf(i < 0, "not_found", "the port has no service")
		had := l.Services[i]
		check := cmp.Or(in.HealthCheck, &schema.LoadBalancerActionUpdateServiceRequestHealthCheck{})
		l.Services[i] = checkService(schema.LoadBalancerService{
			Protocol:        *cmp.Or(in.Protocol, &had.Protocol),
			ListenPort:      had.ListenPort,
			DestinationPort: *cmp.Or(in.DestinationPort, &had.DestinationPort),
			Proxyprotocol:   *cmp.Or(in.Proxyprotocol, &had.Proxyprotocol),
			HealthCheck: &schema.LoadBalancerServiceHealthCheck{
				Protocol: *cmp.Or(check.Protocol, &had.HealthCheck.Protocol),
				Port:     *cmp.Or(check.Port, &had.HealthCheck.Port),
				Interval: *cmp.Or(check.Interval, &had.HealthCheck.Interval),
				Timeout:  *cmp.Or(check.Timeout, &had.HealthCheck.Timeout),
				Retries:  *cmp.Or(check.Retries, &had.HealthCheck.Retries),
			},
		})
	})
	onBalancer(p, "delete_service", func(l *schema.LoadBalancer, in schema.LoadBalancerDeleteServiceRequest) {
		i := serviceAt(l, in.ListenPort)
		refuseIf(i < 0, "not_found", "the port has no service")
		l.Services = slices.Delete(l.Services, i, i+1)
	})
}

// targetAt goes by what a target leads to, and not by which address it uses.
func targetAt(l *schema.LoadBalancer, wanted schema.LoadBalancerTarget) int {
	return slices.IndexFunc(l.Targets, func(t schema.LoadBalancerTarget) bool {
		t.UsePrivateIP = wanted.UsePrivateIP
		return reflect.DeepEqual(t, wanted)
	})
}

func (p *Project) serveTargets() {
	onBalancer(p, "add_target", func(l *schema.LoadBalancer, in schema.LoadBalancerActionAddTargetRequest) {
		target := schema.LoadBalancerTarget{
			Type:          in.Type,
			Server:        (*schema.LoadBalancerTargetServer)(in.Server),
			LabelSelector: (*schema.LoadBalancerTargetLabelSelector)(in.LabelSelector),
			IP:            (*schema.LoadBalancerTargetIP)(in.IP),
			UsePrivateIP:  *cmp.Or(in.UsePrivateIP, new(false)),
		}
		refuseIf(targetAt(l, target) >= 0, "target_already_defined", "it has that target")
		refuseIf(target.UsePrivateIP && len(l.PrivateNet) == 0, "load_balancer_not_attached_to_network", "it has no private address")
		if target.Server != nil {
			p.servers.get(target.Server.ID)
		}
		l.Targets = append(l.Targets, target)
	})
	onBalancer(p, "remove_target", func(l *schema.LoadBalancer, in schema.LoadBalancerActionRemoveTargetRequest) {
		i := targetAt(l, schema.LoadBalancerTarget{
			Type:          in.Type,
			Server:        (*schema.LoadBalancerTargetServer)(in.Server),
			LabelSelector: (*schema.LoadBalancerTargetLabelSelector)(in.LabelSelector),
			IP:            (*schema.LoadBalancerTargetIP)(in.IP),
		})
		refuseIf(i < 0, "not_found", "it has no such target")
		l.Targets = slices.Delete(l.Targets, i, i+1)
	})
}

// isTarget reports whether a load balancer reaches a server over the private network. The stand-in's hardware has no other way.
func isTarget(l *schema.LoadBalancer, s *Server) bool {
	return slices.ContainsFunc(l.Targets, func(t schema.LoadBalancerTarget) bool {
		isSelected := t.LabelSelector != nil && selects(t.LabelSelector.Selector, s.Labels)
		return t.UsePrivateIP && (isSelected || t.Server != nil && t.Server.ID == s.ID)
	})
}
