package nodegroup

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// Delete removes a group's machines, and then its record. It drains them first, unless the whole cluster is going.
func (l Lifecycle[K, R, M]) Delete(ctx context.Context, current engine.Object[K, Status[R, M]]) error {
	if err := l.empty(ctx, current.Name, current.Out); err != nil {
		return err
	}
	if l.Records == nil {
		return nil
	}
	return l.Table.Row(current.Name).Delete(ctx, l.Records)
}

func (l Lifecycle[K, R, M]) empty(ctx context.Context, name string, status Status[R, M]) error {
	if l.Destroying {
		return l.destroy(ctx, name, status.record)
	}
	common := status.record.Common()
	common.Progress.Unfinished = true
	wanted := Wanted[R]{Record: status.record.With(0, common.Progress)}
	wanted.Settings.DrainLimit = common.DrainTimeout.Limit()
	return l.converge(ctx, name, wanted, status.survey)
}

// destroy deletes a group's machines without draining them. A control plane's record says so first,
// so that a later apply does not take what is left for a cluster that has lost its quorum.
func (l Lifecycle[K, R, M]) destroy(ctx context.Context, name string, record R) error {
	common := record.Common()
	isControlPlane := common.Role == nodeconfig.ControlPlane
	if isControlPlane && l.Records != nil {
		common.Progress.Destroying = true
		if err := l.Provider.WriteRecord(ctx, name, record.With(common.Count, common.Progress)); err != nil {
			return err
		}
	}
	machines, err := l.Provider.Machines(ctx)
	if err != nil {
		return err
	}
	if err := l.Provider.Destroy(ctx, machines[name]); err != nil {
		return err
	}
	if isControlPlane && l.Store != nil {
		return rollout.ForgetInitialisation(ctx, l.Store)
	}
	return nil
}
