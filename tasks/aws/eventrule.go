package aws

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An EventRule sends some of AWS's events to a queue. Its ID is its name.
type EventRule struct {
	Events EventPattern                   `plan:"events,update"`
	Queue  engine.Value[engine.ID[Queue]] `plan:"queue,update"`
}

// An EventPattern matches an event of any of its types, from any of its sources.
type EventPattern struct {
	Sources []string `json:"source" plan:"sources,set"`
	Types   []string `json:"detail-type" plan:"types,set"`
}

const queueTarget = "queue"

type eventRuleObject = engine.Object[EventRule, struct{}]

// Kind implements engine.Kind.
func (EventRule) Kind() string { return "aws.EventRule" }

// List goes by name, which holds that of the task.
func (EventRule) List(ctx context.Context, c *Client) (objects []eventRuleObject, _ error) {
	in := &eventbridge.ListRulesInput{NamePrefix: new(c.Stem() + "-")}
	rules, err := awsapi.Pages(ctx, c.events().ListRules, in, &in.NextToken, func(page *eventbridge.ListRulesOutput) ([]types.Rule, *string) { return page.Rules, page.NextToken })
	for _, rule := range rules {
		object := eventRuleObject{ID: awsapi.IDOf[EventRule](rule.Name), Name: strings.TrimPrefix(*rule.Name, *in.NamePrefix)}
		if rule.State != types.RuleStateDisabled {
			_ = json.Unmarshal([]byte(sdk.ToString(rule.EventPattern)), &object.Spec.Events) // one that does not fit differs
		}
		found, err := c.events().ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: rule.Name})
		if err != nil {
			return nil, err
		}
		for _, target := range found.Targets {
			if *target.Id == queueTarget {
				object.Spec.Queue = awsapi.Known[Queue](new(strings.TrimPrefix(*target.Arn, c.arn("sqs", ""))))
			}
		}
		objects = append(objects, object)
	}
	return objects, err
}

func (r EventRule) put(ctx context.Context, c *Client, task string) error {
	pattern, _ := json.Marshal(r.Events) // text cannot fail
	_, err := c.events().PutRule(ctx, &eventbridge.PutRuleInput{
		Name: new(c.Stem() + "-" + task), EventPattern: new(string(pattern)), State: types.RuleStateEnabled,
		Tags: tagList(c.TagsFor(task, nil), func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} }),
	})
	return err
}

// Create implements engine.Kind.
func (r EventRule) Create(ctx context.Context, c *Client, request engine.Request) (eventRuleObject, error) {
	return CreatedByName(ctx, c, r, request.Name, "", r.put(ctx, c, request.Name))
}

// Update implements engine.Updater.
func (r EventRule) Update(ctx context.Context, c *Client, current eventRuleObject) (eventRuleObject, error) {
	if err := r.put(ctx, c, current.Name); err != nil {
		return current, err
	}
	put, err := c.events().PutTargets(ctx, &eventbridge.PutTargetsInput{Rule: new(string(current.ID)), Targets: []types.Target{{Id: new(queueTarget), Arn: new(c.arn("sqs", *awsapi.Text(r.Queue)))}}})
	if err == nil && len(put.FailedEntries) > 0 {
		err = errors.New("the rule did not take its target: " + sdk.ToString(put.FailedEntries[0].ErrorMessage))
	}
	current.Spec = r
	return current, err
}

// Delete implements engine.Kind.
func (r EventRule) Delete(ctx context.Context, c *Client, object eventRuleObject) (err error) {
	if r.Queue.Get() != "" {
		_, err = c.events().RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: new(string(object.ID)), Ids: []string{queueTarget}})
	}
	if err == nil {
		_, err = c.events().DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: new(string(object.ID))})
	}
	return awsapi.UnlessMissing(err)
}
