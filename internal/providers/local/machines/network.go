package machines

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"

	"github.com/planner/planner/internal/state/store"
)

const networkRecord store.Record[Network] = "network"

const (
	egressProcess = "egress"
	egressProgram = "slirp4netns"
	// resolver is where slirp4netns answers DNS: the third address of EgressRange.
	resolver = "198.51.100.3"
)

// EgressRange links the network to its userspace gateway. It is reserved for documentation, so it hides nothing real.
var EgressRange = netip.MustParsePrefix("198.51.100.0/24")

// A Network is a bridge and a router in a namespace of their own, apart from the host's routes and firewall.
type Network struct {
	CIDR   netip.Prefix `json:"cidr"`
	Egress bool         `json:"egress"`
}

// Gateway returns the router's address, which is also the load balancer's.
func (n Network) Gateway() netip.Addr { return n.CIDR.Addr().Next() }

// Network returns the cluster's network, if it has one, and whether all of it is up.
func (h *Host) Network(ctx context.Context) (network Network, found, running bool, err error) {
	network, found, err = networkRecord.Read(ctx, h.Records)
	if err != nil || !found || !h.namespaceExists() {
		return network, found, false, err
	}
	egress, err := h.running(ctx, egressProcess)
	return network, true, egress == network.Egress, err
}

// CheckEgress returns why this host cannot give machines a way out.
func CheckEgress() error {
	if _, err := exec.LookPath(egressProgram); err != nil {
		return fmt.Errorf("egress needs %[1]s on PATH; install it (apt-get install %[1]s), or set provider.local.egress to false",
			egressProgram)
	}
	return nil
}

// StartNetwork makes the network, or brings it back, as given.
func (h *Host) StartNetwork(ctx context.Context, network Network) error {
	if err := networkRecord.Write(ctx, h.Records, network); err != nil {
		return err
	}
	if !h.namespaceExists() {
		// Whatever still runs is plugged into a namespace that can no longer be reached.
		if err := h.stopAll(ctx); err != nil {
			return err
		}
		if err := h.makeNamespace(network); err != nil {
			return fmt.Errorf("making the network's namespace: %w", err)
		}
	}
	if !network.Egress {
		return h.stop(ctx, egressProcess)
	}
	if running, err := h.running(ctx, egressProcess); err != nil || running {
		return err
	}
	return h.startEgress(ctx)
}

// DeleteNetwork removes the network, and stops whatever still uses it.
func (h *Host) DeleteNetwork(ctx context.Context) error {
	if err := errors.Join(h.stopAll(ctx), h.removeNamespace()); err != nil {
		return err
	}
	if err := h.fs.RemoveAll(h.path("logs")); err != nil {
		return err
	}
	return networkRecord.Delete(ctx, h.Records)
}

func (h *Host) namespacePath() string { return h.path("netns") }
