package ports

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// A Node is a machine that runs, and has joined the cluster.
type Node struct {
	Name, Group string
	Address     netip.Addr
}

// Rotate returns a list that starts at another item on each turn.
func Rotate[T any](items []T, turn uint64) []T {
	first := turn % uint64(max(1, len(items)))
	return slices.Concat(items[first:], items[:first])
}

// mappingTargets has every machine tried, since only one of them may have the pod that a hostPort belongs to.
func (f *Forwarder) mappingTargets(ctx context.Context, mapping Mapping, turn uint64) []netip.AddrPort {
	var targets []netip.AddrPort
	for _, node := range f.Nodes(ctx) {
		if mapping.Group == "" || mapping.Group == node.Group {
			targets = append(targets, netip.AddrPortFrom(node.Address, mapping.NodePort))
		}
	}
	return Rotate(targets, turn)
}

// A backend is one of a Service's endpoints, for one of its ports.
type backend struct {
	address netip.AddrPort
	node    string
}

// backendsOf returns the ready endpoints of a Service's port. With none, it returns those that still serve as they end, as kube-proxy does.
func backendsOf(service *corev1.Service, port corev1.ServicePort, all []*discoveryv1.EndpointSlice) []backend {
	var ready, ending []backend
	for _, slice := range all {
		number := numberIn(slice, port)
		if slice.Namespace != service.Namespace || slice.Labels[discoveryv1.LabelServiceName] != service.Name || number == 0 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			address, err := netip.ParseAddr(endpoint.Addresses[0]) // The server insists on one.
			if err != nil || !address.Is4() {
				continue
			}
			found := backend{address: netip.AddrPortFrom(address, number), node: valueOr(endpoint.NodeName, "")}
			switch {
			case valueOr(endpoint.Conditions.Ready, true):
				ready = append(ready, found)
			case valueOr(endpoint.Conditions.Serving, true) && valueOr(endpoint.Conditions.Terminating, false):
				ending = append(ending, found)
			}
		}
	}
	if len(ready) == 0 {
		return ending
	}
	return ready
}

// numberIn returns the number that a slice's endpoints have for a Service's port, or zero.
func numberIn(slice *discoveryv1.EndpointSlice, port corev1.ServicePort) uint16 {
	for _, candidate := range slice.Ports {
		if valueOr(candidate.Name, "") == port.Name {
			return uint16(valueOr(candidate.Port, 0))
		}
	}
	return 0
}

func valueOr[T any](pointer *T, otherwise T) T {
	if pointer == nil {
		return otherwise
	}
	return *pointer
}

// serviceTargets goes through the node ports where there are any, since those work with every pod network.
// The machines that have the Service's pods come first: one that is on its way out has been drained of them.
func serviceTargets(service *corev1.Service, port corev1.ServicePort, backends []backend, nodes []Node, turn uint64) []netip.AddrPort {
	if service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		turn = 0 // Every client is 127.0.0.1.
	}
	if port.NodePort == 0 {
		var pods []netip.AddrPort
		for _, b := range backends {
			pods = append(pods, b.address)
		}
		return Rotate(pods, turn)
	}
	var withPods, others []netip.AddrPort
	for _, node := range nodes {
		target := netip.AddrPortFrom(node.Address, uint16(port.NodePort))
		switch {
		case slices.ContainsFunc(backends, func(b backend) bool { return b.node == node.Name }):
			withPods = append(withPods, target)
		case service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal:
			others = append(others, target)
		}
	}
	return append(Rotate(withPods, turn), others...)
}
