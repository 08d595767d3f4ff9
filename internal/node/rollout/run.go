package rollout

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/planner/planner/engine"
)

// A Run is what the groups of one apply share.
type Run struct {
	RunOptions
	// turn lets one group at a time replace machines, since a workload may span several.
	turn        sync.Mutex
	hasSnapshot atomic.Bool
}

func (run *Run) takeTurn(ctx context.Context) error {
	return engine.Wait(ctx, "another group's rollout", 7*24*time.Hour, func(context.Context) error {
		if !run.turn.TryLock() {
			return engine.Transient(errors.New("it is still going"))
		}
		return nil
	})
}

// InTurn runs f while no group replaces machines.
func (run *Run) InTurn(ctx context.Context, f func(context.Context) error) error {
	if err := run.takeTurn(ctx); err != nil {
		return err
	}
	defer run.turn.Unlock()
	return f(ctx)
}

// snapshot is taken once, ahead of the first control plane's going.
func (run *Run) snapshot(ctx context.Context, etcd Etcd) error {
	if run.hasSnapshot.Load() {
		return nil
	}
	return engine.Wait(ctx, "a snapshot of etcd", bootLimit, func(ctx context.Context) error {
		name, err := etcd.Snapshot(ctx)
		if run.hasSnapshot.Store(err == nil); err == nil {
			engine.ReportProgress(ctx, "saved the snapshot "+name)
		}
		return err
	})
}
