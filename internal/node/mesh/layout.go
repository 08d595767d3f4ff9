// Package mesh gives each machine of a private network its addresses and its keys. All follow from names, never from a place in a list.
package mesh

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"

	"github.com/planner/planner/internal/node/nodeconfig"
)

const (
	// MaxMachines is what a Hetzner network holds beside the load balancer.
	MaxMachines = 99
	// PodBits is how much shorter than the nodes' prefix the pods' must be, with the bridge network: a block's /24 has a /24 for each of 128 machines.
	PodBits = 7
	// These are in block 0, whose start the cloud gives to the load balancers of Services.
	balancerOffset, adminOffset = 254, 253
	// PrivateMTU is that of a Hetzner network.
	PrivateMTU = 1450
	// MTU leaves room in that for either tunnel.
	MTU = 1370
	// Admin is the name of the peer that people connect as.
	Admin = "admin"
)

// A Layout is a cluster's ranges. The nodes' is cut into blocks of /24, one for each group.
type Layout struct {
	nodeconfig.Network
	nodeconfig.Mesh
}

// Blocks returns how many there are for groups. They are numbered from 1.
func Blocks(nodes netip.Prefix) int { return 1<<max(1, 24-nodes.Bits()) - 1 }

// BlockOf returns the block that a group has by default.
func BlockOf(nodes netip.Prefix, group string) int {
	return 1 + int(crc32.ChecksumIEEE([]byte(group))%uint32(Blocks(nodes)))
}

// Range returns a block's addresses.
func (l Layout) Range(block int) netip.Prefix {
	return netip.PrefixFrom(add(l.Nodes.Addr(), block<<8), 24)
}

// Private returns the address of a group's machine. They are numbered from 1.
func Private(block netip.Prefix, number int) netip.Addr { return add(block.Addr(), number) }

// Balancer returns the address of the API's load balancer.
func (l Layout) Balancer() netip.Addr { return add(l.Nodes.Addr(), balancerOffset) }

// Peer returns a machine, but for its key.
func (l Layout) Peer(name string, private, public netip.Addr) nodeconfig.Peer {
	peer, offset := nodeconfig.Peer{Name: name, Address: private, Private: private}, number(private)-number(l.Nodes.Addr())
	switch l.Communication {
	case nodeconfig.Public:
		peer.Address = public
	case nodeconfig.WireGuard:
		peer.Address = add(l.Tunnel.Addr(), offset)
	}
	if l.CNI == nodeconfig.Bridge {
		peer.Pods = netip.PrefixFrom(add(l.Pods.Addr(), (offset>>8<<PodBits|offset&0xff)<<8), nodeconfig.PodSubnetBits)
	}
	return peer
}

// AdminPeer returns the peer that people connect as, but for its key.
func (l Layout) AdminPeer() nodeconfig.Peer {
	return nodeconfig.Peer{Name: Admin, Address: add(l.Tunnel.Addr(), adminOffset)}
}

// NeedsPeers reports whether machines must be told of each other. An add-on's pod network finds them by itself.
func (l Layout) NeedsPeers() bool {
	return l.CNI == nodeconfig.Bridge || l.Communication == nodeconfig.WireGuard
}

func number(address netip.Addr) int { return int(binary.BigEndian.Uint32(address.AsSlice())) }

func add(address netip.Addr, offset int) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(number(address)+offset))))
}
