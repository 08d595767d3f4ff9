// Package controlplane looks after a running cluster's etcd and API servers.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/etcd"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
)

// A Host is one of the cluster's machines.
type Host struct {
	Name string
	Role nodeconfig.Role
	// Address is the one that its Node has.
	Address netip.Addr
	Phase   rollout.Phase
	Running bool
	// PeerURL is set where etcd does not know the host by its address.
	PeerURL string
}

// Access is a provider's way into its cluster.
type Access interface {
	Hosts(ctx context.Context) ([]Host, error)
	Login(ctx context.Context, host string) (*remote.Client, error)
	Config(ctx context.Context) (*rest.Config, error)
}

// A Plane implements rollout.ControlPlane, for a cluster whose machines planner can log in to.
type Plane struct {
	Access
	Store *store.Store
	K3s   bool
}

func (p Plane) api(ctx context.Context) (*kubeapi.Client, error) {
	config, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	return kubeapi.Connect(config)
}

// controlPlanes returns the control planes, with those that have joined first.
func (p Plane) controlPlanes(ctx context.Context) ([]Host, error) {
	hosts, err := p.Hosts(ctx)
	hosts = slices.DeleteFunc(hosts, func(h Host) bool { return h.Role != nodeconfig.ControlPlane })
	others := slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return h.Phase == rollout.Joined })
	return append(slices.DeleteFunc(hosts, func(h Host) bool { return h.Phase != rollout.Joined }), others...), err
}

func (p Plane) run(ctx context.Context, host, command string) error {
	client, err := p.Login(ctx, host)
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err = client.Output(ctx, command, nil); err != nil {
		return fmt.Errorf("on %s: %w", host, err)
	}
	return nil
}

// UpgradeAddons implements rollout.ControlPlane. kube-proxy goes last, since its image is the sign that the rest is done.
func (p Plane) UpgradeAddons(ctx context.Context, data []byte) error {
	config, err := nodeconfig.Parse[nodeconfig.Config](data)
	if err != nil || p.K3s {
		return err
	}
	api, err := p.api(ctx)
	if err != nil {
		return err
	}
	hosts, err := p.controlPlanes(ctx)
	if err != nil {
		return err
	}
	image, err := api.ProxyImage(ctx)
	if err != nil {
		return err
	}
	if err := api.GuardDNS(ctx); err != nil {
		return err
	}
	if image == "" {
		return nil
	}
	if wanted := config.ProxyImage(); image.Tag() != wanted.Tag() {
		kubeadm := func() error {
			return p.run(ctx, hosts[0].Name, "kubeadm init phase addon coredns --config "+nodeconfig.ClusterConfigPath)
		}
		if err := api.MoveDNS(ctx, config.Preloaded("coredns"), kubeadm); err != nil {
			return err
		}
		image = wanted
	}
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return api.MoveProxy(ctx, image, names)
}

// Resync implements rollout.ControlPlane. A kubelet registers only as it starts, and its Node may be younger than the snapshot.
func (p Plane) Resync(ctx context.Context) error {
	hosts, err := p.Hosts(ctx)
	if err != nil {
		return err
	}
	if err := p.deleteNodes(ctx, hosts, func(kubeapi.Node) bool { return true }); err != nil {
		return err
	}
	if err := p.restartPodsOfAnOlderCA(ctx); err != nil {
		return err
	}
	for _, host := range hosts {
		if host.Role != nodeconfig.Worker || !host.Phase.Member() || !host.Running {
			continue
		}
		if err := p.RestartKubelet(ctx, host.Name); err != nil {
			return err
		}
	}
	return nil
}

func (p Plane) restartPodsOfAnOlderCA(ctx context.Context) error {
	config, err := p.Config(ctx)
	if err != nil {
		return err
	}
	api, err := kubeapi.Connect(config)
	if err != nil {
		return err
	}
	return api.RestartPodsOfAnOlderCA(ctx, config.CAData)
}

