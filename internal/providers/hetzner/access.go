package hetzner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
)

// endpoints returns the URL that people use. Where they have no load balancer, it also returns each control plane's own, by name.
func (b *backend) endpoints(controlPlanes []hetznerapi.Server) (preferred string, each map[string]string) {
	endpoint := b.settings().Endpoint
	if public := b.client.PublicAPI(); endpoint == nodeconfig.Public && public.IsValid() {
		return hetznerapi.URL(public), nil
	}
	if endpoint == nodeconfig.Internal {
		return hetznerapi.URL(b.client.Layout.Balancer()), nil
	}
	each = map[string]string{}
	// Going backwards leaves the first that is running as the preferred one.
	for _, server := range slices.Backward(controlPlanes) {
		address := server.Public
		if endpoint == nodeconfig.WireGuard {
			address = b.access.PeerOf(server).Address
		}
		each[server.Name] = hetznerapi.URL(address)
		if server.Running || preferred == "" {
			preferred = each[server.Name]
		}
	}
	return preferred, each
}

func (b *backend) Kubeconfig(ctx context.Context, login kubeapi.Login) ([]byte, error) {
	_, controlPlanes, err := b.findServers(ctx)
	if err != nil {
		return nil, err
	}
	preferred, each := b.endpoints(controlPlanes)
	if preferred == "" {
		return nil, errors.New("no control plane has joined; `planner apply` finishes the cluster")
	}
	config, err := b.request.IssueKubeconfig(ctx, b.store, preferred, hetznerapi.ServerName, login)
	if err != nil {
		return nil, err
	}
	return kubeapi.WithServers(config, each)
}

// WireGuardConfig returns the administrator's config for wg-quick, which leads to the control planes.
func WireGuardConfig(ctx context.Context, c *cluster.Cluster) ([]byte, error) {
	if settings := c.Spec.Spec.Provider.Hetzner; settings == nil || settings.Endpoint != nodeconfig.WireGuard {
		return nil, errors.New("this is for a spec whose provider.hetzner.endpoint is wireguard")
	}
	b, err := cluster.Connect[*backend](ctx, c, "set up WireGuard")
	if err != nil {
		return nil, err
	}
	_, controlPlanes, err := b.findServers(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := b.access.Keys(ctx)
	if err != nil {
		return nil, err
	}

	const ownSection = "[Interface]\nPrivateKey = %s\nAddress = %s/32\nMTU = %d\n"
	config := fmt.Sprintf(ownSection, keys.WireGuard(mesh.Admin).Private, b.client.Layout.AdminPeer().Address, mesh.MTU)
	for _, server := range controlPlanes {
		peer := nodeconfig.Peer{Name: server.Name, Address: b.access.PeerOf(server).Address, PublicKey: keys.WireGuard(server.Name).Public}
		config += mesh.PeerSection(peer, server.Public) + "PersistentKeepalive = 25\n"
	}
	return []byte(config), nil
}
