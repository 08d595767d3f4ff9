package awsapi

import (
	"context"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Filter returns an EC2 filter that matches any of the values.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// EC2Tags returns tags by key.
func EC2Tags(list []types.Tag) map[string]string {
	tags := make(map[string]string, len(list))
	for _, tag := range list {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// Instances returns the instances of a cluster that match, and have not been terminated.
func Instances(ctx context.Context, config aws.Config, cluster string, filters ...types.Filter) ([]types.Instance, error) {
	return InstancesWith(ctx, config, append(filters, Filter("tag:"+ClusterTag, cluster))...)
}

// InstancesWith returns the instances that match, whatever their cluster, and have not been terminated.
func InstancesWith(ctx context.Context, config aws.Config, filters ...types.Filter) ([]types.Instance, error) {
	notTerminated := Filter("instance-state-name", "pending", "running", "shutting-down", "stopping", "stopped")
	in := &ec2.DescribeInstancesInput{MaxResults: aws.Int32(1000), Filters: append(filters, notTerminated)}
	return Pages(ctx, ec2.NewFromConfig(config).DescribeInstances, in, &in.NextToken,
		func(page *ec2.DescribeInstancesOutput) (all []types.Instance, _ *string) {
			for _, reservation := range page.Reservations {
				all = append(all, reservation.Instances...)
			}
			return all, page.NextToken
		})
}

// Volumes returns the volumes of a cluster that match, and are not being deleted.
func Volumes(ctx context.Context, config aws.Config, cluster string, filters ...types.Filter) ([]types.Volume, error) {
	return VolumesWith(ctx, config, append(filters, Filter("tag:"+ClusterTag, cluster))...)
}

// VolumesWith returns the volumes that match, whatever their cluster, and are not being deleted.
func VolumesWith(ctx context.Context, config aws.Config, filters ...types.Filter) ([]types.Volume, error) {
	notDeleted := Filter("status", "creating", "available", "in-use")
	in := &ec2.DescribeVolumesInput{MaxResults: aws.Int32(500), Filters: append(filters, notDeleted)}
	return Pages(ctx, ec2.NewFromConfig(config).DescribeVolumes, in, &in.NextToken,
		func(page *ec2.DescribeVolumesOutput) ([]types.Volume, *string) { return page.Volumes, page.NextToken })
}

var instanceID = regexp.MustCompile(`^i-[0-9a-f]{8,17}$`)

// IsInstanceID reports whether a name has the form of an instance's ID.
func IsInstanceID(name string) bool { return instanceID.MatchString(name) }
