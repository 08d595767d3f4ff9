package nodeconfig

import (
	"encoding/binary"
	"fmt"
	"net/netip"
)

// With the bridge network each machine has a slot, which fixes both its address
// and its pods' subnet. The provider routes by that, so no agent has to watch Nodes.
const (
	// reservedAddresses at the start of the node range are for the gateway and the like.
	reservedAddresses = 10
	// PodSubnetBits is the prefix length of one machine's pod subnet.
	PodSubnetBits = 24
	// MaxPods is that subnet less its network, gateway and broadcast addresses.
	MaxPods = 1<<(32-PodSubnetBits) - 3
)

// Slots returns how many machines the ranges have room for.
func (n Network) Slots() int {
	if n.Pods.Bits() > PodSubnetBits {
		return 0
	}
	addresses := 1<<(32-n.Nodes.Bits()) - reservedAddresses - 1 // the last is the broadcast address
	podSubnets := 1 << (PodSubnetBits - n.Pods.Bits())
	return max(0, min(addresses, podSubnets))
}

// Slot returns the address and the pod subnet of a slot.
func (n Network) Slot(slot int) (netip.Addr, netip.Prefix) {
	return offset(n.Nodes, reservedAddresses+slot), netip.PrefixFrom(offset(n.Pods, slot<<(32-PodSubnetBits)), PodSubnetBits)
}

// PodSubnet returns the pod subnet of the machine with an address.
func (n Network) PodSubnet(machine netip.Addr) (netip.Prefix, error) {
	for slot := range n.Slots() {
		if address, subnet := n.Slot(slot); address == machine {
			return subnet, nil
		}
	}
	return netip.Prefix{}, fmt.Errorf("%s is not a machine's address in %s", machine, n.Nodes)
}

func offset(prefix netip.Prefix, by int) netip.Addr {
	address := prefix.Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+uint32(by))
	return netip.AddrFrom4(address)
}
