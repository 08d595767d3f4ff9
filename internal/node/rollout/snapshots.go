package rollout

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/planner/planner/internal/state/store"
)

const (
	snapshotSuffix   = ".db.gz"
	snapshotTime     = "20060102T150405Z"
	snapshotInterval = 6 * time.Hour
	// snapshotsKept is how many of the newest snapshots stay in the store.
	snapshotsKept = 20
)

// SnapshotKey returns where a snapshot is in the store. It is compressed with gzip.
func SnapshotKey(name string) string { return path.Join(store.SnapshotFolder, name+snapshotSuffix) }

// SnapshotTime returns when a snapshot was taken.
func SnapshotTime(name string) time.Time {
	taken, _ := time.Parse(snapshotTime, name) // It is zero for a file that someone else has put there.
	return taken
}

// Snapshots returns the names of the store's snapshots, oldest first.
func Snapshots(ctx context.Context, s *store.Store) (names []string, _ error) {
	keys, err := s.List(ctx, store.SnapshotFolder)
	for _, key := range keys {
		if name, isSnapshot := strings.CutSuffix(key, snapshotSuffix); isSnapshot && !SnapshotTime(name).IsZero() {
			names = append(names, name)
		}
	}
	return names, err
}

// SnapshotIsDue reports whether the newest snapshot is older than the schedule allows.
func SnapshotIsDue(ctx context.Context, s *store.Store) (bool, error) {
	names, err := Snapshots(ctx, s)
	return IsDueAfter(names), err
}

// IsDueAfter is SnapshotIsDue for some names, oldest first.
func IsDueAfter(names []string) bool {
	return len(names) == 0 || time.Since(SnapshotTime(names[len(names)-1])) > snapshotInterval
}

// SnapshotName returns the name of a snapshot that is taken at a time.
func SnapshotName(taken time.Time) string { return taken.UTC().Format(snapshotTime) }

// SaveSnapshot stores a snapshot, and then drops the oldest ones.
func SaveSnapshot(ctx context.Context, s *store.Store, compressed []byte) (name string, _ error) {
	name = SnapshotName(time.Now())
	if err := s.Put(ctx, SnapshotKey(name), compressed); err != nil {
		return "", err
	}
	return name, DropSnapshots(ctx, s, snapshotsKept)
}

// DropSnapshots deletes every snapshot except the newest few.
func DropSnapshots(ctx context.Context, s *store.Store, kept int) error {
	names, err := Snapshots(ctx, s)
	for _, name := range names[:max(0, len(names)-kept)] {
		err = errors.Join(err, s.Delete(ctx, SnapshotKey(name)))
	}
	return err
}
