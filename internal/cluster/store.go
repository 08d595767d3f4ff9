package cluster

import (
	"context"
	"errors"

	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/store"
)

// A StoreCopy is what CopyStore has made.
type StoreCopy struct {
	// Place is where the copy is, and Files how many it has.
	Place string
	Files int
}

// CopyStore copies the cluster's store under another location, which is a folder or an s3:// URL.
func (c *Cluster) CopyStore(ctx context.Context, location string) (copied StoreCopy, err error) {
	r, owner, err := connectAs[StoreOwner](ctx, c, StoreFeature)
	if err != nil {
		return copied, err
	}
	source := owner.Store()
	target, err := r.StoreAt(location)
	if err != nil {
		return copied, err
	}
	if checker, ok := owner.(StoreChecker); ok {
		if err := checker.CheckStore(target); err != nil {
			return copied, err
		}
	}
	// This comes before the locks, since taking one tidies its folder.
	if err := source.CheckCopy(ctx, target); err != nil {
		return copied, err
	}
	for _, s := range []*store.Store{source, target} {
		held, lockErr := s.Lock(ctx, "store copy", r.WaitingForLock)
		if lockErr != nil {
			return copied, lockErr
		}
		defer func() { err = errors.Join(err, held.Release(context.WithoutCancel(ctx))) }()
	}
	copied.Place = target.String()
	copied.Files, err = source.CopyTo(ctx, target)
	return copied, err
}

// Unlock frees the lock of a run that has died, once confirm has agreed. It returns the holder, or "" if there was none.
func (c *Cluster) Unlock(ctx context.Context, confirm func(holder string) error) (holder string, _ error) {
	r := c.newRun()
	if err := r.connect(ctx); err != nil {
		return "", err
	}
	medium, err := r.backend.Lease()
	if err != nil {
		return "", err
	}
	if medium == nil {
		return "", errors.New("a folder's lock is freed the moment that its holder ends; " +
			"if a run is refused, end the process that it names")
	}
	entry, err := medium.Read(ctx)
	if err != nil || entry.Holder == "" {
		return "", err
	}
	if err := confirm(entry.Holder); err != nil {
		return "", err
	}
	return entry.Holder, lease.Break(ctx, medium, entry.Holder)
}
