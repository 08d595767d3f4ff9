package ports

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Wanted returns the ports that a Service asks of the host. A Service with a class is another load balancer's.
func Wanted(spec corev1.ServiceSpec) []Port {
	if spec.Type != corev1.ServiceTypeLoadBalancer || spec.LoadBalancerClass != nil {
		return nil
	}
	var wanted []Port
	for _, port := range spec.Ports {
		wanted = append(wanted, portOf(port))
	}
	return wanted
}

func portOf(port corev1.ServicePort) Port {
	return Port{Number: uint16(port.Port), Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)}
}

func keyOf(service *corev1.Service) string { return service.Namespace + "/" + service.Name }

// isOthers also leaves a Service to any balancer that has given it an address, so that the two do not take turns at its status.
func isOthers(service *corev1.Service) bool {
	isForeign := func(ingress corev1.LoadBalancerIngress) bool { return ingress.IP != loopback().String() }
	return len(Wanted(service.Spec)) == 0 || slices.ContainsFunc(service.Status.LoadBalancer.Ingress, isForeign)
}

// byPrecedence puts the Services that have the address first, so that they keep their ports through a restart, and then the oldest.
func byPrecedence(a, b *corev1.Service) int {
	return cmp.Or(
		cmp.Compare(len(b.Status.LoadBalancer.Ingress), len(a.Status.LoadBalancer.Ingress)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
	)
}

// reconcile gives each Service the ports that can be had, and then tells it so.
func (f *Forwarder) reconcile(ctx context.Context) error {
	services := slices.DeleteFunc(f.services.Objects(), isOthers)
	slices.SortStableFunc(services, byPrecedence)
	f.closeUnwanted(services)
	maps.DeleteFunc(f.reported, func(uid types.UID, _ report) bool {
		return !slices.ContainsFunc(services, func(service *corev1.Service) bool { return service.UID == uid })
	})

	// Every port is opened before the first write, which may wait long for an API server that is down.
	failures := make([][]failure, len(services))
	for i, service := range services {
		failures[i] = f.openPortsOf(ctx, service)
	}
	var errs []error
	for i, service := range services {
		errs = append(errs, f.publish(ctx, service, failures[i]))
	}
	return errors.Join(errs...)
}

func (f *Forwarder) closeUnwanted(services []*corev1.Service) {
	for port, held := range f.listening {
		wants := func(service *corev1.Service) bool {
			return keyOf(service) == held.service && slices.Contains(Wanted(service.Spec), port)
		}
		if held.service != "" && !slices.ContainsFunc(services, wants) {
			f.close(port)
		}
	}
}

// A failure is a port that a Service cannot have.
type failure struct {
	port Port
	// holder is set if the forwarder itself has the port for something else. Otherwise err says why it could not be opened.
	holder string
	err    error
}

func (f *Forwarder) openPortsOf(ctx context.Context, service *corev1.Service) (failures []failure) {
	key := keyOf(service)
	for _, port := range Wanted(service.Spec) {
		held, isHeld := f.listening[port]
		switch {
		case !isHeld:
			targets := func(ctx context.Context, turn uint64) []netip.AddrPort { return f.targetsOf(ctx, key, port, turn) }
			if err := f.open(ctx, port, key, targets); err != nil {
				failures = append(failures, failure{port: port, err: err})
			}
		case held.service == "":
			failures = append(failures, failure{port: port, holder: "spec.provider.local.ports"})
		case held.service != key:
			failures = append(failures, failure{port: port, holder: "the Service " + held.service})
		}
	}
	return failures
}

// targetsOf goes by the Service as it is now.
func (f *Forwarder) targetsOf(ctx context.Context, key string, port Port, turn uint64) []netip.AddrPort {
	stored, exists, _ := f.services.GetByKey(key) // A store in memory does not fail.
	if !exists {
		return nil
	}
	service := stored.(*corev1.Service)
	for _, candidate := range service.Spec.Ports {
		if portOf(candidate) == port {
			return serviceTargets(service, candidate, backendsOf(service, candidate, f.endpoints.Objects()), f.Nodes(ctx), turn)
		}
	}
	return nil
}
