package rollout

import (
	"context"
	"slices"

	"github.com/planner/planner/internal/store"
)

// initialisation goes from absent, to claimed by one machine, to done. Nothing joins before it is done.
type initialisation struct {
	Machine  string `json:"machine"`
	Instance string `json:"instance"`
	Done     bool   `json:"done"`
}

const initialisationRecord store.Record[initialisation] = "initialisation"

// Initialised reports whether the cluster has been initialised, which happens once in its life.
func Initialised(ctx context.Context, s *store.Store) (bool, error) {
	record, _, err := initialisationRecord.Read(ctx, s)
	return record.Done, err
}

// ForgetInitialisation is for a cluster whose control planes have been destroyed.
func ForgetInitialisation(ctx context.Context, s *store.Store) error {
	return initialisationRecord.Delete(ctx, s)
}

// Settle corrects the phase of a machine that initialised the cluster just as planner died. It holds the cluster's data.
func Settle(ctx context.Context, s *store.Store, machines []Machine) error {
	record, _, err := initialisationRecord.Read(ctx, s)
	i := slices.IndexFunc(machines, func(m Machine) bool { return m.Instance == record.Instance && m.Phase == Booting })
	if record.Done && i >= 0 {
		machines[i].Phase = Joined
	}
	return err
}
