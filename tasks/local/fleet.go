package local

import (
	"context"

	"github.com/planner/planner/internal/machines"
	"github.com/planner/planner/internal/rollout"
)

// fleet is one group's machines, as a rollout sees them.
type fleet struct {
	*Client
	group  string
	record groupRecord
	launch Launch
}

func fingerprint(image, userData string) string { return image + "/" + userData }

func toRolloutMachine(m machines.Machine) rollout.Machine {
	return rollout.Machine{Name: m.Name, Instance: m.Instance, Fingerprint: fingerprint(m.Image, m.UserData), Phase: m.Phase, Running: m.Running}
}

func (f fleet) List(ctx context.Context) ([]rollout.Machine, error) {
	all, err := f.Host.Machines(ctx)
	var group []rollout.Machine
	for _, m := range all {
		if m.Group == f.group {
			group = append(group, toRolloutMachine(m))
		}
	}
	return group, err
}

func (f fleet) Launch(ctx context.Context, name string) (rollout.Machine, error) {
	err := f.Host.CreateMachine(ctx,
		machines.Machine{Name: name, Group: f.group, Role: f.record.Role, Image: f.record.Image, UserData: f.record.UserData},
		f.launch.Settings.Network,
		machines.Seed{UserData: f.launch.UserData.Get(), AuthorizedKeys: f.launch.AuthorizedKeys.Get()})
	if err == nil {
		err = f.Start(ctx, name)
	}
	if err != nil {
		return rollout.Machine{}, err
	}
	m, err := f.Host.Machine(ctx, name)
	return toRolloutMachine(m), err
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
