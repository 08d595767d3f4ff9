package aws

import (
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// iamPath is what roles and instance profiles are listed by, since IAM's lists have no tags.
func (c *Client) iamPath() string { return "/planner/" + c.Region + "/" + c.Cluster + "/" }

func iamTags(list []types.Tag) AllTags {
	return tagMap(list, func(tag types.Tag) (*string, *string) { return tag.Key, tag.Value })
}

// ForIAM returns the tags as IAM takes them.
func (t AllTags) ForIAM() []types.Tag {
	return tagList(t, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

// unlessGone drops the error of a delete that IAM denied only because the object is gone, which get finds out.
// A missing object has no path or tags for planner's own policy to match.
func unlessGone(err error, get func() error) error {
	if awsapi.Code(err) == "AccessDenied" && awsapi.IsMissing(get()) {
		return nil
	}
	return err
}
