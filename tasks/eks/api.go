package eks

import (
	"context"
	"slices"

	ekssdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"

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
	service, _ := c.EKS.(Service)
	first := service.first
	if first == nil {
		return describeCluster(ctx, c)
	}
	first.mutex.Lock()
	defer first.mutex.Unlock()
	if first.isRead {
		return first.cluster, nil
	}
	cluster, err := describeCluster(ctx, c)
	first.cluster, first.isRead = cluster, err == nil
	return cluster, err
}

func describeCluster(ctx context.Context, c *aws.Client) (*types.Cluster, error) {
	found, err := api(c).DescribeCluster(ctx, &ekssdk.DescribeClusterInput{Name: &c.Cluster})
	if err != nil {
		return nil, awsapi.UnlessMissing(err)
	}
	found.Cluster.Tags = c.SeenTags(found.Cluster.Arn, found.Cluster.Tags)
	return found.Cluster, nil
}

// isServing reports whether a cluster exists, and answers requests about what is in it.
func isServing(cluster *types.Cluster) bool {
	return cluster != nil && (cluster.Status == types.ClusterStatusActive || cluster.Status == types.ClusterStatusUpdating)
}

// A nameLister lists the objects of a kind in the cluster. EKS gives only their names, so each is then read.
type nameLister func(context.Context, *aws.Client) ([]string, error)

// An item is an object with all its tags.
type item[R engine.Named, O any] struct {
	object engine.Object[R, O]
	tags   aws.AllTags
}

// readsAtOnce stays within what EKS allows in a burst, although each kind is read at the same time.
const readsAtOnce = 4

// readAll returns the objects of a kind that lives in the cluster, whoever made them.
func readAll[R engine.Named, O any](
	ctx context.Context, c *aws.Client, listNames nameLister, read reader[R, O],
) ([]item[R, O], error) {
	names, err := listNames(ctx, c)
	if err != nil {
		return nil, err
	}
	items := make([]item[R, O], len(names))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i, name := range names {
		reads.Go(func() error {
			object, tags, err := read(ctx, c, name)
			if err == nil {
				items[i] = item[R, O]{object, tags}
			}
			return awsapi.UnlessMissing(err)
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	hasGone := func(i item[R, O]) bool { return i.object.ID == "" }
	return slices.DeleteFunc(items, hasGone), nil
}

// listInCluster returns the owned objects of a kind that lives in the cluster.
func listInCluster[R engine.Named, O any](
	ctx context.Context, c *aws.Client, listNames nameLister, read reader[R, O],
) ([]engine.Object[R, O], error) {
	cluster, err := findCluster(ctx, c)
	if err != nil || !isServing(cluster) {
		return nil, err
	}
	items, err := readAll(ctx, c, listNames, read)
	return aws.Collect(c, items, err, func(i item[R, O]) (engine.Object[R, O], aws.AllTags) {
		i.object.Uses = append(i.object.Uses, engine.ID[Cluster](c.Cluster))
		return i.object, i.tags
	})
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
