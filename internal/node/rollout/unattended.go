package rollout

import (
	"context"
	"errors"
	"fmt"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/store"
)

// InitialisationKey is the one key of the store, beside the snapshots, that control planes write.
const InitialisationKey = string(initialisationRecord) + ".json"

// A Candidate is a control plane that starts while planner may not be running.
type Candidate struct {
	Store             *store.Store
	Machine, Instance string
	// IsGone reports whether the provider confirms that an instance will never run again.
	IsGone func(ctx context.Context, instance string) (bool, error)
}

// Founder returns the instance that the cluster's data began with, or "" while it has none. snapshot is what the next one must start from.
func Founder(ctx context.Context, s *store.Store) (instance, snapshot string, _ error) {
	record, _, err := initialisationRecord.Read(ctx, s)
	if !record.serving() {
		return "", record.Restore, err
	}
	return record.Instance, "", err
}

var errClaimed = errors.New("it has the claim already")

// Claim reserves the cluster's one initialisation, by a conditional write. The error is Transient while another has it.
func (c Candidate) Claim(ctx context.Context) error {
	err := initialisationRecord.Swap(ctx, c.Store, func(record initialisation) (initialisation, error) {
		switch {
		case record.serving():
			return record, lease.ErrConflict
		case record.Instance == c.Instance:
			return record, errClaimed
		case record.Instance != "":
			if gone, err := c.IsGone(ctx, record.Instance); !gone {
				busy := fmt.Errorf("%s (%s) is initialising the cluster", record.Machine, record.Instance)
				return record, errors.Join(err, engine.Transient(busy))
			}
		}
		record.Machine, record.Instance = c.Machine, c.Instance
		return record, nil
	})
	if errors.Is(err, errClaimed) {
		return nil
	}
	if errors.Is(err, lease.ErrConflict) {
		return engine.Transient(err)
	}
	return err
}

// Finish records that the cluster is initialised, if the claim is still this candidate's.
func (c Candidate) Finish(ctx context.Context) error {
	return initialisationRecord.Swap(ctx, c.Store, func(record initialisation) (initialisation, error) {
		if record.Instance != c.Instance {
			return record, fmt.Errorf("the claim on the cluster's initialisation has passed to %q", record.Instance)
		}
		record.Done, record.Restore, record.Discard = true, "", nil
		return record, nil
	})
}
