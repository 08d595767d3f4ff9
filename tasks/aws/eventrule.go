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

// queueTarget is the ID of the one target that planner gives a rule.
const queueTarget = "queue"

type eventRuleObject = engine.Object[EventRule, struct{}]

// Kind implements engine.Kind.
func (EventRule) Kind() string { return "aws.EventRule" }

// List takes the name of each rule's task from the rule's own name.
func (EventRule) List(ctx context.Context, c *Client) ([]eventRuleObject, error) {
	prefix := c.Stem() + "-"
	in := &eventbridge.ListRulesInput{NamePrefix: &prefix}
	rules, err := awsapi.Pages(ctx, c.events().ListRules, in, &in.NextToken,
		func(page *eventbridge.ListRulesOutput) ([]types.Rule, *string) { return page.Rules, page.NextToken })
	if err != nil {
		return nil, err
	}
	var objects []eventRuleObject
	for _, rule := range rules {
		spec, err := readEventRule(ctx, c, rule)
		if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(*rule.Name, prefix)
		objects = append(objects, eventRuleObject{ID: awsapi.IDOf[EventRule](rule.Name), Name: name, Spec: spec})
	}
	return objects, nil
}

func readEventRule(ctx context.Context, c *Client, rule types.Rule) (EventRule, error) {
	var r EventRule
	// A disabled rule matches no events. A pattern of another shape reads as one that differs, so the error is not needed.
	if rule.State != types.RuleStateDisabled {
		_ = json.Unmarshal([]byte(sdk.ToString(rule.EventPattern)), &r.Events)
	}
	found, err := c.events().ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: rule.Name})
	if err != nil {
		return r, err
	}
	for _, target := range found.Targets {
		if *target.Id == queueTarget {
			r.Queue = engine.Known(engine.ID[Queue](strings.TrimPrefix(*target.Arn, c.arn("sqs", ""))))
		}
	}
	return r, nil
}

// put creates or overwrites a task's rule, without its target.
func (r EventRule) put(ctx context.Context, c *Client, task string) error {
	pattern, err := json.Marshal(r.Events)
	if err != nil {
		return err
	}
	_, err = c.events().PutRule(ctx, &eventbridge.PutRuleInput{
		Name:         new(c.Stem() + "-" + task),
		EventPattern: new(string(pattern)),
		State:        types.RuleStateEnabled,
		Tags:         tagList(c.TagsFor(task, nil), func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} }),
	})
	return err
}

// Create leaves the target to Update.
func (r EventRule) Create(ctx context.Context, c *Client, request engine.Request) (eventRuleObject, error) {
	err := r.put(ctx, c, request.Name)
	return CreatedByName(ctx, c, r, request.Name, "", err)
}

// Update implements engine.Updater.
func (r EventRule) Update(ctx context.Context, c *Client, current eventRuleObject) (eventRuleObject, error) {
	if err := r.put(ctx, c, current.Name); err != nil {
		return current, err
	}
	target := types.Target{Id: new(queueTarget), Arn: new(c.arn("sqs", string(r.Queue.Get())))}
	answer, err := c.events().PutTargets(ctx, &eventbridge.PutTargetsInput{Rule: new(string(current.ID)), Targets: []types.Target{target}})
	if err != nil {
		return current, err
	}
	if len(answer.FailedEntries) > 0 {
		return current, errors.New("the rule did not take its target: " + sdk.ToString(answer.FailedEntries[0].ErrorMessage))
	}
	current.Spec = r
	return current, nil
}

// Delete implements engine.Kind.
func (r EventRule) Delete(ctx context.Context, c *Client, object eventRuleObject) error {
	name := new(string(object.ID))
	if r.Queue.Get() != "" {
		if _, err := c.events().RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: name, Ids: []string{queueTarget}}); err != nil {
			return awsapi.UnlessMissing(err)
		}
	}
	_, err := c.events().DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: name})
	return awsapi.UnlessMissing(err)
}
