package ports

import (
	"context"
	"io"
	"log"
	"net/netip"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/kube/mirror"
)

// User is who a Forwarder is to the API server.
const User = "planner:ports"

// Rights returns all that a Forwarder may do.
func Rights() []rbacv1.PolicyRule {
	follow := []string{"list", "watch"}
	return []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: follow},
		{APIGroups: []string{""}, Resources: []string{"services/status"}, Verbs: []string{"update"}},
		{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create"}},
		{APIGroups: []string{discoveryv1.GroupName}, Resources: []string{"endpointslices"}, Verbs: follow},
	}
}

// retryPause is how soon a port that was in use, or a write that failed, is tried again.
const retryPause = 2 * time.Second

// A Forwarder serves the chosen ports, and is the load balancer of the cluster's Services.
type Forwarder struct {
	Kube kubernetes.Interface
	Dial Dialer
	// Nodes is asked for each connection, so that none goes to a machine that has stopped.
	Nodes func(context.Context) []Node

	services  *mirror.Mirror[*corev1.Service]
	endpoints *mirror.Mirror[*discoveryv1.EndpointSlice]
	listening map[Port]listener
	reported  map[types.UID]report
}

// A listener is a port that the forwarder has.
type listener struct {
	io.Closer
	// service is the namespace and name of the Service that it is for. It is empty for a chosen port.
	service string
}

// Open takes the chosen ports, which need no API server. It comes before Run.
func (f *Forwarder) Open(ctx context.Context, mappings []Mapping) error {
	f.listening = map[Port]listener{}
	f.reported = map[types.UID]report{}
	for _, mapping := range mappings {
		targets := func(ctx context.Context, turn uint64) []netip.AddrPort { return f.mappingTargets(ctx, mapping, turn) }
		if err := f.open(ctx, mapping.Port(), "", targets); err != nil {
			f.closeAll()
			return explain(mapping.Port(), err)
		}
	}
	return nil
}

func (f *Forwarder) open(ctx context.Context, port Port, service string, targets func(context.Context, uint64) []netip.AddrPort) error {
	var turn atomic.Uint64
	relay := Relay{Dial: f.Dial, Targets: func(ctx context.Context) []netip.AddrPort { return targets(ctx, turn.Add(1)) }}
	socket, err := relay.open(ctx, port)
	if err != nil {
		return err
	}
	f.listening[port] = listener{Closer: socket, service: service}
	return nil
}

func (f *Forwarder) close(port Port) {
	_ = f.listening[port].Close()
	delete(f.listening, port)
}

func (f *Forwarder) closeAll() {
	for port := range f.listening {
		f.close(port)
	}
}

// Run follows the Services until ctx ends. While the API server is away, it goes on serving what it last saw.
func (f *Forwarder) Run(ctx context.Context) {
	defer f.closeAll()
	changes := mirror.NewChanges()
	f.services = mirror.Start[*corev1.Service](ctx, f.Kube.CoreV1().RESTClient(), "services", changes.Signal)
	f.endpoints = mirror.Start[*discoveryv1.EndpointSlice](ctx, f.Kube.DiscoveryV1().RESTClient(), "endpointslices", changes.Signal)
	retry := time.NewTicker(retryPause)
	defer retry.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-retry.C:
		}
		if !f.services.Filled() || !f.endpoints.Filled() {
			continue
		}
		if err := f.reconcile(ctx); err != nil {
			log.Print(err)
		}
	}
}
