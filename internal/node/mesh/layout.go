// Package mesh gives each machine of a private network its addresses and its keys.
// They all follow from names, never from a place in a list.
package mesh

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"

	"github.com/planner/planner/internal/node/nodeconfig"
)

const (
	// MaxMachines is how many machines the private network holds beside the load balancer.
	MaxMachines = 99
	// PodBits is how much shorter the pods' prefix must be than the nodes', with the bridge network.
	// Each block has room for 128 machines, and each machine gets a /24 for its pods.
	PodBits = 7
	// These offsets are at the end of block 0, because the cloud gives its start to the load balancers of Services.
	balancerOffset = 254
	adminOffset    = 253
	// PrivateMTU is the MTU of the private network.
	PrivateMTU = 1450
	// MTU leaves room within PrivateMTU for the headers of WireGuard or VXLAN.
	MTU = 1370
	// Admin is the name of the peer that people connect as.
	Admin = "admin"
)

// A Layout is a cluster's ranges. The node range is cut into blocks of /24, one for each group.
// Blocks returns how many blocks a node range has for groups. They are numbered from 1.
// Private returns the private address of a group's machine. Machines are numbered from 1.
// Peer returns a machine as the others see it. The caller fills in its key.
// AdminPeer returns the peer that people connect as. The caller fills in its key.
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
	peer := nodeconfig.Peer{Name: name, Address: private, Private: private}
	offset := number(private) - number(l.Nodes.Addr())
	switch l.Communication {
	case nodeconfig.Public:
		peer.Address = public
	case nodeconfig.WireGuard:
		peer.Address = add(l.Tunnel.Addr(), offset)
	}
	if l.CNI == nodeconfig.Bridge {
		block, machine := offset>>8, offset&0xff
		subnet := block<<PodBits | machine
		peer.Pods = netip.PrefixFrom(add(l.Pods.Addr(), subnet<<8), nodeconfig.PodSubnetBits)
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
