package aws

import (
	"context"
	"fmt"
	"path"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
)

// A Queue is where Karpenter hears that a machine is about to go. Its ID is its name.
type Queue struct {
	Tags Tags `plan:"tags,update,detail"`
}

// Queued is what is known of a Queue.
type Queued struct {
	url string
	// machines are those that Karpenter has launched.
	machines int
}

// QueueName returns that of a task's queue.
func QueueName(names awsapi.Names, task string) string { return names.Short(task, 80) }

type queueObject = engine.Object[Queue, Queued]

// Kind implements engine.Kind.
func (Queue) Kind() string { return "aws.Queue" }

// List implements engine.Kind.
func (Queue) List(ctx context.Context, c *Client) (objects []queueObject, _ error) {
	in := &sqs.ListQueuesInput{QueueNamePrefix: new(c.Stem()), MaxResults: sdk.Int32(1000)}
	urls, err := awsapi.Pages(ctx, c.sqs().ListQueues, in, &in.NextToken, func(page *sqs.ListQueuesOutput) ([]string, *string) { return page.QueueUrls, page.NextToken })
	for _, url := range urls {
		found, err := c.sqs().ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &url})
		if awsapi.IsMissing(err) { // a deleted queue is listed for another minute
			continue
		} else if err != nil {
			return nil, err
		}
		tags := AllTags(found.Tags)
		if owned, err := c.owns(url, tags); err != nil {
			return nil, err
		} else if !owned {
			continue
		}
		machines, err := awsapi.Instances(ctx, c.Config, c.Cluster, awsapi.Filter("tag-key", awsapi.NodePoolTag))
		if err != nil {
			return nil, err
		}
		objects = append(objects, queueObject{ID: engine.ID[Queue](path.Base(url)), Name: tags[awsapi.NameTag], Spec: Queue{tags.Wanted()}, Out: Queued{url, len(machines)}})
	}
	return objects, err
}

// Create implements engine.Kind.
func (q Queue) Create(ctx context.Context, c *Client, request engine.Request) (queueObject, error) {
	name := QueueName(c.Names, request.Name)
	policy := iampolicy.Policy{"OwnRules": iampolicy.Allow("sqs", "SendMessage", c.arn("sqs", name)).
		For("Service", "events.amazonaws.com").If("ArnLike", "aws:SourceArn", c.arn("events", "rule/"+c.Stem()+"-*"))}
	_, err := c.sqs().CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Tags: c.TagsFor(request.Name, q.Tags), Attributes: map[string]string{
		string(types.QueueAttributeNamePolicy): policy.String(), string(types.QueueAttributeNameMessageRetentionPeriod): "300", string(types.QueueAttributeNameSqsManagedSseEnabled): "true",
	}})
	return CreatedByName(ctx, c, q, request.Name, "", err, "QueueAlreadyExists", "QueueNameExists")
}

// Update implements engine.Updater.
func (q Queue) Update(ctx context.Context, c *Client, current queueObject) (queueObject, error) {
	had := current.Spec
	current.Spec = q
	return current, c.Retag(current.Name, had.Tags, q.Tags, func(keys []string) error {
		_, err := c.sqs().UntagQueue(ctx, &sqs.UntagQueueInput{QueueUrl: &current.Out.url, TagKeys: keys})
		return err
	}, func(tags AllTags) error {
		_, err := c.sqs().TagQueue(ctx, &sqs.TagQueueInput{QueueUrl: &current.Out.url, Tags: tags})
		return err
	})
}

// Delete implements engine.Kind.
func (Queue) Delete(ctx context.Context, c *Client, object queueObject) error {
	_, err := c.sqs().DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &object.Out.url})
	return awsapi.UnlessMissing(err)
}

// Review keeps Karpenter, which goes with its queue, for as long as it has machines to remove.
func (Queue) Review(p engine.Proposal[Queue, Queued]) (verdict engine.Verdict) {
	if p.Action == engine.Delete && !p.Destroy && p.Current.Out.machines > 0 {
		verdict.Blocker = fmt.Sprintf("Karpenter would go with its last group, and leave %d machines running; first apply that group with max: 0, and delete its NodeClaims", p.Current.Out.machines)
	}
	return verdict
}
