package machines

import (
	"context"
	"net"
	"net/netip"
	"os"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/providers/local/ports"
)

type balancerInput struct {
	Dir     string
	Address netip.AddrPort
}

// startBalancer runs the proxy inside the network, with a socket that listens on the host.
func (h *Host) startBalancer(ctx context.Context, balancer Balancer, listener *net.TCPListener) error {
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	return spawn(ctx, h, launch[balancerInput]{
		name:      balancerProcess,
		helper:    balancerHelper,
		input:     balancerInput{Dir: h.dir, Address: balancer.Address},
		inNetwork: true,
		extraFile: socket,
	})
}

func runBalancer(input balancerInput, ready *os.File) error {
	outside, err := net.FileListener(os.NewFile(extraFD, "listener"))
	if err != nil {
		return err
	}
	inside, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(input.Address))
	if err != nil {
		return err
	}
	if _, err := ready.WriteString(readyWord); err != nil {
		return err
	}
	_ = ready.Close()

	p := &proxy{host: Open(afero.NewOsFs(), input.Dir)}
	relay := ports.Relay{Targets: p.targets, Dial: new(net.Dialer).DialContext}
	failed := make(chan error)
	for _, listener := range []net.Listener{inside, outside} {
		go func() { failed <- relay.ServeTCP(context.Background(), listener) }()
	}
	return <-failed
}
