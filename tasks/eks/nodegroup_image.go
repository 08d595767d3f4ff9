package eks

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/tasks/aws"
)

// RunningGroups are the managed groups that exist, by the name of their task. A replacement that is under way leaves two.
type RunningGroups map[string][]NodeGroup

// FindRunningGroups looks up the groups that have not failed.
func FindRunningGroups(ctx context.Context, c *aws.Client) (RunningGroups, error) {
	groups, err := listNodeGroups(ctx, c)
	running := RunningGroups{}
	for _, group := range groups {
		if group.Out.failure == "" {
			running[group.Name] = append(running[group.Name], group.Spec)
		}
	}
	return running, err
}

// NewestRelease returns the release that an SSM parameter names, or that of a running group if that is later.
func NewestRelease(ctx context.Context, c *aws.Client, parameter string, running []NodeGroup) (string, error) {
	found, err := ssm.NewFromConfig(c.Config).GetParameter(ctx, &ssm.GetParameterInput{Name: &parameter})
	if err != nil {
		return "", fmt.Errorf("reading the newest release from %s: %w", parameter, err)
	}
	release := sdk.ToString(found.Parameter.Value)
	for _, group := range running {
		if isEarlierRelease(release, group.Release.Get()) {
			release = group.Release.Get()
		}
	}
	return release, nil
}

// A TemplateChoice decides which version of planner's own launch template a group must be on.
type TemplateChoice struct {
	Group    string
	Template engine.Value[engine.ID[aws.LaunchTemplate]]
	// Version is the template's newest, as far as the run has come.
	Version engine.Value[int64]
	Machine aws.Machine
	Running engine.Value[[]NodeGroup]
}

// ChooseTemplateVersion returns "" if the group can stay on its version, because at most the machines' tags have changed since.
// Moving to another version would have EKS replace every node.
func ChooseTemplateVersion(ctx context.Context, c *aws.Client, choice TemplateChoice) (string, error) {
	canStay := len(choice.Running.Get()) > 0
	for _, group := range choice.Running.Get() {
		if group.Template.Get() != choice.Template.Get() {
			canStay = false
			continue
		}
		same, err := c.LaunchesLike(ctx, choice.Group, choice.Template.Get(), group.TemplateVersion.Get(), choice.Machine)
		if err != nil && !errors.Is(err, aws.ErrNoTemplateVersion) {
			return "", err
		}
		canStay = canStay && same
	}
	if canStay {
		return "", nil
	}
	newest := strconv.FormatInt(choice.Version.Get(), 10)
	same, err := c.LaunchesLike(ctx, choice.Group, choice.Template.Get(), newest, choice.Machine)
	switch {
	case errors.Is(err, aws.ErrNoTemplateVersion):
		return "", engine.Transient(err)
	case err == nil && !same:
		return "", engine.ErrNotYet
	}
	return newest, err
}
