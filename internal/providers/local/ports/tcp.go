package ports

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/netip"
	"sync"
	"time"
)

// dialLimit is short, since a target is on this host, and one that does not answer holds up the next.
const dialLimit = time.Second

// ServeTCP relays the listener's connections, until it is closed.
func (r Relay) ServeTCP(ctx context.Context, listener net.Listener) error {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return err
		}
		if err != nil { // out of file descriptors, which passes
			log.Print(err)
			time.Sleep(time.Second)
			continue
		}
		go r.relay(ctx, client)
	}
}

func (r Relay) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	server := r.connect(ctx)
	if server == nil {
		return
	}
	defer server.Close()
	var both sync.WaitGroup
	both.Go(func() { forward(server, client) })
	both.Go(func() { forward(client, server) })
	both.Wait()
}

// connect returns a connection to the first target that answers, or nil.
func (r Relay) connect(ctx context.Context) net.Conn {
	for _, target := range r.Targets(ctx) {
		if server, err := r.dial(ctx, "tcp4", target); err == nil {
			return server
		}
	}
	return nil
}

func (r Relay) dial(ctx context.Context, network string, target netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	return r.Dial(ctx, network, target.String())
}

func forward(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if tcp, ok := to.(*net.TCPConn); ok && err == nil {
		_ = tcp.CloseWrite()
		return
	}
	_ = to.Close()
}
