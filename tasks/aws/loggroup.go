package aws

import (
	"context"
	"maps"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A LogGroup is where EKS sends the control plane's logs. Its ID is its name, which EKS chooses.
type LogGroup struct {
	// RetentionDays is zero to keep the logs for ever.
	RetentionDays int32 `plan:"retentionDays,update,omitempty"`
	Tags          Tags  `plan:"tags,update,detail"`
	// Present says that there is a group of the name, whoever made it.
	Present engine.Value[bool] `plan:"-"`
}

// borrowedTag is on a group that was there first, such as an earlier cluster's. Planner only untags it, and never deletes it.
const borrowedTag = "planner/borrowed"

// LogGroupStatus is a LogGroup's output.
type LogGroupStatus struct{ tags AllTags }

func (s LogGroupStatus) isBorrowed() bool { return s.tags[borrowedTag] != "" }

type logGroupObject = engine.Object[LogGroup, LogGroupStatus]

// Kind implements engine.Kind.
func (LogGroup) Kind() string { return "aws.LogGroup" }

// LogGroupName returns the name of the group that EKS sends the cluster's logs to.
func (c *Client) LogGroupName() string { return "/aws/eks/" + c.Cluster + "/cluster" }

func (c *Client) logGroupARN() *string { return new(c.arn("logs", "log-group:"+c.LogGroupName())) }

// findLogGroup returns the group of that name, whoever made it, or nil.
func (c *Client) findLogGroup(ctx context.Context) (*logGroupObject, error) {
	listed, err := c.logs().DescribeLogGroups(ctx, &logs.DescribeLogGroupsInput{LogGroupNamePrefix: new(c.LogGroupName())})
	if err != nil {
		return nil, err
	}
	for _, group := range listed.LogGroups {
		if *group.LogGroupName != c.LogGroupName() {
			continue
		}
		found, err := c.logs().ListTagsForResource(ctx, &logs.ListTagsForResourceInput{ResourceArn: c.logGroupARN()})
		if err != nil {
			return nil, err
		}
		return &logGroupObject{
			ID:   awsapi.IDOf[LogGroup](group.LogGroupName),
			Spec: LogGroup{RetentionDays: sdk.ToInt32(group.RetentionInDays), Tags: AllTags(found.Tags).Wanted()},
			Out:  LogGroupStatus{tags: found.Tags},
		}, nil
	}
	return nil, nil
}

// HasLogGroup looks up the value of a LogGroup's Present.
func HasLogGroup(ctx context.Context, c *Client) (bool, error) {
	found, err := c.findLogGroup(ctx)
	return found != nil, err
}

// List implements engine.Kind.
func (LogGroup) List(ctx context.Context, c *Client) ([]logGroupObject, error) {
	if !c.OnEKS() {
		return nil, nil
	}
	found, err := c.findLogGroup(ctx)
	if err != nil || found == nil {
		return nil, err
	}
	return Collect(c, []logGroupObject{*found}, nil, func(o logGroupObject) (logGroupObject, AllTags) { return o, o.Out.tags })
}

// Create borrows a group that exists already.
func (g LogGroup) Create(ctx context.Context, c *Client, request engine.Request) (logGroupObject, error) {
	found, err := c.findLogGroup(ctx)
	if err != nil {
		return logGroupObject{}, err
	}
	tags := c.TagsFor(request.Name, g.Tags)
	switch {
	case found == nil:
		_, err = c.logs().CreateLogGroup(ctx, &logs.CreateLogGroupInput{LogGroupName: new(c.LogGroupName()), Tags: tags})
	case found.Out.tags[awsapi.NameTag] == "":
		tags[borrowedTag] = "true"
		err = c.tagLogs(ctx, tags)
	}
	return CreatedByName(ctx, c, g, request.Name, "", err, "ResourceAlreadyExistsException")
}

func (c *Client) tagLogs(ctx context.Context, tags AllTags) error {
	_, err := c.logs().TagResource(ctx, &logs.TagResourceInput{ResourceArn: c.logGroupARN(), Tags: tags})
	return err
}

func (c *Client) untagLogs(ctx context.Context, keys []string) error {
	_, err := c.logs().UntagResource(ctx, &logs.UntagResourceInput{ResourceArn: c.logGroupARN(), TagKeys: keys})
	return err
}

// Update implements engine.Updater.
func (g LogGroup) Update(ctx context.Context, c *Client, current logGroupObject) (logGroupObject, error) {
	had := current.Spec
	if g.RetentionDays != had.RetentionDays {
		if err := g.setRetention(ctx, c); err != nil {
			return current, err
		}
	}
	remove := func(keys []string) error { return c.untagLogs(ctx, keys) }
	add := func(tags AllTags) error { return c.tagLogs(ctx, tags) }
	current.Spec = g
	return current, c.Retag(current.Name, had.Tags, g.Tags, remove, add)
}

func (g LogGroup) setRetention(ctx context.Context, c *Client) error {
	name := new(c.LogGroupName())
	if g.RetentionDays == 0 {
		_, err := c.logs().DeleteRetentionPolicy(ctx, &logs.DeleteRetentionPolicyInput{LogGroupName: name})
		return err
	}
	_, err := c.logs().PutRetentionPolicy(ctx, &logs.PutRetentionPolicyInput{LogGroupName: name, RetentionInDays: &g.RetentionDays})
	return err
}

// Delete only gives up a group that stays. A later cluster of the same name then borrows it.
func (g LogGroup) Delete(ctx context.Context, c *Client, object logGroupObject) error {
	if object.Out.isBorrowed() || c.Destroying {
		keys := slices.Sorted(maps.Keys(c.TagsFor(object.Name, g.Tags)))
		return awsapi.UnlessMissing(c.untagLogs(ctx, append(keys, borrowedTag)))
	}
	_, err := c.logs().DeleteLogGroup(ctx, &logs.DeleteLogGroupInput{LogGroupName: new(c.LogGroupName())})
	return awsapi.UnlessMissing(err)
}

// Review implements engine.Reviewer.
func (g LogGroup) Review(p engine.Proposal[LogGroup, LogGroupStatus]) (verdict engine.Verdict) {
	switch {
	case p.Action == engine.Delete && p.Current.Out.isBorrowed():
		verdict.Orphan = true
		verdict.Notes = []string{"it was there before the cluster, so it stays"}
	case p.Action == engine.Delete && p.Destroy:
		verdict.Orphan = true
		verdict.Notes = []string{"it stays, so that the control plane's logs outlive the cluster"}
	case p.Action == engine.Delete:
		verdict.Losses = []engine.Loss{loss.LogGroup(p.Name)}
	case p.Action == engine.Create && g.Present.IsKnown() && g.Present.Get():
		verdict.Notes = []string{"it exists already, with its logs; planner sets its retention, and never deletes it"}
	}
	return verdict
}
