package awsapi

import (
	"context"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Filter matches any of the values.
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

// Instances returns a cluster's that have not been terminated.
func Instances(ctx context.Context, config aws.Config, cluster string, filters ...types.Filter) ([]types.Instance, error) {
	return InstancesWith(ctx, config, append(filters, Filter("tag:"+ClusterTag, cluster))...)
}

// InstancesWith returns those that match, and have not been terminated.
func InstancesWith(ctx context.Context, config aws.Config, filters ...types.Filter) ([]types.Instance, error) {
	in := &ec2.DescribeInstancesInput{MaxResults: aws.Int32(1000), Filters: append(filters,
		Filter("instance-state-name", "pending", "running", "shutting-down", "stopping", "stopped"))}
	return Pages(ctx, ec2.NewFromConfig(config).DescribeInstances, in, &in.NextToken, func(page *ec2.DescribeInstancesOutput) (all []types.Instance, _ *string) {
		for _, reservation := range page.Reservations {
			all = append(all, reservation.Instances...)
		}
		return all, page.NextToken
	})
}

// Volumes returns a cluster's.
func Volumes(ctx context.Context, config aws.Config, cluster string, filters ...types.Filter) ([]types.Volume, error) {
	return VolumesWith(ctx, config, append(filters, Filter("tag:"+ClusterTag, cluster))...)
}

// VolumesWith returns those that match.
func VolumesWith(ctx context.Context, config aws.Config, filters ...types.Filter) ([]types.Volume, error) {
	in := &ec2.DescribeVolumesInput{MaxResults: aws.Int32(500), Filters: append(filters,
		Filter("status", "creating", "available", "in-use"))}
	return Pages(ctx, ec2.NewFromConfig(config).DescribeVolumes, in, &in.NextToken,
		func(page *ec2.DescribeVolumesOutput) ([]types.Volume, *string) { return page.Volumes, page.NextToken })
}

var instanceID = regexp.MustCompile(`^i-[0-9a-f]{8,17}$`)

// IsInstanceID reports whether a name has the form of one.
func IsInstanceID(name string) bool { return instanceID.MatchString(name) }
