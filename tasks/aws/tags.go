package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// Tags are those that the spec and the model ask for. A tag that someone else has added is neither shown nor removed.
type Tags map[string]string

// allTags are a resource's, whoever set them.
type AllTags map[string]string

const (
	tagFormat = "1"
	// tagsMark says which tags are planner's to remove.
	tagsMark = "planner/tags"
)

// markOf returns a tag's value that stands for up to 50 keys, which would not fit in it themselves.
func markOf(keys iter.Seq[string]) string {
	var digests []string
	for key := range keys {
		digests = append(digests, digest(key))
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(digests))), " ")
}

func digest(key string) string {
	sum := sha256.Sum256([]byte(key))
	return base32.StdEncoding.EncodeToString(sum[:])[:4]
}

// marks reports whether a key is in the mark that a tag holds.
func (t AllTags) marks(tag, key string) bool {
	return slices.Contains(strings.Fields(t[tag]), digest(key))
}

func (t AllTags) Wanted() Tags {
	wanted := Tags(maps.Clone(t))
	maps.DeleteFunc(wanted, func(key, _ string) bool { return strings.HasPrefix(key, "planner/") || !t.marks(tagsMark, key) })
	return wanted
}

// tagsFor returns all the tags of a task's resource.
func (c *Client) TagsFor(name string, wanted Tags) AllTags {
	tags := AllTags{
		"Name": name + "." + c.Cluster, tagsMark: cmp.Or(markOf(maps.Keys(wanted)), "-"),
		awsapi.FormatTag: tagFormat, awsapi.ClusterTag: c.Cluster, awsapi.StoreTag: c.StoreID, awsapi.NameTag: name,
	}
	maps.Copy(tags, wanted)
	return tags
}

// owns reports whether a task of this cluster made a resource. One that another store's cluster made is an error.
func (c *Client) owns(id string, tags AllTags) (bool, error) {
	switch {
	case tags[awsapi.ClusterTag] != c.Cluster || tags[awsapi.NameTag] == "":
		return false, nil
	case tags[awsapi.FormatTag] != tagFormat:
		return false, fmt.Errorf("%s has tags of format version %q, and this planner reads version %s; use a newer one", id, tags[awsapi.FormatTag], tagFormat)
	case c.Store != nil && tags[awsapi.StoreTag] != c.StoreID:
		return false, fmt.Errorf("the cluster %s exists in %s (%s), and belongs to another store than %s; pass its own with --store. "+
			"If that is lost for good, `planner destroy --lost-store` removes the cluster", c.Cluster, c.Region, id, c.Store)
	}
	return true, nil
}

// collect returns the objects of those items that the cluster owns, each with its task's name.
func Collect[Item, R, O any](c *Client, items []Item, err error, read func(Item) (engine.Object[R, O], AllTags)) (objects []engine.Object[R, O], _ error) {
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		object, tags := read(item)
		if owned, err := c.owns(string(object.ID), tags); err != nil {
			return nil, err
		} else if object.Name = tags[awsapi.NameTag]; owned {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// tagList returns tags as a service takes them, in the order of their keys.
func tagList[Tag any](tags AllTags, tag func(key, value *string) Tag) (list []Tag) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, tag(&key, new(tags[key])))
	}
	return list
}

func tagMap[Tag any](list []Tag, pair func(Tag) (key, value *string)) AllTags {
	tags := AllTags{}
	for _, tag := range list {
		key, value := pair(tag)
		tags[sdk.ToString(key)] = sdk.ToString(value)
	}
	return tags
}

// retag removes before it adds, since adding also rewrites the mark of what may be removed.
func (c *Client) Retag(name string, current, wanted Tags, remove func(keys []string) error, add func(AllTags) error) error {
	if maps.Equal(current, wanted) {
		return nil
	}
	if stale := awsapi.Without(slices.Sorted(maps.Keys(current)), slices.Collect(maps.Keys(wanted))); len(stale) > 0 {
		if err := remove(stale); err != nil {
			return err
		}
	}
	return add(c.TagsFor(name, wanted))
}

func ec2Tags(list []types.Tag) AllTags { return awsapi.EC2Tags(list) }

func (t AllTags) forEC2() []types.Tag {
	return tagList(t, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

// on returns the tags for a create, so that nothing ever exists without them.
func (t AllTags) on(resource types.ResourceType) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: resource, Tags: t.forEC2()}}
}

func (c *Client) ownedFilter() []types.Filter {
	return []types.Filter{awsapi.Filter("tag:"+awsapi.ClusterTag, c.Cluster)}
}

func (c *Client) tagEC2(ctx context.Context, id string, tags AllTags) error {
	_, err := c.ec2().CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: tags.forEC2()})
	return err
}

// updateEC2 ends the update of an EC2 object with its tags, and returns it as wanted.
func updateEC2[R, O any](ctx context.Context, c *Client, object engine.Object[R, O], spec R, current, wanted Tags) (engine.Object[R, O], error) {
	object.Spec = spec
	id := string(object.ID)
	return object, c.Retag(object.Name, current, wanted,
		func(keys []string) error { return c.untagEC2(ctx, id, keys) },
		func(tags AllTags) error { return c.tagEC2(ctx, id, tags) })
}

func (c *Client) untagEC2(ctx context.Context, id string, keys []string) error {
	in := &ec2.DeleteTagsInput{Resources: []string{id}}
	for _, key := range keys {
		in.Tags = append(in.Tags, types.Tag{Key: &key})
	}
	_, err := c.ec2().DeleteTags(ctx, in)
	return err
}
