package eks

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/system"
)

// system returns what it takes to read back the Nodes of both the scaling groups and the managed groups.
func (b *builder) system(settled map[string][]engine.Value[struct{}]) contents.System {
	scaling := b.System(settled)
	managed := engine.Lookup(b.Cloud, "the managed groups' machines", b.managedMachines)
	all := scaling
	all.Hosted = true
	all.Found = engine.Map2(scaling.Found, managed, func(own, managed []system.Machine) ([]system.Machine, error) {
		return slices.Concat(own, managed), nil
	})
	all.List = func(ctx context.Context) ([]system.Machine, error) {
		own, err := scaling.List(ctx)
		if err != nil {
			return nil, err
		}
		managed, err := b.managedMachines(ctx, b.Client)
		return slices.Concat(own, managed), err
	}
	return all
}

func (b *builder) managedMachines(ctx context.Context, c *aws.Client) (machines []system.Machine, _ error) {
	if !b.HasGroup(isManaged) {
		return nil, nil
	}
	instances, err := c.Machines(ctx)
	for _, instance := range instances {
		tags := awsapi.EC2Tags(instance.Tags)
		if tags[aws.ManagedGroupTag] == "" {
			continue
		}
		id := *instance.InstanceId
		machines = append(machines, system.Machine{
			Name:     id,
			Group:    cmp.Or(tags[awsapi.GroupTag], tags[aws.ManagedGroupTag]), // The user's own launch template lacks planner's tag.
			Stays:    true,
			Running:  instance.State.Name == ec2types.InstanceStateNameRunning,
			Launched: sdk.ToTime(instance.LaunchTime),
			Remedy:   "`planner apply --replace " + id + "` replaces it",
		})
	}
	return machines, err
}
