package cluster

import (
	"context"

	"github.com/planner/planner/internal/node/rollout"
)

// Snapshot saves etcd's data to the store, and returns the snapshot's name.
func (c *Cluster) Snapshot(ctx context.Context) (name string, _ error) {
	r, owner, err := connectAs[ControlPlaneOwner](ctx, c, ControlPlaneFeature)
	if err != nil {
		return "", err
	}
	err = r.locked(ctx, Snapshotting, func() error {
		plane, err := owner.ControlPlane(ctx)
		if err != nil {
			return err
		}
		name, err = plane.Etcd.Snapshot(ctx)
		return err
	})
	return name, err
}

// Snapshots returns the names of those that the store has, oldest first.
func (c *Cluster) Snapshots(ctx context.Context) ([]string, error) {
	owner, err := Connect[ControlPlaneOwner](ctx, c, ControlPlaneFeature)
	if err != nil {
		return nil, err
	}
	return rollout.Snapshots(ctx, owner.Store())
}