// RestartKubelet has a host's kubelet start afresh, which also registers its Node if that is missing.
func (p Plane) RestartKubelet(ctx context.Context, host string) error {
	if p.K3s {
		return p.run(ctx, host, "systemctl restart k3s")
	}
	return p.run(ctx, host, "systemctl restart kubelet")
}

// deleteNodes deletes the Nodes that match, and that have no machine.
func (p Plane) deleteNodes(ctx context.Context, hosts []Host, matches func(kubeapi.Node) bool) error {
	api, err := p.api(ctx)
	if err != nil {
		return err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return kubeapi.Classify(err)
	}
	for name, node := range nodes {
		if matches(node) && !slices.ContainsFunc(hosts, func(h Host) bool { return h.Name == name }) {
			err = errors.Join(err, api.DeleteNode(ctx, name))
		}
	}
	return err
}

func (p Plane) etcd() Etcd {
	return Etcd{Store: p.Store, Hosts: p.controlPlanes, Dial: func(ctx context.Context, host string) (net.Conn, error) {
		login, err := p.Login(ctx, host)
		if err != nil {
			return nil, err
		}
		conn, err := login.Tunnel(ctx, etcd.LocalAddress)
		if err != nil {
			return nil, errors.Join(err, login.Close())
		}
		return tunnel{conn, login}, nil
	}}
}

// A tunnel is a connection through SSH. Closing it also logs out.
type tunnel struct {
	net.Conn
	login *remote.Client
}

func (t tunnel) Close() error { return errors.Join(t.Conn.Close(), t.login.Close()) }

// Unhealthy implements rollout.ControlPlane.
func (p Plane) Unhealthy(ctx context.Context) ([]string, error) { return p.etcd().Unhealthy(ctx) }

// Snapshot implements rollout.ControlPlane.
func (p Plane) Snapshot(ctx context.Context) (string, error) { return p.etcd().Snapshot(ctx) }

// Forget implements rollout.ControlPlane.
func (p Plane) Forget(ctx context.Context) error {
	hosts, err := p.controlPlanes(ctx)
	if err != nil {
		return err
	}
	if err := p.deleteNodes(ctx, hosts, func(node kubeapi.Node) bool { return node.IsControlPlane }); err != nil {
		return err
	}
	return p.etcd().keepOnly(ctx, hosts)
}

// ReleaseLeases implements rollout.ControlPlane.
func (p Plane) ReleaseLeases(ctx context.Context, name string) error {
	api, err := p.api(ctx)
	if err != nil {
		return err
	}
	return api.ReleaseLeases(ctx, name)
}

// stopAPIServer gives requests three seconds to finish, unless the server exits sooner.
// It then cuts those that are left, whose clients would not notice a machine that vanishes.
const stopAPIServer = `cd /etc/kubernetes/manifests && rm -f kube-apiserver.yaml kube-controller-manager.yaml kube-scheduler.yaml || exit 0
for i in $(seq 100); do ss -Hltn 'sport = 6443' | grep -q . || break; sleep 0.2; done
for i in $(seq 15); do pgrep -x kube-apiserver >/dev/null || break; sleep 0.2; done
pkill -KILL -x kube-apiserver || true`

// keepK3sDown keeps k3s from restarting when it exits on losing its member, since it would then join again.
// Stopping it ahead of the removal could cost the quorum.
const keepK3sDown = `mkdir -p /run/systemd/system/k3s.service.d && ` +
	`printf '[Service]\nRestart=no\n' >/run/systemd/system/k3s.service.d/leaving.conf && systemctl daemon-reload`

// RemoveMember implements rollout.ControlPlane. The API server goes first, or it would fail requests.
func (p Plane) RemoveMember(ctx context.Context, name string) error {
	leave := stopAPIServer
	if p.K3s {
		leave = keepK3sDown
	}
	_ = p.run(ctx, name, leave) // A dead machine does not answer.
	err := p.etcd().RemoveMember(ctx, name)
	if err == nil && p.K3s { // A run that follows a kill starts the machine, in case it still has a vote.
		_ = p.run(ctx, name, "systemctl disable k3s")
	}
	return err
}
