package aws

import (
	"context"
	"slices"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

const (
	// maxELBName bounds the names of load balancers and target groups.
	maxELBName = 32
	// maxELBTagReads is how many resources one DescribeTags takes.
	maxELBTagReads = 20
)

// keepWithTags returns the balancers or target groups that keep accepts, and their tags by ARN.
func keepWithTags[T any](ctx context.Context, c *Client, all []T, keep func(T) bool, arn func(T) string) ([]T, map[string]AllTags, error) {
	var kept []T
	var arns []string
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
			arns = append(arns, arn(item))
		}
	}
	tags, err := c.elbTags(ctx, arns)
	return kept, tags, err
}

// elbTags returns tags by ARN, since no list of this service has them or filters by them.
func (c *Client) elbTags(ctx context.Context, arns []string) (map[string]AllTags, error) {
	tags := map[string]AllTags{}
	for some := range slices.Chunk(arns, maxELBTagReads) {
		found, err := c.elb().DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: some})
		if awsapi.IsMissing(err) { // one has gone since it was listed
			return nil, engine.Transient(err)
		}
		if err != nil {
			return nil, err
		}
		for _, description := range found.TagDescriptions {
			tags[*description.ResourceArn] = tagMap(description.Tags, func(tag types.Tag) (*string, *string) { return tag.Key, tag.Value })
		}
	}
	return tags, nil
}

func (t AllTags) forELB() []types.Tag {
	return tagList(t, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

// updateELB is updateEC2 for load balancers and target groups.
func updateELB[R, O any](
	ctx context.Context, c *Client, object engine.Object[R, O], spec R, current, wanted Tags,
) (engine.Object[R, O], error) {
	arns := []string{string(object.ID)}
	remove := func(keys []string) error {
		_, err := c.elb().RemoveTags(ctx, &elb.RemoveTagsInput{ResourceArns: arns, TagKeys: keys})
		return err
	}
	add := func(tags AllTags) error {
		_, err := c.elb().AddTags(ctx, &elb.AddTagsInput{ResourceArns: arns, Tags: tags.forELB()})
		return err
	}
	object.Spec = spec
	return object, c.Retag(object.Name, current, wanted, remove, add)
}
