package cluster

import (
	"context"
	"errors"

	"github.com/planner/planner/tasks"
)

// checkPlaceholderStore keeps a run from looking for an example's bucket. It names the other placeholders too.
func (r *run) checkPlaceholderStore() error {
	err := r.Spec.PlaceholderStore()
	if err == nil || r.Store != "" {
		return nil
	}
	return errors.Join(err, r.placeholders())
}

// checkPlaceholders refuses to make a cluster from a spec that still has an example's values, which would fail only once it is built.
// A cluster that has been begun is let through, so that it can be mended.
func (r *run) checkPlaceholders(ctx context.Context) error {
	owner, hasStore := r.backend.(StoreOwner)
	if !hasStore || r.Offline {
		return nil
	}
	found := r.placeholders()
	if found == nil {
		return nil
	}
	record, err := tasks.Recorded(ctx, owner.Store(), r.name())
	if err != nil || record.Provider != "" {
		return err
	}
	return found
}

func (r *run) placeholders() error {
	if r.CloudOnly { // Such a run connects to no machine.
		return r.Spec.PlaceholderARNs()
	}
	return errors.Join(r.Spec.PlaceholderARNs(), r.Spec.PlaceholderRanges())
}
