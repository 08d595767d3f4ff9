package aws

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// ManagedGroupTag is what EKS puts on the machines of a managed group, with the group's name in EKS.
const ManagedGroupTag = "eks:nodegroup-name"

// ManagedMachines returns the machines of the managed groups, by the group's name in EKS.
func (c *Client) ManagedMachines(ctx context.Context) (map[string][]types.Instance, error) {
	if !c.OnEKS() {
		return nil, nil
	}
	instances, err := c.Machines(ctx)
	byGroup := map[string][]types.Instance{}
	for _, instance := range instances {
		if group := ec2Tags(instance.Tags)[ManagedGroupTag]; group != "" {
			byGroup[group] = append(byGroup[group], instance)
		}
	}
	return byGroup, err
}

// ReplaceMachine terminates a machine, and has its scaling group launch another.
func (c *Client) ReplaceMachine(ctx context.Context, instance string) error {
	return c.terminate(ctx, instance, false)
}

// RemoveMachine terminates a machine, and makes its scaling group smaller by one.
func (c *Client) RemoveMachine(ctx context.Context, instance string) error {
	return c.terminate(ctx, instance, true)
}

// RetagMachines changes the tags of a group's running machines in place.
func (c *Client) RetagMachines(ctx context.Context, group string, wanted Tags) error {
	return c.retagMachines(ctx, group, wanted)
}

// LaunchesLike reports whether a version of a group's launch template differs from a Machine at most in its tags.
func (c *Client) LaunchesLike(
	ctx context.Context, group string, template engine.ID[LaunchTemplate], version string, wanted Machine,
) (bool, error) {
	in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: new(string(template)), Versions: []string{version}}
	answer, err := c.ec2().DescribeLaunchTemplateVersions(ctx, in)
	if awsapi.UnlessMissing(err) != nil {
		return false, err
	}
	versions := awsapi.OrZero(answer).LaunchTemplateVersions
	if len(versions) == 0 {
		return false, fmt.Errorf("%s has no version %s: %w", template, version, ErrNoTemplateVersion)
	}
	found := readMachine(versions[0])
	foreign, err := c.foreignWork(group, found, versions[0])
	if err != nil || len(foreign) > 0 {
		return false, err
	}
	found.MachineTags = wanted.MachineTags
	return len(engine.Diff(LaunchTemplate{Machine: found}, LaunchTemplate{Machine: wanted})) == 0, nil
}

// ErrNoTemplateVersion marks a version of a launch template that has been deleted, or that EC2 does not list yet.
var ErrNoTemplateVersion = errors.New("EC2 does not list it")
