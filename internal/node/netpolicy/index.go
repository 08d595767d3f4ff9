package netpolicy

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	netutils "k8s.io/utils/net"
)

// State is all that a machine's rules follow from.
type State struct {
	Policies   []*networkingv1.NetworkPolicy
	Namespaces []*corev1.Namespace
	Pods       []*corev1.Pod
	// Attached are the machine's own pods, by the address that it has given each. A pod's status tells of that only after
	// its first container has started, and after a reboot it may still name an address that is now another's.
	Attached map[netip.Addr]types.NamespacedName
}

// An endpoint is a pod with an address of its own.
type endpoint struct {
	address   netip.Addr
	namespace string
	labels    labels.Set
	ports     []corev1.ContainerPort
}

type endpoints []endpoint

// An index answers which pods a policy means.
type index struct {
	// all has the whole cluster's pods, and local this machine's.
	all, local endpoints
	namespaces map[string]labels.Set
	// attached are the machine's addresses in use, sorted. unknown has those whose Pod has not been seen, by namespace.
	attached []netip.Addr
	unknown  map[string][]netip.Addr
}

func newIndex(subnet netip.Prefix, state State) index {
	x := index{namespaces: map[string]labels.Set{}, unknown: map[string][]netip.Addr{}}
	for _, namespace := range state.Namespaces {
		x.namespaces[namespace.Name] = namespace.Labels
	}
	byName := map[types.NamespacedName]*corev1.Pod{}
	for _, pod := range state.Pods {
		byName[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = pod
		if address, found := addressOf(pod); found && !subnet.Contains(address) {
			x.all = append(x.all, newEndpoint(pod, address))
		}
	}
	x.attached = slices.SortedFunc(maps.Keys(state.Attached), netip.Addr.Compare)
	for _, address := range x.attached {
		name := state.Attached[address]
		if pod := byName[name]; pod != nil {
			x.local = append(x.local, newEndpoint(pod, address))
		} else {
			x.unknown[name.Namespace] = append(x.unknown[name.Namespace], address)
		}
	}
	x.all = append(x.all, x.local...)
	return x
}

// addressOf returns a pod's own address. A pod on the host's network has none, and nor has one that has ended:
// its address may belong to another pod by now.
// portsOf returns a pod's ports, including those of sidecars, which are the init containers that keep running.
// toSelector turns a selector that cannot be read into one that selects nothing. The API server would not have stored such a selector.
func addressOf(pod *corev1.Pod) (netip.Addr, bool) {
	if pod.Spec.HostNetwork || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(pod.Status.PodIP)
	return address, err == nil && address.Is4()
}

func newEndpoint(pod *corev1.Pod, address netip.Addr) endpoint {
	return endpoint{address: address, namespace: pod.Namespace, labels: pod.Labels, ports: portsOf(pod)}
}

// portsOf includes those of sidecars, which are the init containers that keep running.
func portsOf(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, container := range pod.Spec.Containers {
		ports = append(ports, container.Ports...)
	}
	for _, container := range pod.Spec.InitContainers {
		if container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			ports = append(ports, container.Ports...)
		}
	}
	return ports
}

// peers returns each block that a rule names, and then all the pods that it selects.
func (x index) peers(namespace string, listed []networkingv1.NetworkPolicyPeer) []Peers {
	if len(listed) == 0 {
		return []Peers{everyone}
	}
	var peers []Peers
	var pods endpoints
	for _, peer := range listed {
		if peer.IPBlock == nil {
			pods = append(pods, x.selectedBy(namespace, peer)...)
			continue
		}
		if block, isIPv4 := toBlock(peer.IPBlock); isIPv4 {
			peers = append(peers, block)
		}
	}
	if len(pods) > 0 {
		peers = append(peers, Peers{Addresses: pods.addresses()})
	}
	return peers
}

func (x index) selectedBy(namespace string, peer networkingv1.NetworkPolicyPeer) endpoints {
	if peer.NamespaceSelector == nil {
		return x.all.inNamespace(namespace).matching(peer.PodSelector)
	}
	selector := toSelector(peer.NamespaceSelector)
	pods := x.all.where(func(pod endpoint) bool {
		namespaceLabels, known := x.namespaces[pod.namespace]
		return known && selector.Matches(namespaceLabels)
	})
	if peer.PodSelector == nil {
		return pods
	}
	return pods.matching(peer.PodSelector)
}

// toSelector selects nothing by a selector that it cannot read, which the API server would not have stored.
func toSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func toBlock(block *networkingv1.IPBlock) (peers Peers, isIPv4 bool) {
	peers.Block, isIPv4 = toPrefix(block.CIDR)
	for _, text := range block.Except {
		prefix, ok := toPrefix(text)
		if !ok {
			return Peers{}, false
		}
		peers.Except = append(peers.Except, prefix)
	}
	return peers, isIPv4
}

// toPrefix reads a range as the API server does, which lets leading zeros and host bits pass.
func toPrefix(text string) (prefix netip.Prefix, isIPv4 bool) {
	_, network, err := netutils.ParseCIDRSloppy(text)
	if err != nil {
		return prefix, false
	}
	prefix, err = netip.ParsePrefix(network.String())
	return prefix, err == nil && prefix.Addr().Is4()
}

func (pods endpoints) where(keep func(endpoint) bool) endpoints {
	var kept endpoints
	for _, pod := range pods {
		if keep(pod) {
			kept = append(kept, pod)
		}
	}
	return kept
}

func (pods endpoints) inNamespace(namespace string) endpoints {
	return pods.where(func(pod endpoint) bool { return pod.namespace == namespace })
}

func (pods endpoints) matching(selector *metav1.LabelSelector) endpoints {
	parsed := toSelector(selector)
	return pods.where(func(pod endpoint) bool { return parsed.Matches(pod.labels) })
}

func (pods endpoints) among(peers Peers) endpoints {
	return pods.where(func(pod endpoint) bool {
		if !peers.Block.IsValid() {
			_, found := slices.BinarySearchFunc(peers.Addresses, pod.address, netip.Addr.Compare)
			return found
		}
		isExcepted := slices.ContainsFunc(peers.Except, func(except netip.Prefix) bool { return except.Contains(pod.address) })
		return peers.Block.Contains(pod.address) && !isExcepted
	})
}

func (pods endpoints) addresses() []netip.Addr {
	addresses := make([]netip.Addr, len(pods))
	for i, pod := range pods {
		addresses[i] = pod.address
	}
	return sorted(addresses)
}

// sorted also drops repeats, so that the same state always gives the same rules.
func sorted(addresses []netip.Addr) []netip.Addr {
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}
