// Package cidr divides IPv4 ranges.
package cidr

import (
	"encoding/binary"
	"net/netip"
)

// Block divides a network into ranges whose prefix is longer by some bits, and returns the range at an index.
func Block(network netip.Prefix, longer, index int) netip.Prefix {
	address := network.Masked().Addr().As4()
	bits := network.Bits() + longer
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+uint32(index)<<(32-bits))
	return netip.PrefixFrom(netip.AddrFrom4(address), bits)
}
