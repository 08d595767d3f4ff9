package aws

import (
	"context"
	"strings"
	"time"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	awstasks "github.com/planner/planner/tasks/aws"
)

// joinTime is as long as a machine takes from its launch to its Node.
const joinTime = 10 * time.Minute

func (b *backend) PrepareRestore(ctx context.Context, snapshot string) (begin func(context.Context) error, _ error) {
	young, err := b.workersSince(ctx, rollout.SnapshotTime(snapshot))
	if err != nil {
		return nil, err
	}
	if len(young) > 0 {
		const warning = "the restore marks these workers for replacement, since the snapshot may not know them: "
		b.Request.Warn(warning + strings.Join(young, ", "))
	}
	b.Client.Run.Restore = snapshot
	return func(ctx context.Context) error {
		// The marks come first, since the apply that finishes a restore after a kill would not make them.
		if err := b.Client.MarkForReplacement(ctx, young); err != nil {
			return err
		}
		return b.Client.BeginRestore(ctx, snapshot)
	}, nil
}

func (b *backend) EndRestore() { b.Client.Run.Restore = "" }

// workersSince returns those that a snapshot may not know. A kubelet registers only as it starts, and planner cannot restart one on EC2.
func (b *backend) workersSince(ctx context.Context, taken time.Time) ([]string, error) {
	groups, err := awstasks.ScalingGroups(ctx, b.Client)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, group := range groups {
		for _, machine := range group.Out.Machines() {
			if group.Spec.Role == nodeconfig.Worker && machine.Created.After(taken.Add(-joinTime)) {
				ids = append(ids, machine.Name)
			}
		}
	}
	return ids, nil
}
