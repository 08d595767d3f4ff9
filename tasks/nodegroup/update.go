package nodegroup

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// Update brings a group to what is wanted, and returns it as it is then listed. For a new group, current has only a name.
func (l Lifecycle[K, R, M]) Update(
	ctx context.Context, current engine.Object[K, Status[R, M]], wanted Wanted[R],
) (engine.Object[K, Status[R, M]], error) {
	name := current.Name
	had, err := l.recordToUpdate(ctx, name)
	if err != nil {
		return current, err
	}
	count := wanted.Record.Common().Count
	progress := had.Progress.Begin(had.LabelsAndTaints, current.Out.machines, wanted.Replace)
	wanted.Record = wanted.Record.With(count, progress)
	if err := l.converge(ctx, name, wanted, current.Out.survey); err != nil {
		return current, err
	}
	if err := l.Provider.WriteRecord(ctx, name, wanted.Record.With(count, progress.Finish(count))); err != nil {
		return current, err
	}
	groups, err := l.byName(ctx)
	return groups[name], err
}

// Begin boots the workers of a new cluster while its control plane does. Any other group waits for its turn.
func (l Lifecycle[K, R, M]) Begin(ctx context.Context, name string, wanted Wanted[R]) error {
	common := wanted.Record.Common()
	initialised, err := rollout.Initialised(ctx, l.Store)
	if err != nil || initialised || common.Role != nodeconfig.Worker {
		return err
	}
	progress := rollout.Progress{}.Begin(kubeapi.LabelsAndTaints{}, nil, nil)
	wanted.Record = wanted.Record.With(common.Count, progress)
	r, err := l.newRollout(ctx, name, wanted)
	if err != nil {
		return err
	}
	if err := l.Provider.WriteRecord(ctx, name, wanted.Record); err != nil {
		return err
	}
	return r.BootAhead(ctx)
}

// recordToUpdate reads the record afresh, since a retry finds the listed one stale.
// If a destroy was cut short in this group, it finishes that, and the group starts from nothing.
func (l Lifecycle[K, R, M]) recordToUpdate(ctx context.Context, name string) (Common, error) {
	record, _, err := l.Table.Row(name).Read(ctx, l.Records)
	if err != nil {
		return Common{}, err
	}
	if record.Common().Progress.Destroying {
		return Common{}, l.destroy(ctx, name, record)
	}
	return record.Common(), nil
}

// converge records what is wanted, and then runs the rollout.
func (l Lifecycle[K, R, M]) converge(ctx context.Context, name string, wanted Wanted[R], survey rollout.Survey) error {
	r, err := l.newRollout(ctx, name, wanted)
	if err != nil {
		return err
	}
	r.Survey = survey
	if err := l.Provider.WriteRecord(ctx, name, wanted.Record); err != nil {
		return err
	}
	sharer, hasPeers := r.Fleet.(PeerSharer)
	if !hasPeers {
		return r.Converge(ctx)
	}
	// Every node hears of a new machine before it joins, and of an old one's going only when it has gone.
	_ = sharer.SharePeers(ctx, false) // A node that does not answer may be the one to go.
	if err := r.Converge(ctx); err != nil {
		return err
	}
	return sharer.SharePeers(ctx, true)
}

// Ready waits for the API server if the group is the control plane, and otherwise for the group's Nodes.
func (l Lifecycle[K, R, M]) Ready(ctx context.Context, current engine.Object[K, Status[R, M]], wanted Wanted[R]) error {
	wanted.Record = current.Out.record
	r, err := l.newRollout(ctx, current.Name, wanted)
	if err != nil {
		return err
	}
	return r.AwaitReady(ctx)
}

func (l Lifecycle[K, R, M]) newRollout(ctx context.Context, name string, wanted Wanted[R]) (*rollout.Rollout, error) {
	api, err := l.Cluster.API(ctx)
	if err != nil {
		return nil, err
	}
	common := wanted.Record.Common()
	return &rollout.Rollout{
		Group:           l.Provider.Prefix(name),
		Role:            common.Role,
		Count:           common.Count,
		Fingerprint:     common.Fingerprint,
		Config:          []byte(wanted.Config.Get()),
		LabelsAndTaints: common.LabelsAndTaints,
		Earlier:         common.Progress.Earlier,
		Reached:         common.Progress.Reached,
		GroupSettings:   wanted.Settings,
		Fleet:           l.Provider.Fleet(name, wanted.Record),
		API:             narrowedAPI{API: api, narrow: l.withoutShared},
		ControlPlane:    l.Cluster.ControlPlane(),
		Store:           l.Store,
		Run:             l.Run,
	}, nil
}
