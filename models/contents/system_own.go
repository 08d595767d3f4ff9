package contents

import (
	"context"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/system"
)

// OwnMachines are the machines of a provider on which planner itself launches and names each one.
type OwnMachines[M nodes.Machine] struct {
	Store        *store.Store
	ControlPlane rollout.ControlPlane
	// Found are the machines as the run began. List returns them as they are now.
	Found   engine.Value[[]M]
	List    func(context.Context) ([]M, error)
	GroupOf func(M) string
	// Prefix returns what the names of a group's machines start with.
	Prefix func(group string) string
}

// A kubeletRestarter is a control plane that can log in to the cluster's machines.
type kubeletRestarter interface {
	RestartKubelet(ctx context.Context, machine string) error
}

// AddOwnSystem is [AddSystem] for a provider that has [OwnMachines].
func AddOwnSystem[M nodes.Machine](b *nodes.Builder, server Server, own OwnMachines[M]) {
	provider := System{
		Store: own.Store,
		Found: nodes.Pick(own.Found, func(all []M) []system.Machine { return own.describe(b.Cluster, all, b.Cluster.RunOptions) }),
		List: func(ctx context.Context) ([]system.Machine, error) {
			all, err := own.List(ctx)
			// By now the run has replaced the machines that it was told to.
			return own.describe(b.Cluster, all, rollout.RunOptions{}), err
		},
	}
	if restarter, ok := own.ControlPlane.(kubeletRestarter); ok {
		provider.RestartKubelet = restarter.RestartKubelet
	}
	AddSystem(b, server, b.Cluster, provider)
}

func (own OwnMachines[M]) describe(cluster *models.Cluster, all []M, runOptions rollout.RunOptions) (machines []system.Machine) {
	staying := map[string]bool{}
	for _, group := range cluster.Spec.NodeGroups {
		names := rollout.Names(own.Prefix(group.Name), *group.Count)
		replaced := runOptions.ToReplace(group.Name, names)
		for _, name := range names {
			staying[name] = !slices.Contains(replaced, name)
		}
	}
	for _, listed := range all {
		m := listed.ToRollout()
		machines = append(machines, system.Machine{
			Name:    m.Name,
			Group:   own.GroupOf(listed),
			Stays:   m.Phase == rollout.Joined && staying[m.Name],
			Running: m.Running,
			Remedy:  system.LoginRemedy(m.Name, cluster.Spec.Kubernetes.IsK3s()),
		})
	}
	return machines
}
