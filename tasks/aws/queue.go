package aws

import (
	"context"
	"fmt"
	"path"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A Queue is where Karpenter hears that a machine is about to go. Its ID is its name.
type Queue struct {
	Tags Tags `plan:"tags,update,detail"`
}

// QueueStatus is a Queue's output.
type QueueStatus struct {
	url string
	// machines counts those that Karpenter has launched.
	machines int
}

// QueueName returns the name of a task's queue.
func QueueName(names awsapi.Names, task string) string { return names.Short(task, 80) }

type queueObject = engine.Object[Queue, QueueStatus]

// Kind implements engine.Kind.
func (Queue) Kind() string { return "aws.Queue" }

// List implements engine.Kind.
func (Queue) List(ctx context.Context, c *Client) ([]queueObject, error) {
	in := &sqs.ListQueuesInput{QueueNamePrefix: new(c.Stem()), MaxResults: sdk.Int32(1000)}
	urls, err := awsapi.Pages(ctx, c.sqs().ListQueues, in, &in.NextToken,
		func(page *sqs.ListQueuesOutput) ([]string, *string) { return page.QueueUrls, page.NextToken })
	if err != nil {
		return nil, err
	}
	var objects []queueObject
	for _, url := range urls {
		object, owned, err := readQueue(ctx, c, url)
		if err != nil {
			return nil, err
		}
		if owned {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func readQueue(ctx context.Context, c *Client, address string) (_ queueObject, owned bool, _ error) {
	found, err := c.sqs().ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &address})
	if err != nil { // a deleted queue is listed for another minute
		return queueObject{}, false, awsapi.UnlessMissing(err)
	}
	tags := AllTags(found.Tags)
	owned, err = c.owns(Queue{}.Kind(), address, tags)
	if err != nil || !owned {
		return queueObject{}, false, err
	}
	machines, err := c.karpenterInstances(ctx)
	if err != nil {
		return queueObject{}, false, err
	}
	drift, err := c.readQueueDrift(ctx, address)
	if err != nil {
		return queueObject{}, false, awsapi.UnlessMissing(err)
	}
	return queueObject{
		ID:   engine.ID[Queue](path.Base(address)),
		Name: tags[awsapi.NameTag],
		Spec: Queue{Tags: tags.Wanted()},
		Out:  QueueStatus{url: address, machines: len(machines)},

		Unfinished: drift,
	}, true, nil
}

// Create implements engine.Kind.
func (q Queue) Create(ctx context.Context, c *Client, request engine.Request) (queueObject, error) {
	name := QueueName(c.Names, request.Name)
	_, err := c.sqs().CreateQueue(ctx, &sqs.CreateQueueInput{
		QueueName:  &name,
		Tags:       c.TagsFor(request.Name, q.Tags),
		Attributes: c.newQueueAttributes(name),
	})
	return CreatedByName(ctx, c, q, request.Name, "", err, "QueueAlreadyExists", "QueueNameExists")
}

// Update implements engine.Updater.
func (q Queue) Update(ctx context.Context, c *Client, current queueObject) (queueObject, error) {
	if err := c.undoQueueDrift(ctx, current); err != nil {
		return current, err
	}
	remove := func(keys []string) error {
		_, err := c.sqs().UntagQueue(ctx, &sqs.UntagQueueInput{QueueUrl: &current.Out.url, TagKeys: keys})
		return err
	}
	add := func(tags AllTags) error {
		_, err := c.sqs().TagQueue(ctx, &sqs.TagQueueInput{QueueUrl: &current.Out.url, Tags: tags})
		return err
	}
	had := current.Spec
	current.Spec = q
	current.Unfinished = nil
	return current, c.Retag(current.Name, had.Tags, q.Tags, remove, add)
}

// Delete implements engine.Kind.
func (Queue) Delete(ctx context.Context, c *Client, object queueObject) error {
	_, err := c.sqs().DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &object.Out.url})
	return awsapi.UnlessMissing(err)
}

// Review keeps Karpenter, which goes with its queue, for as long as it has machines to remove.
func (Queue) Review(p engine.Proposal[Queue, QueueStatus]) (verdict engine.Verdict) {
	if p.Action == engine.Delete && !p.Destroy && p.Current.Out.machines > 0 {
		verdict.Blocker = fmt.Sprintf("Karpenter would go with its last group, and leave %d machines running; "+
			"first apply that group with max: 0, and delete its NodeClaims", p.Current.Out.machines)
	}
	return verdict
}
