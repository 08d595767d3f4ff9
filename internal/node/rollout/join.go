package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
)

const logTailLines = 25

// A bootFailure is a machine's own report that it will not join.
type bootFailure struct{ nodeconfig.Status }

func (f bootFailure) Error() string { return f.Status.Error }

func (r *Rollout) bringUpAll(ctx context.Context, step Step, machines map[string]Machine) error {
	return r.forEach(step.Machines, func(name string) error {
		m, exists := machines[name]
		switch {
		case !exists:
			return r.launch(ctx, name)
		case slices.Contains(step.Remake, name):
			return r.remake(ctx, m)
		case m.Phase == Draining:
			return r.takeBack(ctx, name)
		}
		// An earlier run left it. If it has failed meanwhile, a new machine gets one more chance.
		err := r.resume(ctx, m)
		if errors.As(err, &bootFailure{}) {
			return r.remake(ctx, m)
		}
		return r.explain(ctx, name, err)
	})
}

// launch makes a new machine, and sees it join.
func (r *Rollout) launch(ctx context.Context, name string) error {
	if err := r.forgetVanished(ctx, name); err != nil {
		return err
	}
	engine.ReportProgress(ctx, "booting "+name)
	m, err := r.Fleet.Launch(ctx, name)
	if err != nil {
		return err
	}
	return r.explain(ctx, name, r.join(ctx, m, false))
}

func (r *Rollout) remake(ctx context.Context, m Machine) error {
	if err := r.retire(ctx, []Machine{m}); err != nil {
		return err
	}
	return r.launch(ctx, m.Name)
}

// takeBack is for a node that was on its way out, and is wanted again.
func (r *Rollout) takeBack(ctx context.Context, name string) error {
	if err := call(ctx, "uncordon "+name, func(ctx context.Context) error { return r.API.Cordon(ctx, name, false) }); err != nil {
		return err
	}
	return r.Fleet.SetPhase(ctx, name, Joined)
}

func (r *Rollout) resume(ctx context.Context, m Machine) error {
	if !m.Running {
		engine.ReportProgress(ctx, "starting "+m.Name)
		if err := r.Fleet.Start(ctx, m.Name); err != nil {
			return err
		}
	}
	return r.join(ctx, m, true)
}

// join sees a booting machine through nodeup, and records the result. Only a
// machine that can be thrown away yields a bootFailure.
func (r *Rollout) join(ctx context.Context, m Machine, resumed bool) error {
	initialised, err := Serving(ctx, r.Store)
	if err != nil {
		return err
	}
	if !initialised && r.Role != nodeconfig.ControlPlane {
		return errors.New("the cluster has not been initialised")
	}
	// A control plane that has begun to join may be an etcd member. Only its own nodeup can undo that.
	mayBeInEtcd := initialised && r.Role == nodeconfig.ControlPlane
	handshake := &handshake{Rollout: r, machine: m, initialise: !initialised, mayRerun: resumed && mayBeInEtcd && m.Phase == Joining}
	defer handshake.disconnect()
	err = engine.Wait(ctx, m.Name+" to join", bootLimit, handshake.advance)
	if failure, ok := errors.AsType[bootFailure](err); ok {
		if mayBeInEtcd && handshake.machine.Phase == Joining {
			return errors.New(failure.Error())
		}
		return errors.Join(err, r.Fleet.SetPhase(ctx, m.Name, Failed))
	}
	if err != nil {
		return err
	}

	err = call(ctx, "revoke the token of "+m.Name, func(ctx context.Context) error { return r.API.RevokeJoinToken(ctx, m.Instance) })
	if err != nil {
		return err
	}
	if err := r.mark(ctx, m.Name, r.unwantedAtJoin()); err != nil {
		return err
	}
	if !initialised {
		if err := r.finishInitialising(ctx, m); err != nil {
			return err
		}
	}
	engine.ReportProgress(ctx, m.Name+" has joined")
	return r.Fleet.SetPhase(ctx, m.Name, Joined)
}

func (r *Rollout) finishInitialising(ctx context.Context, m Machine) error {
	record, _, err := initialisationRecord.Read(ctx, r.Store)
	if err != nil {
		return err
	}
	if record.Restore != "" {
		if err := r.finishRestoring(ctx, m); err != nil {
			return err
		}
	}
	return initialisationRecord.Write(ctx, r.Store, initialisation{Machine: m.Name, Instance: m.Instance, Done: true})
}

// finishRestoring corrects what the snapshot says of the machines.
func (r *Rollout) finishRestoring(ctx context.Context, m Machine) error {
	if err := r.unbindVolumes(ctx, m.Name); err != nil {
		return err
	}
	return call(ctx, "match its Nodes to the machines", r.ControlPlane.Resync)
}

// explain adds the end of the machine's log to a failed boot.
func (r *Rollout) explain(ctx context.Context, name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	log, logErr := r.Fleet.BootLog(ctx, name)
	if logErr != nil {
		return fmt.Errorf("%s did not join: %w; its log cannot be read: %w", name, err, logErr)
	}
	lines := strings.Split(strings.TrimSpace(log), "\n")
	tail := strings.Join(lines[max(0, len(lines)-logTailLines):], "\n  | ")
	return fmt.Errorf("%s did not join: %w\n  The end of its log (`planner logs %s` has it all):\n  | %s", name, err, name, tail)
}
