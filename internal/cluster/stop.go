package cluster

import "context"

// A Stopper is a [Backend] whose cluster can be turned off, for an apply to start again.
type Stopper interface {
	// Stop ends all that runs, and keeps all that is stored. It tells report of each step, from any goroutine.
	Stop(ctx context.Context, report func(step string)) error
}

// StopFeature is what a [Stopper] offers.
const StopFeature Feature = "stop a cluster"

// Stopping is the operation of [Cluster.Stop].
const Stopping Operation = "stop"

// Stop shuts the cluster down cleanly, and deletes nothing. It can be killed at any moment.
func (c *Cluster) Stop(ctx context.Context) error {
	r, stopper, err := connectAs[Stopper](ctx, c, StopFeature)
	if err != nil {
		return err
	}
	return r.locked(ctx, Stopping, func() error {
		if err := r.backend.CheckClaim(ctx); err != nil {
			return err
		}
		return stopper.Stop(ctx, func(step string) { r.emit(Notice(step)) })
	})
}
