package aws

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/system"
)

// managedGroupTag is EKS's own, on the machines of a managed group.
const managedGroupTag = "eks:nodegroup-name"

// addSystem reads back the Nodes of the scaling groups and of EKS's managed groups. planner cannot log in to their machines.
func (b *site) addSystem(server contents.Server, cluster *models.Cluster, settled map[string][]engine.Value[struct{}]) {
	if b.Client == nil {
		return
	}
	managed := engine.Lookup(b.cloud, "the managed groups' machines", b.managedMachines)
	contents.AddSystem(b.Builder, server, cluster, contents.System{
		Store: b.Client.Store, Settled: settled,
		Found: engine.Map2(b.scaling, managed, func(groups []scalingGroup, managed []system.Machine) ([]system.Machine, error) {
			return slices.Concat(b.machinesOf(groups), managed), nil
		}),
		List: func(ctx context.Context) ([]system.Machine, error) {
			groups, err := aws.AutoScalingGroup{}.List(ctx, b.Client)
			if err != nil {
				return nil, err
			}
			managed, err := b.managedMachines(ctx, b.Client)
			return slices.Concat(b.machinesOf(groups), managed), err
		},
	})
}

// groupOf returns the group that a scaling group is for. Each control plane has one of its own.
func (b *site) groupOf(scalingGroup string) string {
	for _, group := range b.groups {
		if group.Role == nodeconfig.ControlPlane && slices.Contains(group.Members(), scalingGroup) {
			return group.Name
		}
	}
	return scalingGroup
}

func (b *site) machinesOf(groups []scalingGroup) (machines []system.Machine) {
	for _, group := range groups {
		for _, m := range group.Out.Machines() {
			machines = append(machines, system.Machine{
				Name: m.Name, Group: b.groupOf(group.Name), Stays: true, Running: m.Running, Launched: m.Created,
				Outdated: slices.Contains(group.Out.Held, m.Name),
				Remedy:   "`planner apply --replace " + m.Name + "` replaces its machine",
			})
		}
	}
	return machines
}

func (b *site) managedMachines(ctx context.Context, c *aws.Client) (machines []system.Machine, _ error) {
	if !b.has(func(g models.NodeGroup) bool { return g.Manager == models.Managed }) {
		return nil, nil
	}
	instances, err := c.Machines(ctx)
	for _, instance := range instances {
		tags := awsapi.EC2Tags(instance.Tags)
		if tags[managedGroupTag] == "" {
			continue
		}
		id := *instance.InstanceId
		machines = append(machines, system.Machine{
			// A launch template that the user has supplied lacks planner's tag.
			Name: id, Group: cmp.Or(tags[awsapi.GroupTag], tags[managedGroupTag]), Stays: true,
			Running: instance.State.Name == ec2types.InstanceStateNameRunning, Launched: sdk.ToTime(instance.LaunchTime),
			Remedy: "terminate " + id + ", and EKS launches another",
		})
	}
	return machines, err
}
