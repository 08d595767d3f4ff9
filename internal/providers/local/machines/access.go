package machines

import (
	"context"
	"fmt"
	"net/netip"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

// Access reaches a cluster's API server and machines with the keys in its store.
type Access struct {
	Host  *Host
	Store *store.Store
}

// Server returns the API server's URL on this host, and the CA that it trusts.
func (a Access) Server(ctx context.Context) (string, pki.Signer, error) {
	balancer, found, _, err := a.Host.Balancer(ctx)
	if err != nil {
		return "", pki.Signer{}, err
	}
	if !found {
		return "", pki.Signer{}, a.Host.errNoCluster()
	}
	ca, err := pki.LoadSigner(ctx, a.Store, pki.ClusterCA)
	return "https://" + balancer.HostAddress().String(), ca, err
}

func (h *Host) errNoCluster() error {
	return fmt.Errorf("there is no cluster %s on this host; `planner apply` makes it", h.Cluster())
}

// API returns a client of the API server.
func (a Access) API(ctx context.Context) (rollout.API, error) {
	config, err := a.Config(ctx)
	if err != nil {
		return nil, err
	}
	return kubeapi.Connect(config)
}

// Config returns the settings for a client of the API server.
func (a Access) Config(ctx context.Context) (*rest.Config, error) {
	server, ca, err := a.Server(ctx)
	if err != nil {
		return nil, err
	}
	return kubeapi.Config(server, ca)
}

// ControlPlane returns the cluster's control plane, for a rollout to work on.
func (a Access) ControlPlane() rollout.ControlPlane {
	return controlplane.Plane{Access: a, Store: a.Store}
}

// Hosts implements controlplane.Access.
func (a Access) Hosts(ctx context.Context) (hosts []controlplane.Host, _ error) {
	all, err := a.Host.Machines(ctx)
	for _, m := range all {
		hosts = append(hosts, controlplane.Host{Name: m.Name, Role: m.Role, Address: m.Address, Phase: m.Phase, Running: m.Running})
	}
	return hosts, err
}

// Login logs in to a machine. The error is Transient while the machine may yet answer.
func (a Access) Login(ctx context.Context, name string) (*remote.Client, error) {
	m, err := a.Host.Machine(ctx, name)
	if err != nil {
		return nil, err
	}
	if !m.Running {
		return nil, fmt.Errorf("%s is not running; `planner apply` starts it", name)
	}
	return a.login(ctx, m)
}

func (a Access) login(ctx context.Context, m Machine) (*remote.Client, error) {
	key, err := pki.LoadSigner(ctx, a.Store, pki.SSH)
	if err != nil {
		return nil, err
	}
	conn, err := a.Host.Dial(ctx, netip.AddrPortFrom(m.Address, remote.Port))
	if err != nil {
		return nil, engine.Transient(err)
	}
	return remote.Connect(ctx, conn, remote.Login{HostKeys: []string{m.HostKey}, PrivateKey: key.Key})
}

// Agent returns a channel to nodeup on a machine.
func (a Access) Agent(ctx context.Context, name string) (rollout.Agent, error) {
	client, err := a.Login(ctx, name)
	if err != nil {
		return nil, err
	}
	agent, err := client.Agent(ctx)
	if err != nil {
		return nil, engine.Transient(err)
	}
	return agent, nil
}
