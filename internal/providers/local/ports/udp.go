package ports

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxDatagram = 65535
	// backlog is how many of a client's datagrams may wait. More are dropped, as a full buffer would drop them.
	backlog = 256
	// idleLimit is how long a flow is kept at least, once nothing passes either way.
	idleLimit = time.Minute
	// recheckPause is how long a flow may go on sending to what is no longer a target.
	recheckPause = time.Second
)

// A udpPort has a flow for each client, so that answers find their way back.
type udpPort struct {
	Relay
	socket *net.UDPConn
	// flows has each client's *flow.
	flows sync.Map
	// refusing has the targets that last said that nothing listens there. They are tried last, since a machine says that only
	// a few times a second.
	refusing sync.Map
}

func (r Relay) serveUDP(ctx context.Context, socket *net.UDPConn) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	port := &udpPort{Relay: r, socket: socket}
	buffer := make([]byte, maxDatagram)
	for {
		size, client, err := socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			continue
		}
		select {
		case port.flowOf(ctx, client).inbox <- bytes.Clone(buffer[:size]):
		default:
		}
	}
}

func (p *udpPort) flowOf(ctx context.Context, client netip.AddrPort) *flow {
	if known, found := p.flows.Load(client); found {
		return known.(*flow)
	}
	f := &flow{port: p, client: client, inbox: make(chan []byte, backlog)}
	p.flows.Store(client, f)
	go f.run(ctx)
	return f
}

func (p *udpPort) targets(ctx context.Context) []netip.AddrPort {
	var willing, refusing []netip.AddrPort
	for _, target := range p.Targets(ctx) {
		if _, refuses := p.refusing.Load(target); refuses {
			refusing = append(refusing, target)
			continue
		}
		willing = append(willing, target)
	}
	return append(willing, refusing...)
}

// A flow is one client's exchange with one target at a time.
type flow struct {
	port   *udpPort
	client netip.AddrPort
	inbox  chan []byte
	active atomic.Bool

	// server is nil while the flow has no target. refused is closed once the target has turned a datagram down.
	server  net.Conn
	target  netip.AddrPort
	refused chan struct{}
	// untried are the other targets, as they were at the time checked.
	untried []netip.AddrPort
	checked time.Time
}

func (f *flow) run(ctx context.Context) {
	defer f.disconnect()
	defer f.port.flows.Delete(f.client)
	idle := time.NewTicker(idleLimit)
	defer idle.Stop()
	var last []byte
	for {
		select {
		case <-ctx.Done():
			return
		case <-idle.C:
			if !f.active.Swap(false) {
				return
			}
		case last = <-f.inbox:
			f.active.Store(true)
			f.followTargets(ctx)
			f.send(ctx, last)
		case <-f.refused:
			f.moveOn(ctx)
			f.send(ctx, last)
		}
	}
}

// followTargets leaves a target that has gone, since a machine that is off refuses nothing.
func (f *flow) followTargets(ctx context.Context) {
	if f.server != nil && time.Since(f.checked) < recheckPause {
		return
	}
	f.untried = f.port.targets(ctx)
	f.checked = time.Now()
	i := slices.Index(f.untried, f.target)
	if f.server == nil || i < 0 {
		f.connect(ctx)
		return
	}
	f.untried = slices.Delete(f.untried, i, i+1)
}

func (f *flow) send(ctx context.Context, datagram []byte) {
	for f.server != nil {
		if _, err := f.server.Write(datagram); err == nil {
			return
		}
		f.moveOn(ctx)
	}
}

func (f *flow) moveOn(ctx context.Context) {
	f.port.refusing.Store(f.target, true)
	f.connect(ctx)
}

// connect takes the next of the untried targets, if any is left.
func (f *flow) connect(ctx context.Context) {
	f.disconnect()
	for len(f.untried) > 0 {
		f.target, f.untried = f.untried[0], f.untried[1:]
		server, err := f.port.dial(ctx, "udp4", f.target)
		if err != nil {
			continue
		}
		f.port.refusing.Delete(f.target)
		f.server = server
		f.refused = make(chan struct{})
		go f.passAnswers(server, f.refused)
		return
	}
}

func (f *flow) disconnect() {
	if f.server != nil {
		_ = f.server.Close()
	}
	f.server = nil
	f.refused = nil
}

func (f *flow) passAnswers(server net.Conn, refused chan<- struct{}) {
	defer close(refused)
	buffer := make([]byte, maxDatagram)
	for {
		size, err := server.Read(buffer)
		if err != nil {
			return
		}
		f.active.Store(true)
		_, _ = f.port.socket.WriteToUDPAddrPort(buffer[:size], f.client) // UDP may lose it.
	}
}
