package environment

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// A Network is what confined clusters may connect to. One value serves them all, so that they share its connections.
type Network struct {
	check  func(netip.Addr) error
	dialer *transport.DialHolder
	pool   *http.Transport
}

// NewNetwork returns a network without the addresses that check refuses.
// Each is judged just before it is connected to, so neither a name nor a redirect gets round that.
func NewNetwork(check func(netip.Addr) error) *Network {
	n := &Network{check: check}
	dialer := &net.Dialer{Timeout: 30 * time.Second, Control: n.control}
	n.dialer = &transport.DialHolder{Dial: dialer.DialContext}
	n.pool = http.DefaultTransport.(*http.Transport).Clone()
	n.pool.DialContext = dialer.DialContext
	return n
}

func (n *Network) control(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	if err := n.check(target.Addr()); err != nil {
		return refusal{err}
	}
	return nil
}

type refusal struct{ error }

// RetryableError keeps the AWS SDK from trying again, as it does after other failures to connect.
func (refusal) RetryableError() bool { return false }

// Transport returns the one for requests to an address that the cluster's spec or variables have chosen.
func (v Variables) Transport() http.RoundTripper {
	if !v.IsConfined() {
		return http.DefaultTransport
	}
	return v.confinement.Network.pool
}

// Dialer returns the one for a connection to an address that the cluster's cloud has given.
func (v Variables) Dialer(timeout time.Duration) *net.Dialer {
	dialer := &net.Dialer{Timeout: timeout}
	if v.IsConfined() {
		dialer.Control = v.confinement.Network.control
	}
	return dialer
}

// Dial returns what a rest.Config is to connect with. That is nil, for client-go's own, unless the cluster is confined.
func (v Variables) Dial() func(ctx context.Context, network, address string) (net.Conn, error) {
	if !v.IsConfined() {
		return nil
	}
	return v.confinement.Network.dialer.Dial
}

// Confine keeps a config within the cluster's network, as Dial does, and has its clients share their connections.
// With Dial, client-go would open one for each client. The config can no longer forward a port.
func (v Variables) Confine(config *rest.Config) error {
	if !v.IsConfined() {
		return nil
	}
	settings, err := config.TransportConfig()
	if err != nil {
		return err
	}
	confined, err := transport.New(&transport.Config{
		TLS:                settings.TLS,
		Proxy:              settings.Proxy,
		DisableCompression: settings.DisableCompression,
		DialHolder:         v.confinement.Network.dialer,
	})
	if err != nil {
		return err
	}
	replace := func(http.RoundTripper) http.RoundTripper { return confined }
	config.WrapTransport = transport.Wrappers(replace, config.WrapTransport)
	return nil
}
