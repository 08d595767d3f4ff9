package netpolicy

import (
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// A clause is one part of a rule of nftables: a match, or the verdict.
type clause = []expr.Any

// register is where each match loads the value that it compares.
const register = 1

// A side is the offset of an address in the IPv4 header.
type side uint32

const (
	source      side = 12
	destination side = 16
)

// protocolNumbers has all that the API allows. Each has its destination port at the same place in its header.
var protocolNumbers = map[corev1.Protocol]byte{
	corev1.ProtocolTCP: unix.IPPROTO_TCP, corev1.ProtocolUDP: unix.IPPROTO_UDP, corev1.ProtocolSCTP: unix.IPPROTO_SCTP,
}

func isIPv4() clause { return metaIs(expr.MetaKeyNFPROTO, []byte{unix.NFPROTO_IPV4}) }

func isIPv6() clause { return metaIs(expr.MetaKeyNFPROTO, []byte{unix.NFPROTO_IPV6}) }

// comesBy and leavesBy match the start of a link's name.
func comesBy(link string) clause { return metaIs(expr.MetaKeyIIFNAME, []byte(link)) }

func leavesBy(link string) clause { return metaIs(expr.MetaKeyOIFNAME, []byte(link)) }

func metaIs(key expr.MetaKey, value []byte) clause {
	return clause{&expr.Meta{Key: key, Register: register}, &expr.Cmp{Op: expr.CmpOpEq, Register: register, Data: value}}
}

// isEstablished matches the replies to a connection that was allowed, and the rest of it.
func isEstablished() clause {
	states := binary.NativeEndian.AppendUint32(nil, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED)
	return append(clause{&expr.Ct{Key: expr.CtKeySTATE, Register: register}}, compareMasked(states, expr.CmpOpNeq, make([]byte, 4))...)
}

func inPrefix(address side, prefix netip.Prefix) clause {
	return comparePrefix(address, expr.CmpOpEq, prefix)
}

func outsidePrefix(address side, prefix netip.Prefix) clause {
	return comparePrefix(address, expr.CmpOpNeq, prefix)
}

func comparePrefix(address side, op expr.CmpOp, prefix netip.Prefix) clause {
	return append(clause{loadAddress(address)}, compareMasked(net.CIDRMask(prefix.Bits(), 32), op, prefix.Masked().Addr().AsSlice())...)
}

func compareMasked(mask []byte, op expr.CmpOp, value []byte) clause {
	return clause{
		&expr.Bitwise{SourceRegister: register, DestRegister: register, Len: 4, Mask: mask, Xor: make([]byte, 4)},
		&expr.Cmp{Op: op, Register: register, Data: value},
	}
}

func inSet(address side, set *nftables.Set) clause {
	return clause{loadAddress(address), &expr.Lookup{SourceRegister: register, SetName: set.Name, SetID: set.ID}}
}

func loadAddress(address side) *expr.Payload {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseNetworkHeader, Offset: uint32(address), Len: 4}
}

func hasPorts(ports Ports) clause {
	if ports.Protocol == "" {
		return nil
	}
	return append(metaIs(expr.MetaKeyL4PROTO, []byte{protocolNumbers[ports.Protocol]}),
		&expr.Payload{DestRegister: register, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		&expr.Range{
			Op: expr.CmpOpEq, Register: register,
			FromData: binary.BigEndian.AppendUint16(nil, ports.First), ToData: binary.BigEndian.AppendUint16(nil, ports.Last),
		},
	)
}

func verdict(kind expr.VerdictKind) clause { return clause{&expr.Verdict{Kind: kind}} }

func jump(chain *nftables.Chain) clause {
	return clause{&expr.Verdict{Kind: expr.VerdictJump, Chain: chain.Name}}
}
