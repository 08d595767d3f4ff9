// Package ports forwards ports of the host's loopback into a local cluster: the API server's, those that the spec chooses,
// and those of Services of type LoadBalancer. It does so in user space, so it needs no route and no firewall rule.
package ports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// loopback is the only address that is listened on.
func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// A Port is one of 127.0.0.1's.
type Port struct {
	Number   uint16
	Protocol corev1.Protocol
}

func (p Port) address() netip.AddrPort { return netip.AddrPortFrom(loopback(), p.Number) }

func (p Port) String() string { return fmt.Sprintf("%s/%s", p.address(), p.Protocol) }

// A Mapping is a port that the spec chooses. It is a stored format.
type Mapping struct {
	HostPort uint16          `json:"hostPort"`
	NodePort uint16          `json:"nodePort"`
	Protocol corev1.Protocol `json:"protocol"`
	// Group, if set, limits the targets to its machines.
	Group string `json:"group,omitempty"`
}

// Port returns the host's side of the mapping.
func (m Mapping) Port() Port { return Port{Number: m.HostPort, Protocol: m.Protocol} }

// A Dialer connects to an address on the cluster's network. The network is tcp4 or udp4.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// A Relay carries the traffic of one port.
type Relay struct {
	// Targets returns where a new connection may go, in the order in which to try.
	Targets func(context.Context) []netip.AddrPort
	Dial    Dialer
}

var errProtocol = errors.New("only TCP and UDP can be forwarded")

// listen takes a port, and returns the function that serves it until it is closed.
func (r Relay) listen(port Port) (socket io.Closer, serve func(context.Context), _ error) {
	switch port.Protocol {
	case corev1.ProtocolTCP:
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(port.address()))
		return listener, func(ctx context.Context) { _ = r.ServeTCP(ctx, listener) }, err
	case corev1.ProtocolUDP:
		conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(port.address()))
		return conn, func(ctx context.Context) { r.serveUDP(ctx, conn) }, err
	default:
		return nil, nil, errProtocol
	}
}

// open forwards a port until the result is closed. TCP connections that are under way then go on to their end.
func (r Relay) open(ctx context.Context, port Port) (io.Closer, error) {
	socket, serve, err := r.listen(port)
	if err != nil {
		return nil, err
	}
	go serve(ctx)
	return socket, nil
}
