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
	"github.com/planner/planner/internal/kube/loss"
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

const (
	// queueTarget is the ID of the one target that planner gives a rule.
	queueTarget = "queue"
	// addedTargets is where a plan shows the others.
	addedTargets = "addedTargets"
)

var eventRuleSettings = settings{"State": string(types.RuleStateEnabled), "ScheduleExpression": "", "RoleArn": ""}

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
		object := readEventRule(rule)
		object.Name = strings.TrimPrefix(*rule.Name, prefix)
		objects = append(objects, object)
	}
	return objects, forEach(objects, func(object *eventRuleObject) error { return readTargets(ctx, c, object) })
}

func readEventRule(rule types.Rule) eventRuleObject {
	object := eventRuleObject{ID: awsapi.IDOf[EventRule](rule.Name)}
	object.Unfinished = eventRuleSettings.drift(settings{
		"State":              string(rule.State),
		"ScheduleExpression": sdk.ToString(rule.ScheduleExpression),
		"RoleArn":            sdk.ToString(rule.RoleArn),
	})
	pattern := json.NewDecoder(strings.NewReader(sdk.ToString(rule.EventPattern)))
	pattern.DisallowUnknownFields() // Each further field would narrow what matches.
	if err := pattern.Decode(&object.Spec.Events); err != nil {
		object.Unfinished = append(object.Unfinished, engine.NeedsUpdate("pattern", shown(sdk.ToString(rule.EventPattern))))
	}
	return object
}

func readTargets(ctx context.Context, c *Client, object *eventRuleObject) error {
	found, err := c.events().ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: new(string(object.ID))})
	if err != nil {
		return err
	}
	for _, target := range found.Targets {
		if *target.Id != queueTarget {
			object.Unfinished = append(object.Unfinished, stray(addedTargets, *target.Id, *target.Arn))
			continue
		}
		object.Spec.Queue = engine.Known(engine.ID[Queue](strings.TrimPrefix(*target.Arn, c.arn("sqs", ""))))
		if target.Input != nil || target.InputPath != nil || target.InputTransformer != nil {
			object.Unfinished = append(object.Unfinished, engine.NeedsUpdate("input", "rewritten instead of the whole event"))
		}
		if target.RoleArn != nil {
			object.Unfinished = append(object.Unfinished, engine.NeedsUpdate("targetRole", *target.RoleArn))
		}
	}
	return nil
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
	if err := c.removeTargets(ctx, current, strays(current.Unfinished, addedTargets)); err != nil {
		return current, err
	}
	current.Spec = r
	current.Unfinished = nil
	return current, nil
}

func (c *Client) removeTargets(ctx context.Context, rule eventRuleObject, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	answer, err := c.events().RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: new(string(rule.ID)), Ids: ids})
	if err == nil && len(answer.FailedEntries) > 0 {
		return errors.New("the rule did not give up a target: " + sdk.ToString(answer.FailedEntries[0].ErrorMessage))
	}
	return err
}

// Review implements engine.Reviewer.
func (EventRule) Review(p engine.Proposal[EventRule, struct{}]) engine.Verdict {
	return engine.Verdict{Losses: strayLosses(p, addedTargets, loss.AddedTarget)}
}

// Delete implements engine.Kind.
func (r EventRule) Delete(ctx context.Context, c *Client, object eventRuleObject) error {
	name := new(string(object.ID))
	targets := strays(object.Unfinished, addedTargets)
	if r.Queue.Get() != "" {
		targets = append(targets, queueTarget)
	}
	if err := c.removeTargets(ctx, object, targets); err != nil {
		return awsapi.UnlessMissing(err)
	}
	_, err := c.events().DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: name})
	return awsapi.UnlessMissing(err)
}
