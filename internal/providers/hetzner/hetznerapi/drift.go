package hetznerapi

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// ownLabels starts the key of every label that planner sets.
const ownLabels = "planner/"

// Drift is what others have done to a server, and what needs no new server to undo. It is zero for one that is as planner made it.
type Drift struct {
	// With Rescue or an ISO, the next boot starts another system, which can read the disk.
	Rescue    bool `json:"rescue,omitempty"`
	ISO       bool `json:"iso,omitempty"`
	Protected bool `json:"protected,omitempty"`
	// Networks and Firewalls are the IDs of those that are not the cluster's.
	Networks  []int64  `json:"networks,omitempty"`
	Firewalls []int64  `json:"firewalls,omitempty"`
	AliasIPs  []string `json:"aliasIPs,omitempty"`
	// Labels are others' labels, and a wrong role. Firewalls and load balancers choose their servers by label.
	Labels map[string]string `json:"labels,omitempty"`
}

// Drift compares a server with the role of its group, and with the IDs of the cluster's firewalls.
func (s Server) Drift(role nodeconfig.Role, firewalls []int64) Drift {
	drift := s.drift
	drift.Firewalls = slices.DeleteFunc(slices.Clone(s.Firewalls), func(id int64) bool { return slices.Contains(firewalls, id) })
	drift.Labels = maps.Clone(s.labels)
	maps.DeleteFunc(drift.Labels, func(key, _ string) bool { return strings.HasPrefix(key, ownLabels) })
	if s.Role != role {
		drift.Labels[roleLabel] = string(s.Role)
	}
	return drift
}

// Repair undoes a server's drift, apart from others' firewalls. role is that of its group.
func (p *Project) Repair(ctx context.Context, name string, role nodeconfig.Role, drift Drift) error {
	s, err := p.Named(name)
	if err != nil {
		return err
	}
	for _, start := range p.repairs(ctx, s, drift) {
		if err := Unless(hcloud.ErrorCodeServerNotAttachedToNetwork, p.Act(ctx, start)); err != nil {
			return err
		}
	}
	s.drift = Drift{}
	if len(drift.Labels) > 0 {
		s.Role = role
		s.labels = maps.Clone(s.labels)
		maps.DeleteFunc(s.labels, func(key, _ string) bool { return !strings.HasPrefix(key, ownLabels) })
		s.labels[roleLabel] = string(role)
		err := p.Call(ctx, func() error {
			_, _, err := p.Server.Update(ctx, s.handle(), hcloud.ServerUpdateOpts{Labels: s.labels})
			return err
		})
		if err != nil {
			return err
		}
	}
	p.remember(s)
	return nil
}

type starter = func() (*hcloud.Action, *hcloud.Response, error)

// repairs returns the actions that undo a drift.
func (p *Project) repairs(ctx context.Context, s Server, drift Drift) (actions []starter) {
	if drift.Rescue {
		actions = append(actions, func() (*hcloud.Action, *hcloud.Response, error) { return p.Server.DisableRescue(ctx, s.handle()) })
	}
	if drift.ISO {
		actions = append(actions, func() (*hcloud.Action, *hcloud.Response, error) { return p.Server.DetachISO(ctx, s.handle()) })
	}
	if drift.Protected {
		actions = append(actions, func() (*hcloud.Action, *hcloud.Response, error) {
			return p.Server.ChangeProtection(ctx, s.handle(), hcloud.ServerChangeProtectionOpts{Delete: new(false), Rebuild: new(false)})
		})
	}
	if len(drift.AliasIPs) > 0 {
		actions = append(actions, func() (*hcloud.Action, *hcloud.Response, error) {
			return p.Server.ChangeAliasIPs(ctx, s.handle(), hcloud.ServerChangeAliasIPsOpts{Network: &hcloud.Network{ID: s.Network}})
		})
	}
	for _, id := range drift.Networks {
		actions = append(actions, func() (*hcloud.Action, *hcloud.Response, error) {
			return p.Server.DetachFromNetwork(ctx, s.handle(), hcloud.ServerDetachFromNetworkOpts{Network: &hcloud.Network{ID: id}})
		})
	}
	return actions
}
