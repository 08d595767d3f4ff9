package rollout

import (
	"context"
	"errors"
	"slices"

	"github.com/planner/planner/internal/state/store"
)

// initialisation goes from absent, to claimed by one machine, to done. Nothing joins before it is done.
type initialisation struct {
	Machine  string `json:"machine"`
	Instance string `json:"instance"`
	Done     bool   `json:"done"`
	// Restore names the snapshot that the next control plane starts from. Until one has, Machine is as for a claim.
	Restore string `json:"restore,omitempty"`
	// Discard are the volumes that have the data from before the restore, and that go first.
	Discard []string `json:"discard,omitempty"`
}

const initialisationRecord store.Record[initialisation] = "initialisation"

// ErrNoInitialisation marks a store that has lost the record, which is written before any machine joins.
var ErrNoInitialisation = errors.New("the cluster has nodes, but its store lacks " + InitialisationKey + "; restore that from a backup")

// Initialised reports whether the cluster has been initialised, which happens once in its life.
func Initialised(ctx context.Context, s *store.Store) (bool, error) {
	record, _, err := initialisationRecord.Read(ctx, s)
	return record.Done, err
}

func (i initialisation) serving() bool { return i.Done && i.Restore == "" }

// Serving reports whether the cluster has been initialised, and is not waiting to be restored.
func Serving(ctx context.Context, s *store.Store) (bool, error) {
	record, _, err := initialisationRecord.Read(ctx, s)
	return record.serving(), err
}

// ForgetInitialisation deletes the record, for a cluster whose control planes have been destroyed.
func ForgetInitialisation(ctx context.Context, s *store.Store) error {
	return initialisationRecord.Delete(ctx, s)
}

// Settle corrects the phase of a machine that initialised the cluster just as planner died. It holds the cluster's data.
func Settle(ctx context.Context, s *store.Store, machines []Machine) error {
	record, _, err := initialisationRecord.Read(ctx, s)
	i := slices.IndexFunc(machines, func(m Machine) bool { return m.Instance == record.Instance && m.Phase == Joining })
	if record.serving() && i >= 0 {
		machines[i].Phase = Joined
	}
	return err
}
