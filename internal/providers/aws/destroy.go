package aws

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/models"
	awstasks "github.com/planner/planner/tasks/aws"
)

// Destruction returns how to destroy the cluster. empty makes the provider's model in which nothing is wanted.
func (a *Account) Destruction(
	ctx context.Context, empty func(*models.Cluster, *awstasks.Client) models.Model,
) (destruction cluster.Destruction, err error) {
	a.Client.Destroying = true
	destruction = cluster.Destruction{Graph: empty(a.Request.Spec, a.Client).Graph, Finish: a.Client.ReleaseClaim}
	if !a.Request.LostStore {
		if err := a.Client.AwaitIntents(ctx); err != nil {
			return destruction, err
		}
	}
	if !a.Request.DeleteVolumes {
		if destruction.Leftovers, err = a.describeDataVolumes(ctx); err != nil {
			return destruction, err
		}
	}
	snapshots, err := a.describeSnapshots(ctx)
	destruction.Leftovers = append(destruction.Leftovers, snapshots...)
	return destruction, err
}

func (a *Account) describeSnapshots(ctx context.Context) ([]string, error) {
	snapshots, err := a.Client.DataSnapshots(ctx)
	var lines []string
	for _, snapshot := range snapshots {
		const line = "the snapshot %s (%d GiB, of %s); `aws ec2 delete-snapshot --snapshot-id %[1]s` deletes it"
		lines = append(lines, fmt.Sprintf(line, *snapshot.SnapshotId, awsapi.OrZero(snapshot.VolumeSize), awsapi.OrZero(snapshot.VolumeId)))
	}
	slices.Sort(lines)
	return lines, err
}

func (a *Account) describeDataVolumes(ctx context.Context) ([]string, error) {
	volumes, err := a.Client.DataVolumes(ctx)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, volume := range volumes {
		tags := awsapi.EC2Tags(volume.Tags)
		claim := path.Join(tags["kubernetes.io/created-for/pvc/namespace"], tags["kubernetes.io/created-for/pvc/name"])
		owner := cmp.Or(claim, tags[awsapi.GroupTag], "the cluster")
		const line = "the volume %s (%d GiB, of %s); --delete-volumes deletes it"
		lines = append(lines, fmt.Sprintf(line, *volume.VolumeId, *volume.Size, owner))
	}
	slices.Sort(lines)
	return lines, nil
}
