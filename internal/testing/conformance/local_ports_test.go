//go:build e2e && linux

package conformance_test

import (
	"context"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/providers/local/ports"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/conformance"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/tasks/local"
)

func portsEntry(network local.Network) conformance.Entry[*localWorld, local.Ports] {
	base := local.Ports{Mappings: []ports.Mapping{{NodePort: 80, Protocol: corev1.ProtocolTCP}}, State: local.Running}
	changed := local.Ports{Mappings: []ports.Mapping{{NodePort: 53, Protocol: corev1.ProtocolUDP, Group: "workers"}}}
	entry := onHost(base, changed, []string{"Balancer", "Trust", "State"}, func(w *localWorld, p local.Ports) {
		// Worlds exist side by side, so each has a port of its own.
		mapping := p.Mappings[0]
		mapping.HostPort = w.port
		p.Mappings = []ports.Mapping{mapping}
		p.Trust = engine.Lookup(w.storeScope, "the CA", func(ctx context.Context, s *store.Store) (string, error) {
			ca, err := pki.LoadSigner(ctx, s, pki.ClusterCA)
			return machines.TrustOf(ca.Bundle), err
		})
		balancer := local.LoadBalancer{Network: engine.Add(w.scope, local.NetworkName, network).ID(), State: local.Running}
		p.Balancer = engine.Add(w.scope, local.LoadBalancerName, balancer).ID()
		engine.Add(w.scope, local.PortsName, p)
	})
	entry.Slow = true
	entry.Drifts = conformance.Drifts[*localWorld]{List: []conformance.Drift[*localWorld]{{
		Name:    "its process is killed",
		Path:    "state",
		Change:  func(w *localWorld, _ string) { w.killForwarder() },
		Remains: func(w *localWorld, _ string) bool { return !ports.InUse(w.forwardedPort()) },
	}}}
	return entry
}

func (w *localWorld) forwardedPort() ports.Port {
	return ports.Port{Number: w.port, Protocol: corev1.ProtocolTCP}
}

func (w *localWorld) killForwarder() {
	holder := ports.HolderOf(w.forwardedPort())
	testrig.Equal(w.t, "the cluster that has the port", holder.Cluster, w.name)
	testrig.Must(w.t, syscall.Kill(holder.PID, syscall.SIGKILL))
	for deadline := time.Now().Add(time.Minute); ports.InUse(w.forwardedPort()) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}
