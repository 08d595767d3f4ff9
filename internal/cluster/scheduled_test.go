package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/node/schedule"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

// A folderKeeper is a backend whose machines keep their snapshots in a folder.
type folderKeeper struct {
	Backend
	folder schedule.Folder
}

func (k folderKeeper) ScheduledSnapshots() schedule.Source { return k.folder }

func TestARotationLeavesNoSnapshotOutsideTheStore(t *testing.T) {
	ctx := t.Context()
	folder := schedule.Folder{FS: afero.NewMemMapFs(), Dir: "/snapshots"}
	s := store.Open(folder.FS, "/store")
	r := &run{Request: &Request{Spec: &models.Cluster{}}, backend: folderKeeper{folder: folder}}
	take := func(age time.Duration) string {
		name := rollout.SnapshotName(time.Now().Add(-age))
		testrig.Must(t, folder.Save(name+schedule.PlainSuffix, strings.NewReader("data")))
		return name
	}
	reached := take(7 * time.Hour)

	testrig.Must(t, r.collectScheduled(ctx, s))
	left, err := folder.List(ctx)
	testrig.Must(t, err)
	testrig.Equal(t, "the snapshots outside the store", left, nil)

	take(time.Hour) // A machine that was away comes back with this one.
	later := take(-time.Hour)
	set, err := r.findSnapshots(ctx, s)
	testrig.Must(t, err)
	testrig.Equal(t, "the store's snapshots", set.stored, []string{reached})
	testrig.Equal(t, "the snapshots on offer", set.names(), []string{reached, later})
}
