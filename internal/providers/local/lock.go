package local

import (
	"context"
	"errors"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/store"
)

// locks are the store's and the host's. The second keeps out a run that has another store.
type locks struct {
	host *machines.Host
	held []store.Lock
}

func (b *backend) Lease() (lease.Medium, error) { return b.access.Store.Lease(), nil }

func (b *backend) Lock(ctx context.Context, operation cluster.Operation) (store.Lock, error) {
	if err := machines.CheckPrivileges(); err != nil {
		return nil, err
	}
	stores, err := b.storesToLock(ctx)
	if err != nil {
		return nil, err
	}
	taken := locks{host: b.access.Host}
	for _, s := range stores {
		held, err := s.Lock(ctx, string(operation), b.request.WaitingForLock)
		if err != nil {
			return nil, errors.Join(err, taken.Release(ctx))
		}
		taken.held = append(taken.held, held)
	}
	return taken, nil
}

// storesToLock checks them first, since taking a lock tidies its folder. It also gives up a store that is lost.
func (b *backend) storesToLock(ctx context.Context) ([]*store.Store, error) {
	if !b.request.LostStore {
		return []*store.Store{b.access.Store, b.access.Host.Records}, b.CheckClaim(ctx)
	}
	if err := b.access.CheckStoreIsLost(ctx, b.request.Environment); err != nil {
		return nil, err
	}
	b.access.Store = nil
	return []*store.Store{b.access.Host.Records}, nil
}

func (l locks) Held() (err error) {
	for _, lock := range l.held {
		err = errors.Join(err, lock.Held())
	}
	return err
}

func (l locks) Release(ctx context.Context) (err error) {
	for _, lock := range l.held {
		err = errors.Join(err, lock.Release(ctx))
	}
	if len(l.held) > 0 {
		l.host.Tidy()
	}
	return err
}
