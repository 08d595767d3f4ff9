package hetznerapi

import (
	"context"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// VolumeLabel names the cluster whose CSI driver made a volume.
const VolumeLabel = "planner/volume-of"

// Leftovers returns what the cluster's own controllers have ordered, as far as the API tells. A destroy leaves it, and it goes on being billed.
func (p *Project) Leftovers(ctx context.Context) (strays []string, _ error) {
	networks, err := p.Networks(ctx)
	if err != nil {
		return nil, err
	}
	servers, err := p.ListServers(ctx)
	if err != nil {
		return nil, err
	}
	page := hcloud.ListOpts{PerPage: perPage}
	err = p.Call(ctx, func() error {
		strays = nil
		balancers, err := p.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: page})
		if err != nil {
			return err
		}
		for _, l := range balancers {
			if len(networks) > 0 && l.Labels[clusterLabel] == "" && slices.ContainsFunc(l.PrivateNet, func(n hcloud.LoadBalancerPrivateNet) bool { return n.Network.ID == networks[0].ID }) {
				strays = append(strays, fmt.Sprintf("the load balancer %s; deleting its Service first removes it", l.Name))
			}
		}
		volumes, err := p.Volume.AllWithOpts(ctx, hcloud.VolumeListOpts{ListOpts: page})
		for _, v := range volumes {
			if v.Labels[VolumeLabel] == p.Cluster || slices.ContainsFunc(servers, func(s Server) bool { return v.Server != nil && s.ID == v.Server.ID }) {
				strays = append(strays, fmt.Sprintf("the volume %s (%d GB)", v.Name, v.Size))
			}
		}
		return err
	})
	return strays, err
}
