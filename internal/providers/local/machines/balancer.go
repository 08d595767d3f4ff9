package machines

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/ports"
	"github.com/planner/planner/internal/state/store"
)

const balancerRecord store.Record[Balancer] = "balancer"

const (
	balancerProcess = "balancer"
	apiPort         = 6443
	// Chosen ports lie below the ephemeral range, so that they are likely still free after a reboot.
	firstPort, portCount = 20000, 10000
)

// A Balancer spreads connections over the control planes' API servers.
type Balancer struct {
	// Address is where machines reach it.
	Address netip.AddrPort `json:"address"`
	// Port is where the host reaches it, on 127.0.0.1.
	Port uint16 `json:"port"`
}

// HostAddress returns where the host reaches the balancer.
func (b Balancer) HostAddress() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), b.Port)
}

// Balancer returns the cluster's balancer, if it has one.
func (h *Host) Balancer(ctx context.Context) (balancer Balancer, found, running bool, err error) {
	balancer, found, err = balancerRecord.Read(ctx, h.Records)
	if err != nil || !found {
		return balancer, found, false, err
	}
	running, err = h.running(ctx, balancerProcess)
	return balancer, true, running, err
}

// StartBalancer starts, or restarts, the balancer on a port of 127.0.0.1. Port 0 chooses a free one.
func (h *Host) StartBalancer(ctx context.Context, port uint16) (Balancer, error) {
	network, _, err := networkRecord.Read(ctx, h.Records)
	if err != nil {
		return Balancer{}, err
	}
	old, _, running, err := h.Balancer(ctx)
	if err != nil {
		return Balancer{}, err
	}
	// If the port changes, the old balancer keeps serving until the new port has been taken.
	if !running || old.Port == port {
		if err := h.stop(ctx, balancerProcess); err != nil {
			return Balancer{}, err
		}
	}
	balancer := Balancer{Address: netip.AddrPortFrom(network.Gateway(), apiPort), Port: port}
	listener, err := h.listen(ctx, &balancer)
	if err != nil {
		return Balancer{}, fmt.Errorf("%w; free that port, or choose another with provider.local.apiPort", err)
	}
	defer listener.Close()
	if err := h.stop(ctx, balancerProcess); err != nil {
		return Balancer{}, err
	}
	if err := balancerRecord.Write(ctx, h.Records, balancer); err != nil {
		return Balancer{}, err
	}
	return balancer, h.startBalancer(ctx, balancer, listener)
}

// portGrace is how long a port may stay taken by a helper that a killed run had only just started.
const portGrace = 2 * time.Second

func listenOnceFree(address netip.AddrPort) (*net.TCPListener, error) {
	for deadline := time.Now().Add(portGrace); ; time.Sleep(20 * time.Millisecond) {
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(address))
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(deadline) {
			return listener, err
		}
	}
}

// listen takes the balancer's port, choosing it if need be. The same cluster gets the same port where it can.
func (h *Host) listen(ctx context.Context, balancer *Balancer) (listener *net.TCPListener, err error) {
	if balancer.Port != 0 {
		return listenOnceFree(balancer.HostAddress())
	}
	reserved := h.recordedPorts(ctx)
	start := crc32.ChecksumIEEE([]byte(h.dir)) % portCount
	for i := range uint32(portCount) {
		balancer.Port = uint16(firstPort + (start+i)%portCount)
		if slices.Contains(reserved, balancer.Port) {
			continue
		}
		listener, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(balancer.HostAddress()))
		if err == nil {
			break
		}
	}
	return listener, err
}

// recordedPorts returns the balancer's port of every cluster on this host. A stopped cluster will want its port back.
func (h *Host) recordedPorts(ctx context.Context) []uint16 {
	var recorded []uint16
	clusters, _ := afero.ReadDir(h.fs, filepath.Dir(h.dir))
	for _, cluster := range clusters {
		balancer, _, _ := balancerRecord.Read(ctx, Open(h.fs, h.path("..", cluster.Name())).Records)
		recorded = append(recorded, balancer.Port)
	}
	return recorded
}

// DeleteBalancer stops and forgets the balancer.
func (h *Host) DeleteBalancer(ctx context.Context) error {
	if err := h.stop(ctx, balancerProcess); err != nil {
		return err
	}
	return balancerRecord.Delete(ctx, h.Records)
}

// A proxy is the balancer's process. It finds its targets in the machines' records, as a cloud's would by tag.
type proxy struct {
	host *Host
	turn atomic.Uint64
}

// targets returns the joined control planes in turn, and then the others: kubeadm init goes through the balancer too.
func (p *proxy) targets(ctx context.Context) []netip.AddrPort {
	machines, err := p.host.Machines(ctx)
	if err != nil {
		log.Print(err)
	}
	var joined, others []netip.AddrPort
	for _, m := range machines {
		switch {
		case m.Role != nodeconfig.ControlPlane || !m.Running:
		case m.Phase == rollout.Joined:
			joined = append(joined, netip.AddrPortFrom(m.Address, apiPort))
		default:
			others = append(others, netip.AddrPortFrom(m.Address, apiPort))
		}
	}
	return append(ports.Rotate(joined, p.turn.Add(1)), others...)
}
