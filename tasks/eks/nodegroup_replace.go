package eks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// What --replace asks for is kept in the group's tags until it is done, so that any later apply finishes it.
const (
	replaceTag = "planner/replace"
	// replaceMachineTag is followed by an instance's ID.
	replaceMachineTag = "planner/replace/"

	replaceWork  = "replace"
	machinesWork = "replaceMachines"
)

// markedMachines returns the instances that a group's tags say are to be replaced.
func markedMachines(tags aws.AllTags) (ids []string) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if id, isMark := strings.CutPrefix(key, replaceMachineTag); isMark {
			ids = append(ids, id)
		}
	}
	return ids
}

// noteReplacements adds the work that this run or an earlier one was told to do. machines are the group's.
func noteReplacements(c *aws.Client, group *nodeGroupObject, machines []ec2types.Instance) {
	if group.Out.superseded || slices.Contains(c.Run.Replace, group.Name) {
		group.Unfinished = append(group.Unfinished, engine.NeedsReplacement(replaceWork, "asked for"))
		return
	}
	for _, machine := range machines {
		id := *machine.InstanceId
		if slices.Contains(c.Run.Replace, id) && !slices.Contains(group.Out.leaving, id) {
			group.Out.leaving = append(group.Out.leaving, id)
		}
	}
	slices.Sort(group.Out.leaving)
	if len(group.Out.leaving) > 0 {
		group.Unfinished = append(group.Unfinished, engine.NeedsUpdate(machinesWork, group.Out.leaving))
	}
}

// Prepare tells Create which group it is to replace although nothing about that group has changed.
func (g NodeGroup) Prepare(_ context.Context, _ engine.Value[*aws.Client], _ string, current *nodeGroupObject) (NodeGroup, error) {
	if current != nil && current.HasUnfinished(replaceWork) && current.Out.failure == "" {
		g.predecessor = current.Out.arn
	}
	return g, nil
}

// replaceMachines replaces some of a group's machines, one at a time. listed is the group as the plan saw it.
func replaceMachines(ctx context.Context, c *aws.Client, listed nodeGroupObject) error {
	marks := aws.AllTags{}
	for _, id := range listed.Out.leaving {
		marks[replaceMachineTag+id] = "true"
	}
	if len(marks) == 0 {
		return nil
	}
	if err := addTags(ctx, c, listed.Out.arn, marks); err != nil {
		return err
	}
	for _, id := range listed.Out.leaving {
		if err := replaceMachine(ctx, c, listed, id); err != nil {
			return err
		}
		if err := removeTags(ctx, c, listed.Out.arn, replaceMachineTag+id); err != nil {
			return err
		}
	}
	return nil
}

func replaceMachine(ctx context.Context, c *aws.Client, group nodeGroupObject, id string) error {
	machines, err := c.ManagedMachines(ctx)
	if err != nil {
		return err
	}
	remains := func(m ec2types.Instance) bool { return *m.InstanceId == id && !isEnding(m) }
	if !slices.ContainsFunc(machines[string(group.ID)], remains) {
		return nil
	}
	if c.CloudOnly {
		return c.ReplaceMachine(ctx, id)
	}
	kube, err := c.API(ctx)
	if err != nil {
		return err
	}
	before, err := nodesIn(ctx, kube, group.ID)
	if err != nil {
		return err
	}
	if err := drainNodes(ctx, c, kube, group, onMachines(before, []string{id})); err != nil {
		return err
	}
	if err := c.ReplaceMachine(ctx, id); err != nil {
		return err
	}
	return engine.Wait(ctx, "a node in place of "+id, readyLimit, func(ctx context.Context) error {
		now, err := nodesIn(ctx, kube, group.ID)
		if err != nil || len(awsapi.Without(usable(now), namesOf(before))) > 0 {
			return err
		}
		return engine.Transient(errors.New("the group has no new Node that is Ready"))
	})
}
