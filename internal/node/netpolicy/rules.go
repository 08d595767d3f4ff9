// Package netpolicy enforces NetworkPolicy on one machine of the bridge network.
//
// It turns the cluster's policies into a table of nftables. The kernel decides on each connection by itself,
// so the rules hold while this program is away, and an address that they do not know of is closed.
package netpolicy

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// Rules are what one machine enforces for its own pods.
type Rules struct {
	// Subnet holds the addresses of the machine's pods.
	Subnet          netip.Prefix
	Ingress, Egress Filter
}

// A Filter judges the new connections of one direction.
type Filter struct {
	// Enforced is false while the cluster has no policy for the direction. Otherwise only what Allows lists gets through.
	Enforced bool
	Allows   []Allow
}

// An Allow lets connections through between some of the machine's pods and their peers.
type Allow struct {
	Pods  []netip.Addr
	Peers Peers
	Ports Ports
}

// Peers are the other ends of connections: those in Block if it is valid, and else those in Addresses.
type Peers struct {
	Addresses []netip.Addr
	Block     netip.Prefix
	Except    []netip.Prefix
}

// Ports are a range of destination ports. An empty Protocol stands for all traffic, with or without ports.
type Ports struct {
	Protocol    corev1.Protocol
	First, Last uint16
}

// everyone is the peer of a rule that names none.
var everyone = Peers{Block: netip.PrefixFrom(netip.IPv4Unspecified(), 0)}

// closed returns the rules of a machine that knows nothing of the cluster yet.
func closed(subnet netip.Prefix) Rules {
	return Rules{Subnet: subnet, Ingress: Filter{Enforced: true}, Egress: Filter{Enforced: true}}
}
