package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/store"
)

// A Restore takes a cluster back to a snapshot. It is zero if there is none to make.
type Restore struct {
	Snapshot string
	// Begun says that it is on record. Its losses then have consent, and any apply finishes it.
	Begun bool
}

// ControlPlaneState is how far a cluster's control plane has come.
type ControlPlaneState struct {
	// Serving says that it has been initialised, and is not to be restored.
	Serving bool
	Restore Restore
}

// ReadControlPlaneState reads it from the store. requested is the snapshot that this run is told to restore, if any.
func ReadControlPlaneState(ctx context.Context, s *store.Store, requested string) (ControlPlaneState, error) {
	record, _, err := initialisationRecord.Read(ctx, s)
	switch {
	case err != nil:
		return ControlPlaneState{}, err
	case requested != "" && requested != record.Restore:
		return ControlPlaneState{Restore: Restore{Snapshot: requested}}, nil
	}
	return ControlPlaneState{Serving: record.serving(), Restore: Restore{Snapshot: record.Restore, Begun: record.Restore != ""}}, nil
}

// ErrNothingToRestore marks a cluster that has never had any data.
var ErrNothingToRestore = errors.New("the cluster has never been initialised, so there is nothing to restore")

// BeginRestore has the next apply delete the present control planes, and start a new one from a snapshot.
// volumes are the disks that have etcd's present data, where those outlive their machines.
func BeginRestore(ctx context.Context, s *store.Store, snapshot string, volumes ...string) error {
	record, _, err := initialisationRecord.Read(ctx, s)
	switch {
	case err != nil:
		return err
	case !record.Done:
		return ErrNothingToRestore
	case record.Restore == snapshot:
		return nil
	}
	return initialisationRecord.Write(ctx, s, initialisation{Done: true, Restore: snapshot, Discard: volumes})
}

// Discarded returns the volumes that the restore on record was given.
func Discarded(ctx context.Context, s *store.Store) ([]string, error) {
	record, _, err := initialisationRecord.Read(ctx, s)
	if record.Restore == "" {
		return nil, err
	}
	return record.Discard, err
}

// RestoreNote says how a restore goes, given whether any of the old control plane is left.
func RestoreNote(snapshot string, anyLeft bool) string {
	note := "starts a new control plane from the snapshot " + snapshot
	if anyLeft {
		return "takes a last snapshot if etcd answers, deletes the present control plane, and " + note
	}
	return note
}

// TakeLastSnapshot lets a restore be undone. An etcd that does not answer is what most restores are for, so that is no error.
func TakeLastSnapshot(ctx context.Context, s *store.Store, etcd Etcd) error {
	record, _, err := initialisationRecord.Read(ctx, s)
	if err != nil {
		return err
	}
	engine.ReportProgress(ctx, "asking etcd for a last snapshot")
	if _, err := etcd.Unhealthy(ctx); err != nil {
		engine.ReportProgress(ctx, "there is no last snapshot, since etcd does not answer")
		return ctx.Err()
	}
	if err := makeRoomBeside(ctx, s, record.Restore); err != nil {
		return err
	}
	name, err := etcd.Snapshot(ctx)
	if err != nil {
		const remedy = "apply again, or power the control planes off to go on without one"
		return fmt.Errorf("etcd answers, but gave no last snapshot: %w; %s", err, remedy)
	}
	engine.ReportProgress(ctx, "saved the snapshot "+name)
	return nil
}

// makeRoomBeside drops the oldest other snapshots, so that saving one more does not drop the one that is being restored.
func makeRoomBeside(ctx context.Context, s *store.Store, needed string) error {
	names, err := Snapshots(ctx, s)
	if err != nil {
		return err
	}
	excess := max(0, len(names)+1-snapshotsKept)
	if !slices.Contains(names[:excess], needed) {
		return nil
	}
	others := slices.DeleteFunc(names, func(name string) bool { return name == needed })
	for _, name := range others[:excess] {
		if err := s.Delete(ctx, SnapshotKey(name)); err != nil {
			return err
		}
	}
	return nil
}

// clearForRestore deletes the control planes that may have the old cluster's data.
// One that is booting has none, and the one with the claim has the snapshot's.
func (r *Rollout) clearForRestore(ctx context.Context) error {
	record, _, err := initialisationRecord.Read(ctx, r.Store)
	if err != nil || record.Restore == "" || !r.isControlPlane() {
		return err
	}
	machines, err := r.Fleet.List(ctx)
	if err != nil {
		return err
	}
	machines = slices.DeleteFunc(machines, func(m Machine) bool { return m.Instance == record.Instance || m.Phase == Booting })
	if slices.ContainsFunc(machines, func(m Machine) bool { return m.Phase.Member() && m.Running }) {
		if err := TakeLastSnapshot(ctx, r.Store, r.ControlPlane); err != nil {
			return err
		}
	}
	for _, m := range machines {
		if err := r.remove(ctx, m, false); err != nil {
			return err
		}
	}
	return nil
}
