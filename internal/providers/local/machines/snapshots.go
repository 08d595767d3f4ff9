package machines

import (
	"context"
	"slices"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/schedule"
)

// Snapshots returns the folder of this host that every control plane has mounted for its scheduled snapshots.
func (h *Host) Snapshots() schedule.Folder {
	return schedule.Folder{FS: h.fs, Dir: h.path("snapshots")}
}

// snapshotsOf returns the folder that a machine gets, or "". A worker gets none, since a snapshot holds every Secret.
func (h *Host) snapshotsOf(m Machine) string {
	if m.Role != nodeconfig.ControlPlane {
		return ""
	}
	return h.Snapshots().Dir
}

// DestroySnapshots removes the scheduled snapshots of a cluster that is being destroyed, once its last control plane has gone.
func (h *Host) DestroySnapshots(ctx context.Context) error {
	left, err := h.Machines(ctx)
	if err != nil || slices.ContainsFunc(left, func(m Machine) bool { return m.Role == nodeconfig.ControlPlane }) {
		return err
	}
	return h.fs.RemoveAll(h.Snapshots().Dir)
}
