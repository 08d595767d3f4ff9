package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

func ec2Tags(list []types.Tag) AllTags { return awsapi.EC2Tags(list) }

func (t AllTags) forEC2() []types.Tag {
	return tagList(t, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

// on returns the tags as a create takes them, so that nothing ever exists without them.
func (t AllTags) on(resource types.ResourceType) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: resource, Tags: t.forEC2()}}
}

// ownedFilter matches what has the cluster's tag.
func (c *Client) ownedFilter() types.Filter {
	return awsapi.Filter("tag:"+awsapi.ClusterTag, c.Cluster)
}

func (c *Client) tagEC2(ctx context.Context, id string, tags AllTags) error {
	_, err := c.ec2().CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: tags.forEC2()})
	return err
}

func (c *Client) untagEC2(ctx context.Context, id string, keys []string) error {
	in := &ec2.DeleteTagsInput{Resources: []string{id}}
	for _, key := range keys {
		in.Tags = append(in.Tags, types.Tag{Key: &key})
	}
	_, err := c.ec2().DeleteTags(ctx, in)
	return err
}

// updateEC2 ends the update of an EC2 object. It changes the object's tags, and returns it with the wanted spec.
func updateEC2[R, O any](
	ctx context.Context, c *Client, object engine.Object[R, O], spec R, current, wanted Tags,
) (engine.Object[R, O], error) {
	id := string(object.ID)
	remove := func(keys []string) error { return c.untagEC2(ctx, id, keys) }
	add := func(tags AllTags) error { return c.tagEC2(ctx, id, tags) }
	object.Spec = spec
	return object, c.Retag(object.Name, current, wanted, remove, add)
}
