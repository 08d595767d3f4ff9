package hetznerapi

import (
	"context"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// VolumeLabel names the cluster whose CSI driver made a volume.
const VolumeLabel = "planner/volume-of"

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
	for _, l := range balancers {
		if l.Labels[clusterLabel] == "" && slices.ContainsFunc(l.PrivateNet, isOwnNetwork) {
			leftovers = append(leftovers, fmt.Sprintf("the load balancer %s; deleting its Service first removes it", l.Name))
		}
	}
	for _, v := range volumes {
		isAttached := v.Server != nil && slices.ContainsFunc(servers, func(s Server) bool { return s.ID == v.Server.ID })
		if v.Labels[VolumeLabel] == p.Cluster || isAttached {
			leftovers = append(leftovers, fmt.Sprintf("the volume %s (%d GB)", v.Name, v.Size))
		}
	}
	return leftovers, err
}
