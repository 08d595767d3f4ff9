package netpolicy

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Compile returns the rules for the machine whose pods are in a subnet.
func Compile(subnet netip.Prefix, state State) Rules {
	index := newIndex(subnet, state)
	return Rules{
		Subnet:  subnet,
		Ingress: index.filter(networkingv1.PolicyTypeIngress, state.Policies),
		Egress:  index.filter(networkingv1.PolicyTypeEgress, state.Policies),
	}
}

func (x index) filter(direction networkingv1.PolicyType, policies []*networkingv1.NetworkPolicy) Filter {
	var filter Filter
	isolated := map[netip.Addr]bool{}
	for _, policy := range policies {
		// The API server fills in the types of a policy that lists none.
		if !slices.Contains(policy.Spec.PolicyTypes, direction) {
			continue
		}
		filter.Enforced = true
		// Any policy of its namespace may be meant for a pod whose labels are not known yet.
		for _, address := range x.unknown[policy.Namespace] {
			isolated[address] = true
		}
		selected := x.local.inNamespace(policy.Namespace).matching(&policy.Spec.PodSelector)
		for _, pod := range selected {
			isolated[pod.address] = true
		}
		if len(selected) == 0 {
			continue
		}
		for _, rule := range rulesOf(policy, direction) {
			for _, peers := range x.peers(policy.Namespace, rule.peers) {
				filter.Allows = append(filter.Allows, x.allows(direction, selected, peers, rule.ports)...)
			}
		}
	}
	if filter.Enforced {
		filter.Allows = append(x.exemptions(isolated), filter.Allows...)
	}
	return filter
}

// exemptions opens the pods that no policy selects, and lets each of the others reach itself through a Service.
func (x index) exemptions(isolated map[netip.Addr]bool) []Allow {
	var allows []Allow
	var open []netip.Addr
	for _, address := range x.attached {
		if !isolated[address] {
			open = append(open, address)
			continue
		}
		itself := []netip.Addr{address}
		allows = append(allows, Allow{Pods: itself, Peers: Peers{Addresses: itself}})
	}
	if len(open) == 0 {
		return allows
	}
	return slices.Insert(allows, 0, Allow{Pods: open, Peers: everyone})
}

// A rule is an ingress or egress rule of a policy.
type rule struct {
	peers []networkingv1.NetworkPolicyPeer
	ports []networkingv1.NetworkPolicyPort
}

func rulesOf(policy *networkingv1.NetworkPolicy, direction networkingv1.PolicyType) (rules []rule) {
	if direction == networkingv1.PolicyTypeIngress {
		for _, ingress := range policy.Spec.Ingress {
			rules = append(rules, rule{ingress.From, ingress.Ports})
		}
		return rules
	}
	for _, egress := range policy.Spec.Egress {
		rules = append(rules, rule{egress.To, egress.Ports})
	}
	return rules
}

// allows returns what lets the selected pods talk to some peers on a rule's ports.
func (x index) allows(direction networkingv1.PolicyType, selected endpoints, peers Peers, listed []networkingv1.NetworkPolicyPort) []Allow {
	var allows []Allow
	numbered, named := splitPorts(listed)
	for _, ports := range numbered {
		allows = append(allows, Allow{Pods: selected.addresses(), Peers: peers, Ports: ports})
	}
	if len(named) == 0 {
		return allows
	}
	if direction == networkingv1.PolicyTypeIngress {
		for _, target := range resolve(named, selected) {
			allows = append(allows, Allow{Pods: target.addresses, Peers: peers, Ports: target.ports})
		}
		return allows
	}
	for _, target := range resolve(named, x.all.among(peers)) {
		allows = append(allows, Allow{Pods: selected.addresses(), Peers: Peers{Addresses: target.addresses}, Ports: target.ports})
	}
	return allows
}

// splitPorts separates a rule's ports that have a name, whose number depends on the pod that receives the connection.
func splitPorts(ports []networkingv1.NetworkPolicyPort) (numbered []Ports, named []namedPort) {
	if len(ports) == 0 {
		return []Ports{{}}, nil
	}
	for _, port := range ports {
		protocol := corev1.ProtocolTCP
		if port.Protocol != nil {
			protocol = *port.Protocol
		}
		switch {
		case port.Port == nil:
			numbered = append(numbered, Ports{Protocol: protocol, Last: math.MaxUint16})
		case port.Port.Type == intstr.String:
			named = append(named, namedPort{protocol, port.Port.StrVal})
		case port.EndPort != nil:
			numbered = append(numbered, Ports{protocol, uint16(port.Port.IntVal), uint16(*port.EndPort)})
		default:
			numbered = append(numbered, Ports{protocol, uint16(port.Port.IntVal), uint16(port.Port.IntVal)})
		}
	}
	return numbered, named
}

type namedPort struct {
	protocol corev1.Protocol
	name     string
}

// A target is the pods that give a port's name the same number.
type target struct {
	ports     Ports
	addresses []netip.Addr
}

func resolve(named []namedPort, receivers endpoints) []target {
	var targets []target
	for _, wanted := range named {
		byNumber := map[uint16][]netip.Addr{}
		for _, pod := range receivers {
			for _, port := range pod.ports {
				if port.Name == wanted.name && cmp.Or(port.Protocol, corev1.ProtocolTCP) == wanted.protocol {
					number := uint16(port.ContainerPort)
					byNumber[number] = append(byNumber[number], pod.address)
				}
			}
		}
		for _, number := range slices.Sorted(maps.Keys(byNumber)) {
			targets = append(targets, target{Ports{wanted.protocol, number, number}, sorted(byNumber[number])})
		}
	}
	return targets
}
