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
	// RetentionDays is zero for ever.
	RetentionDays int32 `plan:"retentionDays,update,omitempty"`
	Tags          Tags  `plan:"tags,update,detail"`
	// Present says that there is one of the name, whoever made it.
	Present engine.Value[bool] `plan:"-"`
}

// borrowedTag is on one that was there first, such as an earlier cluster's. It is given back, and never deleted.
const borrowedTag = "planner/borrowed"

// Logs is what is known of a LogGroup.
type Logs struct{ tags AllTags }

type logGroupObject = engine.Object[LogGroup, Logs]

// Kind implements engine.Kind.
func (LogGroup) Kind() string { return "aws.LogGroup" }

func (c *Client) LogGroupName() string { return "/aws/eks/" + c.Cluster + "/cluster" }
func (c *Client) logGroupARN() *string { return new(c.arn("logs", "log-group:"+c.LogGroupName())) }

func (c *Client) readLogGroup(ctx context.Context) (objects []logGroupObject, _ error) {
	listed, err := c.logs().DescribeLogGroups(ctx, &logs.DescribeLogGroupsInput{LogGroupNamePrefix: new(c.LogGroupName())})
	for _, group := range awsapi.OrZero(listed).LogGroups {
		if *group.LogGroupName != c.LogGroupName() {
			continue
		}
		found, err := c.logs().ListTagsForResource(ctx, &logs.ListTagsForResourceInput{ResourceArn: c.logGroupARN()})
		if err != nil {
			return nil, err
		}
		spec := LogGroup{RetentionDays: sdk.ToInt32(group.RetentionInDays), Tags: AllTags(found.Tags).Wanted()}
		objects = append(objects, logGroupObject{ID: awsapi.IDOf[LogGroup](group.LogGroupName), Spec: spec, Out: Logs{found.Tags}})
	}
	return objects, err
}

// HasLogGroup is what a LogGroup's Present looks up.
func HasLogGroup(ctx context.Context, c *Client) (bool, error) {
	found, err := c.readLogGroup(ctx)
	return len(found) > 0, err
}

// List implements engine.Kind.
func (LogGroup) List(ctx context.Context, c *Client) ([]logGroupObject, error) {
	if !c.OnEKS() {
		return nil, nil
	}
	found, err := c.readLogGroup(ctx)
	return Collect(c, found, err, func(o logGroupObject) (logGroupObject, AllTags) { return o, o.Out.tags })
}

// Create implements engine.Kind.
func (g LogGroup) Create(ctx context.Context, c *Client, request engine.Request) (logGroupObject, error) {
	tags := c.TagsFor(request.Name, g.Tags)
	found, err := c.readLogGroup(ctx)
	if err == nil && len(found) == 0 {
		_, err = c.logs().CreateLogGroup(ctx, &logs.CreateLogGroupInput{LogGroupName: new(c.LogGroupName()), Tags: tags})
	} else if err == nil && found[0].Out.tags[awsapi.NameTag] == "" {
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
func (g LogGroup) Update(ctx context.Context, c *Client, current logGroupObject) (_ logGroupObject, err error) {
	had := current.Spec
	if g.RetentionDays == 0 && had.RetentionDays != 0 {
		_, err = c.logs().DeleteRetentionPolicy(ctx, &logs.DeleteRetentionPolicyInput{LogGroupName: new(c.LogGroupName())})
	} else if g.RetentionDays != had.RetentionDays {
		_, err = c.logs().PutRetentionPolicy(ctx, &logs.PutRetentionPolicyInput{LogGroupName: new(c.LogGroupName()), RetentionInDays: &g.RetentionDays})
	}
	if err != nil {
		return current, err
	}
	current.Spec = g
	return current, c.Retag(current.Name, had.Tags, g.Tags, func(keys []string) error { return c.untagLogs(ctx, keys) }, func(tags AllTags) error { return c.tagLogs(ctx, tags) })
}

// Delete implements engine.Kind.
func (g LogGroup) Delete(ctx context.Context, c *Client, object logGroupObject) error {
	if object.Out.tags[borrowedTag] != "" {
		return awsapi.UnlessMissing(c.untagLogs(ctx, append(slices.Sorted(maps.Keys(c.TagsFor(object.Name, g.Tags))), borrowedTag)))
	}
	_, err := c.logs().DeleteLogGroup(ctx, &logs.DeleteLogGroupInput{LogGroupName: new(c.LogGroupName())})
	return awsapi.UnlessMissing(err)
}

// Review implements engine.Reviewer.
func (g LogGroup) Review(p engine.Proposal[LogGroup, Logs]) (verdict engine.Verdict) {
	switch {
	case p.Action == engine.Delete && p.Current.Out.tags[borrowedTag] != "":
		verdict.Orphan, verdict.Notes = true, []string{"it was there before the cluster, so it stays"}
	case p.Action == engine.Delete:
		verdict.Losses = []engine.Loss{loss.LogGroup(p.Name)}
	case p.Action == engine.Create && g.Present.IsKnown() && g.Present.Get():
		verdict.Notes = []string{"it exists already, with its logs; planner sets its retention, and never deletes it"}
	}
	return verdict
}
