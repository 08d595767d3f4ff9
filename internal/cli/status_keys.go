package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

type keysetStatus struct {
	Name    string    `json:"name"`
	Stage   pki.Stage `json:"stage"`
	Expires time.Time `json:"expires,omitzero"`
}

// readStore adds the keysets and the last snapshot.
func (s *clusterStatus) readStore(ctx context.Context, keys *store.Store) error {
	keysets, err := pki.Keysets.ReadAll(ctx, keys)
	for _, name := range slices.Sorted(maps.Keys(keysets)) {
		bundle, _ := keysets[name].Bundle() // a plan says what is wrong with one that has none
		s.Keysets = append(s.Keysets, keysetStatus{name, keysets[name].Stage(), pki.Expiry(bundle)})
	}
	snapshots, snapshotsErr := rollout.Snapshots(ctx, keys)
	if len(snapshots) > 0 {
		s.LastSnapshot = rollout.SnapshotTime(snapshots[len(snapshots)-1])
	}
	return cmp.Or(err, snapshotsErr)
}

func expiryOf(role nodeconfig.Role, created time.Time) time.Time {
	if role != nodeconfig.ControlPlane || created.IsZero() {
		return time.Time{}
	}
	return created.Add(rollout.CertificateLife)
}

func day(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.DateOnly)
}
