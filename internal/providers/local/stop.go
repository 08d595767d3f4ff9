package local

import (
	"context"
	"slices"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/providers/local/machines"
)

var _ cluster.Stopper = (*backend)(nil)

func (b *backend) Stop(ctx context.Context, report func(step string)) error {
	return b.access.Shutdown(ctx, report)
}

// askServer leaves the port of a stopped balancer alone, since something else may have it by now.
func (b *backend) askServer(ctx context.Context, all []machines.Machine) (cluster.Status, map[string]kubeapi.Node, error) {
	config, err := b.access.Config(ctx)
	if err != nil {
		return cluster.Status{}, nil, err
	}
	_, _, running, err := b.access.Host.Balancer(ctx)
	if err != nil {
		return cluster.Status{}, nil, err
	}
	if running {
		status, nodes := cluster.AskServer(ctx, config)
		return status, nodes, nil
	}
	stopped := !slices.ContainsFunc(all, func(m machines.Machine) bool { return m.Running || m.Stopping })
	return cluster.Status{Server: config.Host, ServerError: "its load balancer is stopped", Stopped: stopped}, nil, nil
}

func stateOf(m machines.Machine) string {
	if m.Stopping {
		return "stopping"
	}
	return cluster.MachineState(m.Phase, m.Running)
}
