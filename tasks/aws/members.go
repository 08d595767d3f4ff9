package aws

import (
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A cluster's members are its machines and their volumes. Its groups and controllers make them, so no task owns one.

// membersFilter matches the cluster's members. On EKS, a user's launch template and the EBS add-on give only Kubernetes's tag.
func (c *Client) membersFilter() types.Filter {
	if c.OnEKS() {
		return awsapi.Filter("tag:"+c.KubernetesTag(), "owned")
	}
	return c.ownedFilter()
}

// Machines returns the cluster's instances that have not been terminated.
func (c *Client) Machines(ctx context.Context) ([]types.Instance, error) {
	return awsapi.InstancesWith(ctx, c.Config, c.membersFilter())
}

func (c *Client) karpenterInstances(ctx context.Context) ([]types.Instance, error) {
	return awsapi.Instances(ctx, c.Config, c.Cluster, awsapi.Filter("tag-key", awsapi.NodePoolTag))
}

// DataSnapshots returns the snapshots that have the cluster's tag, such as the EBS driver's. planner never deletes one.
func (c *Client) DataSnapshots(ctx context.Context) ([]types.Snapshot, error) {
	in := &ec2.DescribeSnapshotsInput{OwnerIds: []string{c.Account}, Filters: []types.Filter{c.membersFilter()}}
	return awsapi.Pages(ctx, c.ec2().DescribeSnapshots, in, &in.NextToken,
		func(page *ec2.DescribeSnapshotsOutput) ([]types.Snapshot, *string) {
			return page.Snapshots, page.NextToken
		})
}

// DataVolumes returns the volumes that outlive the cluster unless they are deleted: its PersistentVolumes, and those that groups keep.
func (c *Client) DataVolumes(ctx context.Context) ([]types.Volume, error) {
	volumes, err := awsapi.VolumesWith(ctx, c.Config, c.membersFilter())
	goesWithMachine := func(a types.VolumeAttachment) bool { return sdk.ToBool(a.DeleteOnTermination) }
	return slices.DeleteFunc(volumes, func(volume types.Volume) bool {
		hasTask := ec2Tags(volume.Tags)[awsapi.NameTag] != ""
		return hasTask || slices.ContainsFunc(volume.Attachments, goesWithMachine)
	}), err
}
