package machines

import (
	"context"
	"errors"
	"fmt"

	"github.com/planner/planner/internal/state/store"
)

const processes store.Table[process] = "processes"

// A process is one that outlives planner. Its start time and the host's boot tell it from a later one with its PID.
type process struct {
	PID      int      `json:"pid"`
	Started  uint64   `json:"started"`
	HostBoot string   `json:"hostBoot"`
	Cgroups  []string `json:"cgroups"`
	// Stopping is set once a shutdown has begun on it. From then on it does not count as running.
	Stopping bool `json:"stopping,omitempty"`
}

// pid returns zero unless the process is alive and on the cluster's network.
func (h *Host) pid(ctx context.Context, name string) (int, error) {
	p, found, err := processes.Row(name).Read(ctx, h.Records)
	if err != nil || !found || p.Stopping || !h.namespaceExists() {
		return 0, err
	}
	if alive, err := p.alive(); !alive {
		return 0, err
	}
	return p.PID, nil
}

func (h *Host) running(ctx context.Context, name string) (bool, error) {
	pid, err := h.pid(ctx, name)
	return pid != 0, err
}

// stop kills a process, if it runs, and removes what it leaves.
func (h *Host) stop(ctx context.Context, name string) error {
	p, found, err := processes.Row(name).Read(ctx, h.Records)
	if err != nil || !found {
		return err
	}
	if err := p.kill(); err != nil {
		return fmt.Errorf("stopping %s: %w", name, err)
	}
	return processes.Row(name).Delete(ctx, h.Records)
}

func (h *Host) stopAll(ctx context.Context) error {
	all, err := processes.ReadAll(ctx, h.Records)
	for name := range all {
		err = errors.Join(err, h.stop(ctx, name))
	}
	return err
}
