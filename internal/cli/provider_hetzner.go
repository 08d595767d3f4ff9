package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	hetznermodel "github.com/planner/planner/models/hetzner"
	"github.com/planner/planner/tasks/hetzner"
)

// A hetznerProvider is a cluster's store and its project. Offline, it has neither.
type hetznerProvider struct {
	cloudProvider
	client *hetzner.Client
	access *hetznerapi.Access
	// ownToken is the user's.
	ownToken string
	// controllerToken is read with the claim.
	controllerToken string
	tokenErr        error
}

func (a *app) openHetzner(ctx context.Context, spec *models.Cluster, in *input) (p *hetznerProvider, err error) {
	p = &hetznerProvider{cloudProvider: cloudProvider{app: a, spec: spec, input: in}, controllerToken: "unknown offline"}
	if in.offline {
		return p, nil
	}
	options, err := hetznerapi.FromEnvironment(spec.Environment)
	if err != nil {
		return nil, err
	} else if in.Store, err = in.storeLocation(spec); err != nil {
		return nil, err
	} else if p.store, err = store.At(a.fs, spec.Environment, in.Store, spec.Metadata.Name); err != nil {
		return nil, err
	}
	own, project, layout := spec.Spec.Provider.Hetzner, hetznerapi.Open(spec.Metadata.Name, options), hetznermodel.Layout(spec.Spec)
	p.ownToken, p.access = options.Token, &hetznerapi.Access{
		Project: project, Store: p.store, Layout: layout, K3s: spec.Spec.Kubernetes.IsK3s(), SSHKeys: hetznermodel.SSHKeys(own), AdminPeer: own.Endpoint == nodeconfig.WireGuard,
	}
	p.client = &hetzner.Client{Project: project, Layout: layout, Nodes: p.access, Login: in.login, Run: rollout.Run{RunOptions: spec.RunOptions}}
	if in.lostStore {
		project.AnyStore = true
		return p, nil
	}
	p.client.Store, err = p.store.Snapshot(ctx)
	return p, err
}

func (p *hetznerProvider) model() (models.Model, error) {
	host, err := p.input.cloudHost(p.fs, p.spec)
	if err := cmp.Or(err, p.tokenErr); err != nil {
		return models.Model{}, err
	}
	if !p.input.offline && !store.IsURL(p.input.Store) {
		p.warnOfFolder()
	}
	config := p.access.Config
	if p.input.login != nil {
		config = func(context.Context) (*rest.Config, error) { return p.input.login, nil }
	}
	return hetznermodel.Build(p.spec, hetznermodel.Options{
		Client: p.client, APIConfig: config, Token: p.controllerToken, Host: host,
	})
}

func (p *hetznerProvider) checkClaim(ctx context.Context) error {
	err := p.client.CheckClaim(ctx)
	if err == nil && !p.input.lostStore {
		p.controllerToken, p.tokenErr = hetznermodel.ControllerToken(ctx, p.spec, p.fs, p.client.Store, p.ownToken)
	}
	return p.input.unlessLost(err)
}

func (p *hetznerProvider) claim(ctx context.Context) (err error) {
	p.client.StoreID, err = p.store.EnsureID(ctx)
	return err
}

func (p *hetznerProvider) lock(ctx context.Context, operation string) (store.Lock, error) {
	if p.input.lostStore {
		return noLock{}, p.client.CheckStoreIsLost(ctx, p.store)
	} else if err := p.checkClaim(ctx); err != nil { // ahead of the lock, which writes
		return nil, err
	}
	p.client.Store = p.store
	return p.store.Lock(ctx, operation, p.awaitHolder)
}

func (p *hetznerProvider) demolition(ctx context.Context) (demolition, error) {
	p.client.Destroying = true
	work := wholeDemolition(hetznermodel.Empty(p.spec, p.client), p.spec, func(ctx context.Context) error {
		if err := p.client.RemoveBuilders(ctx); err != nil || p.input.lostStore {
			return err
		}
		return p.store.DeleteID(ctx)
	})
	left, err := p.client.Leftovers(ctx)
	work.left = left
	return work, err
}

