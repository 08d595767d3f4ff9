package hetzner

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
)

// A Service is what a LoadBalancer does with the connections to one port.
type Service struct {
	Protocol        string      `json:"protocol"`
	DestinationPort int         `json:"destinationPort"`
	ProxyProtocol   bool        `json:"proxyProtocol"`
	HealthCheck     HealthCheck `json:"healthCheck"`
}

// A HealthCheck decides which targets get connections.
type HealthCheck struct {
	Protocol        string `json:"protocol"`
	Port            int    `json:"port"`
	IntervalSeconds int    `json:"intervalSeconds"`
	TimeoutSeconds  int    `json:"timeoutSeconds"`
	Retries         int    `json:"retries"`
}

// A Target is where a LoadBalancer sends connections. planner's own has a Selector, and others' may have a Server or an IP instead.
type Target struct {
	Selector string `json:"selector,omitempty"`
	Server   int64  `json:"server,omitempty"`
	IP       string `json:"ip,omitempty"`
	Private  bool   `json:"private,omitempty"`
}

// ServingAPI returns the balancer with the service and the target that lead to a cluster's API servers.
func (l LoadBalancer) ServingAPI(cluster string) LoadBalancer {
	const port = hetznerapi.APIPort
	check := HealthCheck{Protocol: "tcp", Port: port, IntervalSeconds: 3, TimeoutSeconds: 2, Retries: 2}
	l.Services = map[string]Service{strconv.Itoa(port): {Protocol: "tcp", DestinationPort: port, HealthCheck: check}}
	l.Targets = []Target{{Selector: hetznerapi.Targets(cluster), Private: true}}
	l.Algorithm = string(hcloud.LoadBalancerAlgorithmTypeRoundRobin)
	return l
}

func toServices(found []hcloud.LoadBalancerService) map[string]Service {
	services := map[string]Service{}
	for _, s := range found {
		services[strconv.Itoa(s.ListenPort)] = Service{
			Protocol:        string(s.Protocol),
			DestinationPort: s.DestinationPort,
			ProxyProtocol:   s.Proxyprotocol,
			HealthCheck: HealthCheck{
				Protocol:        string(s.HealthCheck.Protocol),
				Port:            s.HealthCheck.Port,
				IntervalSeconds: int(s.HealthCheck.Interval.Seconds()),
				TimeoutSeconds:  int(s.HealthCheck.Timeout.Seconds()),
				Retries:         s.HealthCheck.Retries,
			},
		}
	}
	return services
}

func toTargets(found []hcloud.LoadBalancerTarget) (targets []Target) {
	for _, t := range found {
		target := Target{Private: t.UsePrivateIP}
		switch t.Type {
		case hcloud.LoadBalancerTargetTypeLabelSelector:
			target.Selector = t.LabelSelector.Selector
		case hcloud.LoadBalancerTargetTypeServer:
			target.Server = t.Server.Server.ID
		case hcloud.LoadBalancerTargetTypeIP:
			target.IP = t.IP.IP
		}
		targets = append(targets, target)
	}
	return targets
}

func (l LoadBalancer) configureTraffic(ctx context.Context, c *Client, handle *hcloud.LoadBalancer, had LoadBalancer) error {
	if err := l.setServices(ctx, c, handle, had.Services); err != nil {
		return err
	}
	if err := l.setTargets(ctx, c, handle, had.Targets); err != nil {
		return err
	}
	if l.Algorithm == had.Algorithm {
		return nil
	}
	options := hcloud.LoadBalancerChangeAlgorithmOpts{Type: hcloud.LoadBalancerAlgorithmType(l.Algorithm)}
	return c.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
		return c.LoadBalancer.ChangeAlgorithm(ctx, handle, options)
	})
}

