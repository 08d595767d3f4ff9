package eks

import (
	"context"

	ekssdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// inUseCode is EKS's error both for a name that is taken and for an object that is busy with another update.
const inUseCode = "ResourceInUseException"

// api makes the SDK's client for one call, for the reason that aws.Client gives.
func api(c *aws.Client) *ekssdk.Client { return ekssdk.NewFromConfig(c.Config) }

// findCluster returns the cluster that has the client's name, whoever made it, or nil if there is none.
func findCluster(ctx context.Context, c *aws.Client) (*types.Cluster, error) {
	if !c.OnEKS() {
		return nil, nil
	}
	found, err := api(c).DescribeCluster(ctx, &ekssdk.DescribeClusterInput{Name: &c.Cluster})
	if err != nil {
		return nil, awsapi.UnlessMissing(err)
	}
	return found.Cluster, nil
}

// isServing reports whether a cluster exists, and answers requests about what is in it.
func isServing(cluster *types.Cluster) bool {
	return cluster != nil && (cluster.Status == types.ClusterStatusActive || cluster.Status == types.ClusterStatusUpdating)
}

// listInCluster returns the owned objects of a kind that lives in the cluster. EKS lists only their names, so each is then read.
func listInCluster[R engine.Named, O any](
	ctx context.Context,
	c *aws.Client,
	listNames func(context.Context, *aws.Client) ([]string, error),
	read func(ctx context.Context, c *aws.Client, name string) (engine.Object[R, O], aws.AllTags, error),
) ([]engine.Object[R, O], error) {
	cluster, err := findCluster(ctx, c)
	if err != nil || !isServing(cluster) {
		return nil, err
	}
	names, err := listNames(ctx, c)
	if err != nil {
		return nil, err
	}
	type item struct {
		object engine.Object[R, O]
		tags   aws.AllTags
	}
	var items []item
	for _, name := range names {
		object, tags, err := read(ctx, c, name)
		if awsapi.IsMissing(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		object.Uses = append(object.Uses, engine.ID[Cluster](c.Cluster))
		items = append(items, item{object, tags})
	}
	return aws.Collect(c, items, nil, func(i item) (engine.Object[R, O], aws.AllTags) { return i.object, i.tags })
}

func addTags(ctx context.Context, c *aws.Client, arn string, tags aws.AllTags) error {
	_, err := api(c).TagResource(ctx, &ekssdk.TagResourceInput{ResourceArn: &arn, Tags: tags})
	return err
}

func removeTags(ctx context.Context, c *aws.Client, arn string, keys ...string) error {
	_, err := api(c).UntagResource(ctx, &ekssdk.UntagResourceInput{ResourceArn: &arn, TagKeys: keys})
	return err
}

// retag changes the tags of the resource with an ARN. name is that of its task.
func retag(ctx context.Context, c *aws.Client, arn, name string, current, wanted aws.Tags) error {
	remove := func(keys []string) error { return removeTags(ctx, c, arn, keys...) }
	add := func(tags aws.AllTags) error { return addTags(ctx, c, arn, tags) }
	return c.Retag(name, current, wanted, remove, add)
}