// find lists the servers and the load balancer, which the access goes by.
func (p *hetznerProvider) find(ctx context.Context) (servers, controlPlanes []hetznerapi.Server, err error) {
	if _, err := (hetzner.LoadBalancer{}).List(ctx, p.client); err != nil {
		return nil, nil, err
	}
	if servers, err = p.client.ListServers(ctx); err == nil && len(servers) == 0 {
		err = fmt.Errorf("the cluster %s has no servers; `planner apply` makes them", p.spec.Metadata.Name)
	}
	return servers, slices.DeleteFunc(slices.Clone(servers), func(s hetznerapi.Server) bool { return s.Role != nodeconfig.ControlPlane || !s.Phase.Member() }), err
}

// endpoints returns the URL that people use, and each control plane's own where there is no load balancer for them.
func (p *hetznerProvider) endpoints(controlPlanes []hetznerapi.Server) (first string, each map[string]string) {
	endpoint := p.spec.Spec.Provider.Hetzner.Endpoint
	if public := p.client.PublicAPI(); endpoint == nodeconfig.Public && public.IsValid() {
		return hetznerapi.URL(public), nil
	} else if endpoint == nodeconfig.Internal {
		return hetznerapi.URL(p.client.Layout.Balancer()), nil
	}
	each = map[string]string{}
	for _, s := range slices.Backward(controlPlanes) {
		if each[s.Name] = hetznerapi.URL(s.Public); endpoint == nodeconfig.WireGuard {
			each[s.Name] = hetznerapi.URL(p.access.PeerOf(s).Address)
		}
		if s.Running || first == "" {
			first = each[s.Name]
		}
	}
	return first, each
}

func (p *hetznerProvider) kubeconfig(ctx context.Context, login kubeapi.Login) ([]byte, error) {
	_, controlPlanes, err := p.find(ctx)
	first, each := p.endpoints(controlPlanes)
	if err != nil || first == "" {
		return nil, cmp.Or(err, errors.New("no control plane has joined; `planner apply` finishes the cluster"))
	}
	config, err := issueKubeconfig(ctx, p.spec, p.store, first, hetznerapi.ServerName, login)
	if err != nil {
		return nil, err
	}
	return kubeapi.WithServers(config, each)
}

// adminPeer returns a config for wg-quick that leads to the control planes.
func (p *hetznerProvider) adminPeer(ctx context.Context) ([]byte, error) {
	_, controlPlanes, err := p.find(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := p.access.Keys(ctx)
	config := fmt.Sprintf("[Interface]\nPrivateKey = %s\nAddress = %s/32\nMTU = %d\n", keys.WireGuard(mesh.Admin).Private, p.client.Layout.AdminPeer().Address, mesh.MTU)
	for _, s := range controlPlanes {
		config += mesh.PeerSection(nodeconfig.Peer{Name: s.Name, Address: p.access.PeerOf(s).Address, PublicKey: keys.WireGuard(s.Name).Public}, s.Public) + "PersistentKeepalive = 25\n"
	}
	return []byte(config), err
}

func (p *hetznerProvider) status(ctx context.Context) (clusterStatus, error) {
	servers, controlPlanes, err := p.find(ctx)
	if err != nil {
		return clusterStatus{}, err
	}
	config, err := p.access.Config(ctx)
	if err != nil {
		return clusterStatus{}, err
	}
	status, nodes := askServer(ctx, p.spec, config)
	status.Store = p.store.String()
	status.Server, _ = p.endpoints(controlPlanes)
	for _, s := range servers {
		status.Machines = append(status.Machines, machineStatus{
			Name: s.Name, Group: s.Group, Role: s.Role, State: stateOf(s.Phase, s.Running), Address: s.Private, PublicAddress: s.Public, Node: nodes[s.Name].Status, Version: nodes[s.Name].Version,
			CertificatesExpire: expiryOf(s.Role, s.Created),
		})
	}
	return status, nil
}

func (p *hetznerProvider) hosts(ctx context.Context) ([]controlplane.Host, error) {
	if _, err := p.client.ListServers(ctx); err != nil {
		return nil, err
	}
	return p.access.Hosts(ctx)
}

func (p *hetznerProvider) controlPlane(ctx context.Context) (controlPlane, error) {
	_, err := p.hosts(ctx) // A listing says at once if the token is refused.
	return controlPlane{etcd: p.access.ControlPlane(), config: p.access.Config}, err
}

func (p *hetznerProvider) login(ctx context.Context, machine string) (*remote.Client, error) {
	return p.access.Login(ctx, machine)
}

func (p *hetznerProvider) bootLog(ctx context.Context, machine string) (string, error) {
	s, err := p.client.Named(machine)
	if err != nil {
		return "", err
	}
	return p.access.BootLog(ctx, s)
}
