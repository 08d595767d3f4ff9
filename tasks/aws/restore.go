package aws

import (
	"cmp"
	"context"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A restore discards the etcd volumes and their scaling groups, since no machine starts from a snapshot on a volume that has data.
// The lists leave those out, so the plan makes each anew, and the first new volume deletes them all before it is made.

// A Restore is a restore as a plan sees it.
type Restore struct {
	rollout.Restore
	// members have a volume that is discarded, and machines are their instances.
	members, machines []string
	survey            rollout.Survey
}

// BeginRestore puts a restore on record, with the volumes that it discards.
func (c *Client) BeginRestore(ctx context.Context, snapshot string) error {
	volumes, err := c.allVolumes(ctx)
	if err != nil {
		return err
	}
	var ids []string
	for _, volume := range volumes {
		ids = append(ids, string(volume.ID))
	}
	return rollout.BeginRestore(ctx, c.Store, snapshot, ids...)
}

// sortVolumes tells the volumes that stay from those that a restore discards.
func (c *Client) sortVolumes(ctx context.Context) (kept, discarded []volumeObject, _ error) {
	volumes, err := c.allVolumes(ctx)
	if err != nil || c.Destroying || len(volumes) == 0 {
		return volumes, nil, err
	}
	state, err := rollout.ReadControlPlaneState(ctx, c.Store, c.Run.Restore)
	switch {
	case err != nil || state.Restore.Snapshot == "":
		return volumes, nil, err
	case !state.Restore.Begun:
		return nil, volumes, nil
	}
	ids, err := rollout.Discarded(ctx, c.Store)
	for _, volume := range volumes {
		if slices.Contains(ids, string(volume.ID)) {
			discarded = append(discarded, volume)
		} else {
			kept = append(kept, volume)
		}
	}
	// planner's new volumes are blank, so a copy is someone else's, and says nothing of how far the restore has come.
	isCopy := func(volume volumeObject) bool { return volume.Out.source != "" }
	if slices.ContainsFunc(kept, isCopy) {
		err = cmp.Or(err, c.refuseTwinVolumes(volumes))
	}
	if len(kept) > 0 { // A new volume comes after the last delete, so the list lags, and the groups that have these names are new.
		return kept, nil, err
	}
	return nil, discarded, err
}

// discards returns what a restore has still to delete.
func (c *Client) discards(ctx context.Context) ([]volumeObject, []groupObject, error) {
	_, volumes, err := c.sortVolumes(ctx)
	if err != nil || len(volumes) == 0 {
		return nil, nil, err
	}
	groups, err := c.allGroups(ctx)
	return volumes, slices.DeleteFunc(groups, func(group groupObject) bool { return indexOfVolume(volumes, group) < 0 }), err
}

func indexOfVolume(volumes []volumeObject, group groupObject) int {
	return slices.IndexFunc(volumes, func(volume volumeObject) bool { return volume.Name == group.Name })
}

// FindRestore returns the restore that the run is told to make or finds unfinished, or zero.
func FindRestore(ctx context.Context, c *Client) (Restore, error) {
	state, err := rollout.ReadControlPlaneState(ctx, c.Store, c.Run.Restore)
	if err != nil || state.Restore.Snapshot == "" {
		return Restore{}, err
	}
	volumes, groups, err := c.discards(ctx)
	restore := Restore{Restore: state.Restore}
	for _, volume := range volumes {
		restore.members = append(restore.members, volume.Name)
	}
	slices.Sort(restore.members)
	for _, group := range groups {
		restore.machines = append(restore.machines, group.Out.ids()...)
	}
	if len(restore.machines) > 0 {
		restore.survey = c.Survey(ctx)
	}
	return restore, err
}

func (r Restore) verdict() engine.Verdict {
	verdict := engine.Verdict{Notes: []string{rollout.RestoreNote(r.Snapshot, len(r.members) > 0)}}
	if r.Begun || len(r.members) == 0 {
		return verdict
	}
	verdict.Losses = loss.Restore(rollout.SnapshotTime(r.Snapshot), r.machines)
	for _, member := range r.members {
		verdict.Losses = append(verdict.Losses, loss.EtcdVolume(member))
	}
	verdict.Losses = append(verdict.Losses, loss.VolumesOn(r.survey.Survey, r.survey.NodesOf(r.machines))...)
	return verdict
}

// clearIfRestoring has every new volume wait until the old control plane has gone.
func (c *Client) clearIfRestoring(ctx context.Context) error {
	ids, err := rollout.Discarded(ctx, c.Store)
	if err != nil || len(ids) == 0 {
		return err
	}
	return c.Run.InTurn(ctx, c.clearForRestore)
}

// clearForRestore deletes the groups ahead of the volumes, since only its volume says that a group is to go.
func (c *Client) clearForRestore(ctx context.Context) error {
	volumes, groups, err := c.discards(ctx)
	if err != nil {
		return err
	}
	mayAnswer := func(group groupObject) bool {
		return !group.Out.deleting && len(group.Out.instances) > 0
	}
	if !c.CloudOnly && slices.ContainsFunc(groups, mayAnswer) {
		if err := rollout.TakeLastSnapshot(ctx, c.Store, c.Etcd()); err != nil {
			return err
		}
	}
	for _, group := range groups {
		if group.Out.deleting {
			continue
		}
		engine.ReportProgress(ctx, "removing "+group.Name)
		if err := awsapi.UnlessMissing(c.deleteGroup(ctx, group.ID)); err != nil {
			return err
		}
	}
	for _, group := range groups {
		if err := awaitGone(ctx, c, group); err != nil {
			return err
		}
	}
	for _, volume := range volumes {
		if err := volume.Spec.Delete(ctx, c, volume); err != nil {
			return err
		}
	}
	return nil
}
