package rollout

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/planner/planner/engine"
)

const (
	// turnLimit is how long a control plane keeps the turn while it waits for etcd.
	turnLimit = time.Minute
	// turnPause is long enough for another group to take the turn.
	turnPause = 6 * time.Second
)

// A Run is what the groups of one apply share.
type Run struct {
	RunOptions
	// replacing limits how many groups replace machines at once, since a workload may span several.
	replacing turns
	// draining lets one of those drain at a time.
	draining    turns
	hasSnapshot atomic.Bool
}

func (run *Run) takeTurn(ctx context.Context, maxGroups int) error {
	return run.replacing.take(ctx, "another group's rollout", maxGroups)
}

func (run *Run) endTurn() { run.replacing.end() }

// InTurn runs f while no other group replaces machines.
func (run *Run) InTurn(ctx context.Context, f func(context.Context) error) error {
	return run.InSharedTurn(ctx, 1, f)
}

// InSharedTurn runs f as one of at most maxGroups groups of workers that replace machines.
func (run *Run) InSharedTurn(ctx context.Context, maxGroups int, f func(context.Context) error) error {
	if err := run.takeTurn(ctx, maxGroups); err != nil {
		return err
	}
	defer run.endTurn()
	return f(ctx)
}

// WithoutMember runs f in its turn, once etcd can do without a member and has a snapshot.
func (run *Run) WithoutMember(ctx context.Context, etcd Etcd, member string, f func() error) error {
	if err := run.takeTurnWithout(ctx, etcd, member); err != nil {
		return err
	}
	defer run.endTurn()
	if err := run.snapshot(ctx, etcd); err != nil {
		return err
	}
	return f()
}

// takeTurnWithout gives the turn up now and then while it waits for etcd, since the member that it waits for may need it.
func (run *Run) takeTurnWithout(ctx context.Context, etcd Etcd, member string) error {
	var waited time.Duration
	for {
		if err := run.takeTurn(ctx, 1); err != nil {
			return err
		}
		began := time.Now()
		err := awaitEtcdWithout(ctx, etcd, member, turnLimit)
		if err == nil {
			return nil
		}
		run.endTurn()
		took := time.Since(began)
		waited += took
		if took < turnLimit || waited > bootLimit { // A wait that ends early has met a permanent error.
			return err
		}
		time.Sleep(turnPause)
		waited += turnPause
	}
}

// snapshot saves etcd's data once in a run, before the first control plane goes.
func (run *Run) snapshot(ctx context.Context, etcd Etcd) error {
	if run.hasSnapshot.Load() {
		return nil
	}
	return engine.Wait(ctx, "a snapshot of etcd", bootLimit, func(ctx context.Context) error {
		name, err := etcd.Snapshot(ctx)
		if err != nil {
			return err
		}
		run.hasSnapshot.Store(true)
		engine.ReportProgress(ctx, "saved the snapshot "+name)
		return nil
	})
}
