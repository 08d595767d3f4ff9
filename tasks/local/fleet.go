package local

import (
	"context"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
)

// fleet is one group's machines, as a rollout sees them.
type fleet struct {
	*Client
	group  string
	record groupRecord
	launch Launch
}

func (f fleet) List(ctx context.Context) ([]rollout.Machine, error) {
	all, err := f.Host.Machines(ctx)
	var group []rollout.Machine
	for _, m := range all {
		if m.Group == f.group {
			group = append(group, f.record.Judge(m.ToRollout(), m.Role))
		}
	}
	return group, err
}

func (f fleet) Launch(ctx context.Context, name string) (rollout.Machine, error) {
	err := f.Host.CreateMachine(ctx,
		machines.Machine{Name: name, Group: f.group, Role: f.record.Role, Image: f.record.Image, UserData: f.record.UserData, Version: f.launch.Version},
		f.launch.Network,
		machines.Seed{UserData: f.launch.UserData.Get(), AuthorizedKeys: f.launch.AuthorizedKeys.Get()})
	if err == nil {
		err = f.Start(ctx, name)
	}
	if err != nil {
		return rollout.Machine{}, err
	}
	m, err := f.Host.Machine(ctx, name)
	return f.record.Judge(m.ToRollout(), m.Role), err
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
