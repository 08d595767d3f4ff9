// Package schedule has the snapshots of etcd that machines take by themselves where they cannot write to the store.
// They stay outside the store until planner needs one.
package schedule

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
)

// A Source is where a provider's machines keep their snapshots.
type Source interface {
	// List returns their names, in any order. With an error, it still returns those that it has found.
	List(ctx context.Context) ([]string, error)
	// Get returns one of the last List, compressed with gzip.
	Get(ctx context.Context, name string) ([]byte, error)
	// Clear deletes those that it can reach.
	Clear(ctx context.Context) error
}

// A cutoff voids the snapshots up to a time. They may need an encryption key that is gone, and a machine that was away may still have them.
type cutoff struct {
	Until time.Time `json:"until"`
}

const cutoffRecord store.Record[cutoff] = "scheduled-snapshots"

// Usable returns those of a source's names that can be restored.
func Usable(ctx context.Context, s *store.Store, names []string) ([]string, error) {
	void, _, err := cutoffRecord.Read(ctx, s)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !rollout.SnapshotTime(name).After(void.Until) }), nil
}

// Void gives up every snapshot that has been begun so far, including those that no listing has shown.
func Void(ctx context.Context, s *store.Store) error {
	return cutoffRecord.Write(ctx, s, cutoff{Until: time.Now().UTC()})
}

// Forget removes this package's record from the store of a cluster that is destroyed.
func Forget(ctx context.Context, s *store.Store) error { return cutoffRecord.Delete(ctx, s) }

// Collect copies some of a source's snapshots to the store, unless they are there already. One that fails does not stop the others.
func Collect(ctx context.Context, from Source, to *store.Store, names ...string) error {
	stored, err := rollout.Snapshots(ctx, to)
	if err != nil {
		return err
	}
	var errs []error
	for _, name := range names {
		if slices.Contains(stored, name) {
			continue
		}
		compressed, err := from.Get(ctx, name)
		if err == nil {
			err = to.Put(ctx, rollout.SnapshotKey(name), compressed)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
