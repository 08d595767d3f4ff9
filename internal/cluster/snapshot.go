package cluster

import (
	"context"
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

// Snapshots returns the names of those that can be restored, oldest first.
func (c *Cluster) Snapshots(ctx context.Context) ([]string, error) {
	r, owner, err := connectAs[ControlPlaneOwner](ctx, c, ControlPlaneFeature)
	if err != nil {
		return nil, err
	}
	set, err := r.findSnapshots(ctx, owner.Store())
	return set.names(), err
}
