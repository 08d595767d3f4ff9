package hetznerapi

import (
	"context"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// VolumeLabel names the cluster whose CSI driver made a volume.
const VolumeLabel = "planner/volume-of"

// serviceLabel is on each load balancer that the cloud controller makes.
const serviceLabel = "hcloud-ccm/service-uid"

// Leftovers describes what the cluster's own controllers have made, as far as the API tells.
// A destroy leaves it, and it goes on being billed.
func (p *Project) Leftovers(ctx context.Context) ([]string, error) {
	networks, err := p.Networks(ctx)
	if err != nil {
		return nil, err
	}
	servers, err := p.ListServers(ctx)
	if err != nil {
		return nil, err
	}
	var balancers []*hcloud.LoadBalancer
	var volumes []*hcloud.Volume
	page := hcloud.ListOpts{PerPage: perPage}
	err = p.Call(ctx, func() (err error) {
		balancers, err = p.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: page})
		if err != nil {
			return err
		}
		volumes, err = p.Volume.AllWithOpts(ctx, hcloud.VolumeListOpts{ListOpts: page})
		return err
	})

	var leftovers []string
	isOwnNetwork := func(n hcloud.LoadBalancerPrivateNet) bool { return len(networks) > 0 && n.Network.ID == networks[0].ID }
	isOwn := func(server *hcloud.Server) bool {
		return server != nil && slices.ContainsFunc(servers, func(s Server) bool { return s.ID == server.ID })
	}
	isOwnTarget := func(t hcloud.LoadBalancerTarget) bool { return t.Server != nil && isOwn(t.Server.Server) }
	for _, l := range balancers {
		// Where nodes communicate in public, a Service's balancer is on no network.
		servesNodes := l.Labels[serviceLabel] != "" && slices.ContainsFunc(l.Targets, isOwnTarget)
		if l.Labels[clusterLabel] == "" && (servesNodes || slices.ContainsFunc(l.PrivateNet, isOwnNetwork)) {
			leftovers = append(leftovers, fmt.Sprintf("the load balancer %s; deleting its Service first removes it", l.Name))
		}
	}
	for _, v := range volumes {
		if v.Labels[VolumeLabel] == p.Cluster || isOwn(v.Server) {
			leftovers = append(leftovers, fmt.Sprintf("the volume %s (%d GB)", v.Name, v.Size))
		}
	}
	return leftovers, err
}
