package schedule_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/node/schedule"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestASealedSnapshotCannotBeReadOrForged(t *testing.T) {
	const name, later = "20260101T000000Z", "20260102T000000Z"
	key, other := schedule.Key("the cluster's"), schedule.Key("a worker's guess")
	sealed, err := key.Seal(name, []byte("a Secret"))
	testrig.Must(t, err)
	testrig.Lacks(t, string(sealed), "a Secret")
	opened, err := key.Open(name, sealed)
	testrig.Must(t, err)
	testrig.Equal(t, "the snapshot", string(opened), "a Secret")

	_, err = key.Open(later, sealed)
	testrig.Fails(t, err, "no control plane made it")
	_, err = other.Open(name, sealed)
	testrig.Fails(t, err, "no control plane made it")
	_, err = key.Open(name, sealed[:5])
	testrig.Fails(t, err, "cut short")
	testrig.Equal(t, "whether another key gives the same file", other.File(name) == key.File(name), false)
	testrig.Equal(t, "the file's snapshot", schedule.NameOf(key.File(name)), name)
	testrig.Equal(t, "the snapshot of a path", schedule.NameOf(name+"./../"+key.File(name)), "")
}

func TestAFolderKeepsTheNewest(t *testing.T) {
	folder := schedule.Folder{FS: afero.NewMemMapFs(), Dir: "/snapshots"}
	var names []string
	for day := range schedule.Kept + 2 {
		names = append(names, fmt.Sprintf("202601%02dT000000Z", day+1))
		testrig.Must(t, folder.Save(names[day]+schedule.PlainSuffix, strings.NewReader("data")))
	}
	listed, err := folder.List(t.Context())
	testrig.Must(t, err)
	testrig.Equal(t, "the snapshots", listed, names[2:])
	entries, err := afero.ReadDir(folder.FS, folder.Dir)
	testrig.Must(t, err)
	testrig.Equal(t, "the files", len(entries), schedule.Kept)
}

func TestVoidSnapshotsAreNotOfferedAndCollectedOnesStay(t *testing.T) {
	ctx := t.Context()
	folder := schedule.Folder{FS: afero.NewMemMapFs(), Dir: "/snapshots"}
	s := store.Open(folder.FS, "/store")
	before, after := rollout.SnapshotName(time.Now().Add(-time.Hour)), rollout.SnapshotName(time.Now().Add(time.Hour))
	testrig.Must(t, folder.Save(before+schedule.PlainSuffix, strings.NewReader("under the old key")))
	testrig.Must(t, s.Put(ctx, rollout.SnapshotKey(before), []byte("under the new key")))

	testrig.Must(t, schedule.Collect(ctx, folder, s, before))
	stored, err := s.Get(ctx, rollout.SnapshotKey(before))
	testrig.Must(t, err)
	testrig.Equal(t, "whether the store's copy is kept", bytes.Contains(stored, []byte("new key")), true)

	testrig.Must(t, schedule.Void(ctx, s))
	usable, err := schedule.Usable(ctx, s, []string{before, after})
	testrig.Must(t, err)
	testrig.Equal(t, "the usable snapshots", usable, []string{after})
}
