package local

import (
	"context"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/tasks/nodegroup"
)

// A fleet implements rollout.Fleet for one group.
type fleet struct {
	groupProvider
	group  string
	record groupRecord
}

func (f fleet) List(ctx context.Context) ([]rollout.Machine, error) {
	byGroup, err := f.Machines(ctx)
	return nodegroup.Judge(f.record, byGroup[f.group]), err
}

func (f fleet) Launch(ctx context.Context, name string) (rollout.Machine, error) {
	wanted := machines.Machine{
		Name:     name,
		Group:    f.group,
		Role:     f.record.Role,
		Image:    f.record.Image,
		UserData: f.record.UserData,
		Version:  f.launch.Version,
	}
	seed := machines.Seed{UserData: f.launch.UserData.Get(), AuthorizedKeys: f.launch.AuthorizedKeys.Get()}
	if err := f.Host.CreateMachine(ctx, wanted, f.launch.Network, seed); err != nil {
		return rollout.Machine{}, err
	}
	if err := f.Start(ctx, name); err != nil {
		return rollout.Machine{}, err
	}
	m, err := f.Host.Machine(ctx, name)
	return m.ToRollout(), err
}

func (f fleet) Start(ctx context.Context, name string) error { return f.Host.StartMachine(ctx, name) }
func (f fleet) Stop(ctx context.Context, name string) error  { return f.Host.StopMachine(ctx, name) }
func (f fleet) Terminate(ctx context.Context, name string) error {
	return f.Host.DeleteMachine(ctx, name)
}

func (f fleet) SetPhase(ctx context.Context, name string, phase rollout.Phase) error {
	return f.Host.SetPhase(ctx, name, phase)
}

func (f fleet) Connect(ctx context.Context, name string) (rollout.Agent, error) {
	return f.Nodes.Agent(ctx, name)
}

func (f fleet) BootID(_ context.Context, name string) (string, error)  { return f.Host.BootID(name) }
func (f fleet) BootLog(_ context.Context, name string) (string, error) { return f.Host.BootLog(name) }
