package rollout

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
)

// BootAhead launches the machines of a cluster that is yet to be initialised, and has them install their assets.
// They get no credentials. [Rollout.Converge] finds them as if an earlier run had left them, and sees them join.
func (r *Rollout) BootAhead(ctx context.Context) error {
	launched, err := r.list(ctx)
	if err != nil {
		return err
	}
	return Each(Names(r.Group, r.Count), func(name string) error {
		if _, exists := launched[name]; exists {
			return nil
		}
		engine.ReportProgress(ctx, "booting "+name)
		m, err := r.Fleet.Launch(ctx, name)
		if err != nil {
			return err
		}
		handshake := &handshake{Rollout: r, machine: m}
		defer handshake.disconnect()
		return r.explain(ctx, name, engine.Wait(ctx, name+" to boot", bootLimit, handshake.deliverConfig))
	})
}

// deliverConfig returns nil once nodeup has its config. It leaves a machine that has failed to the join, which reports it.
func (h *handshake) deliverConfig(ctx context.Context) error {
	status, err := h.status(ctx)
	switch {
	case err != nil:
		return err
	case status.Error != "":
		return nil
	case status.Stage != nodeconfig.AwaitingConfig:
		return engine.Transient(h.describe(status.Stage))
	}
	if err := h.agent.SendConfig(ctx, h.Config); err != nil {
		return h.reconnectAfter(err)
	}
	return nil
}
