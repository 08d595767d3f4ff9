package aws

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// MachineStatus returns the API server and the machines. The first of groupTags that a machine has names its group.
func (a *Account) MachineStatus(ctx context.Context, groupTags ...string) (cluster.Status, error) {
	config, err := a.Client.APIConfig(ctx)
	if err != nil {
		return cluster.Status{}, err
	}
	status, nodes := cluster.AskServer(ctx, config)
	nodes = kubeapi.ByInstance(nodes)
	instances, err := a.Client.Machines(ctx)
	if err != nil {
		return cluster.Status{}, err
	}
	warm, err := a.warmMachines(ctx)
	if err != nil {
		return cluster.Status{}, err
	}
	roles := map[string]nodeconfig.Role{}
	for _, group := range a.Request.Spec.Spec.NodeGroups {
		roles[group.Name] = group.Role
	}

	for _, instance := range instances {
		id := *instance.InstanceId
		machine := cluster.MachineStatus{Name: id, State: string(instance.State.Name), Node: nodes[id].Status, Version: nodes[id].Version}
		if slices.Contains(warm, id) {
			machine.State = cluster.Warm
		}
		tags := awsapi.EC2Tags(instance.Tags)
		for _, key := range groupTags {
			machine.Group = cmp.Or(machine.Group, tags[key])
		}
		machine.Address, _ = netip.ParseAddr(sdk.ToString(instance.PrivateIpAddress)) // A machine that is going has none.
		machine.Role = roles[machine.Group]
		machine.CertificatesExpire = cluster.CertificateExpiry(machine.Role, sdk.ToTime(instance.LaunchTime))
		status.Machines = append(status.Machines, machine)
	}
	slices.SortFunc(status.Machines, func(a, b cluster.MachineStatus) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
	})
	return status, nil
}

// warmMachines returns the IDs of the machines that wait in the groups' warm pools, and so are not meant to have a Node.
func (a *Account) warmMachines(ctx context.Context) (ids []string, _ error) {
	for _, group := range a.Request.Spec.Spec.NodeGroups {
		if group.WarmPool == nil {
			continue
		}
		found, err := a.Client.WarmMachines(ctx, group.Name)
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	return ids, nil
}
