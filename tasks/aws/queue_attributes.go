package aws

import (
	"context"
	"path"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
)

// These are the attributes that a queue is created with.
const (
	queuePolicyAttribute     = string(types.QueueAttributeNamePolicy)
	queueRetentionAttribute  = string(types.QueueAttributeNameMessageRetentionPeriod)
	queueEncryptionAttribute = string(types.QueueAttributeNameSqsManagedSseEnabled)
)

// queueSettings decide whether a message is read in time, and by whom. Most are SQS's defaults.
var queueSettings = settings{
	queueRetentionAttribute:  "300",
	queueEncryptionAttribute: "true",
	"DelaySeconds":           "0",
	"VisibilityTimeout":      "30",
	"KmsMasterKeyId":         "",
	"RedrivePolicy":          "",
}

// queuePolicy lets only the cluster's own event rules send to a queue.
func (c *Client) queuePolicy(name string) string {
	ownRules := iampolicy.Allow("sqs", "SendMessage", c.arn("sqs", name)).
		For("Service", "events.amazonaws.com").
		If("ArnLike", "aws:SourceArn", c.arn("events", "rule/"+c.Stem()+"-*"))
	return iampolicy.Policy{"OwnRules": ownRules}.String()
}

func (c *Client) newQueueAttributes(name string) map[string]string {
	return map[string]string{
		queuePolicyAttribute:     c.queuePolicy(name),
		queueRetentionAttribute:  queueSettings[queueRetentionAttribute],
		queueEncryptionAttribute: queueSettings[queueEncryptionAttribute],
	}
}

func (c *Client) readQueueDrift(ctx context.Context, address string) ([]engine.Work, error) {
	in := &sqs.GetQueueAttributesInput{QueueUrl: &address, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll}}
	found, err := c.sqs().GetQueueAttributes(ctx, in)
	if err != nil {
		return nil, err
	}
	drift := queueSettings.drift(found.Attributes)
	policy := found.Attributes[queuePolicyAttribute]
	if iampolicy.Parse(policy).String() != c.queuePolicy(path.Base(address)) {
		drift = append(drift, engine.NeedsUpdate("policy", shown(policy)+" instead of planner's"))
	}
	return drift, nil
}

func (c *Client) undoQueueDrift(ctx context.Context, current queueObject) error {
	if len(current.Unfinished) == 0 {
		return nil
	}
	attributes := queueSettings.toRestore(current.Unfinished)
	attributes[queuePolicyAttribute] = c.queuePolicy(string(current.ID))
	_, err := c.sqs().SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: &current.Out.url, Attributes: attributes})
	return err
}