// setServices deletes first, since a balancer has room for only a few.
func (l LoadBalancer) setServices(ctx context.Context, c *Client, handle *hcloud.LoadBalancer, had map[string]Service) error {
	for name := range had {
		if _, isWanted := l.Services[name]; isWanted {
			continue
		}
		err := c.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
			return c.LoadBalancer.DeleteService(ctx, handle, portOf(name))
		})
		if err := hetznerapi.Unless(hcloud.ErrorCodeNotFound, err); err != nil {
			return err
		}
	}
	for name, wanted := range l.Services {
		present, exists := had[name]
		if present == wanted {
			continue
		}
		write := wanted.add
		if exists {
			write = wanted.update
		}
		if err := write(ctx, c, handle, portOf(name)); err != nil {
			return err
		}
	}
	return nil
}

func portOf(service string) int {
	port, _ := strconv.Atoi(service) // The name was made from the port, so it parses.
	return port
}

func seconds(count int) *time.Duration { return new(time.Duration(count) * time.Second) }

func (s Service) add(ctx context.Context, c *Client, handle *hcloud.LoadBalancer, port int) error {
	options := hcloud.LoadBalancerAddServiceOpts{
		Protocol:        hcloud.LoadBalancerServiceProtocol(s.Protocol),
		ListenPort:      &port,
		DestinationPort: &s.DestinationPort,
		Proxyprotocol:   &s.ProxyProtocol,
		HealthCheck: &hcloud.LoadBalancerAddServiceOptsHealthCheck{
			Protocol: hcloud.LoadBalancerServiceProtocol(s.HealthCheck.Protocol),
			Port:     &s.HealthCheck.Port,
			Interval: seconds(s.HealthCheck.IntervalSeconds),
			Timeout:  seconds(s.HealthCheck.TimeoutSeconds),
			Retries:  &s.HealthCheck.Retries,
		},
	}
	err := c.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
		return c.LoadBalancer.AddService(ctx, handle, options)
	})
	return hetznerapi.Unless(hcloud.ErrorCodeSourcePortAlreadyUsed, err)
}

func (s Service) update(ctx context.Context, c *Client, handle *hcloud.LoadBalancer, port int) error {
	options := hcloud.LoadBalancerUpdateServiceOpts{
		Protocol:        hcloud.LoadBalancerServiceProtocol(s.Protocol),
		DestinationPort: &s.DestinationPort,
		Proxyprotocol:   &s.ProxyProtocol,
		HealthCheck: &hcloud.LoadBalancerUpdateServiceOptsHealthCheck{
			Protocol: hcloud.LoadBalancerServiceProtocol(s.HealthCheck.Protocol),
			Port:     &s.HealthCheck.Port,
			Interval: seconds(s.HealthCheck.IntervalSeconds),
			Timeout:  seconds(s.HealthCheck.TimeoutSeconds),
			Retries:  &s.HealthCheck.Retries,
		},
	}
	return c.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
		return c.LoadBalancer.UpdateService(ctx, handle, port, options)
	})
}

// setTargets removes first, since a selector can be there only once, whichever address it uses.
func (l LoadBalancer) setTargets(ctx context.Context, c *Client, handle *hcloud.LoadBalancer, had []Target) error {
	for _, target := range had {
		if slices.Contains(l.Targets, target) {
			continue
		}
		err := c.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) { return target.remove(ctx, c, handle) })
		if err := hetznerapi.Unless(hcloud.ErrorCodeNotFound, err); err != nil {
			return err
		}
	}
	for _, target := range l.Targets {
		if slices.Contains(had, target) {
			continue
		}
		options := hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: target.Selector, UsePrivateIP: &target.Private}
		err := c.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
			return c.LoadBalancer.AddLabelSelectorTarget(ctx, handle, options)
		})
		if err := hetznerapi.Unless(hcloud.ErrorCodeTargetAlreadyDefined, err); err != nil {
			return err
		}
	}
	return nil
}

func (t Target) remove(ctx context.Context, c *Client, handle *hcloud.LoadBalancer) (*hcloud.Action, *hcloud.Response, error) {
	switch {
	case t.Server != 0:
		return c.LoadBalancer.RemoveServerTarget(ctx, handle, &hcloud.Server{ID: t.Server})
	case t.IP != "":
		return c.LoadBalancer.RemoveIPTarget(ctx, handle, net.ParseIP(t.IP))
	}
	return c.LoadBalancer.RemoveLabelSelectorTarget(ctx, handle, t.Selector)
}
