// Package cidr divides IPv4 ranges.
package cidr

import (
	"encoding/binary"
	"net/netip"
)

// Block returns one of the ranges within a network whose prefix is some bits longer.
func Block(network netip.Prefix, longer, index int) netip.Prefix {
	address, bits := network.Masked().Addr().As4(), network.Bits()+longer
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+uint32(index)<<(32-bits))
	return netip.PrefixFrom(netip.AddrFrom4(address), bits)
}
