package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

// retireSurplus removes the machines that are not among the wanted, once those can take over.
func (r *Rollout) retireSurplus(ctx context.Context, wanted []string) error {
	machines, err := r.list(ctx)
	surplus := slices.DeleteFunc(slices.Sorted(maps.Keys(machines)), func(name string) bool { return slices.Contains(wanted, name) })
	if err == nil && slices.ContainsFunc(surplus, func(name string) bool { return machines[name].Phase == Joined }) {
		err = r.awaitReady(ctx, wanted)
	}
	if err != nil {
		return err
	}
	return r.retireNamed(ctx, surplus)
}

// retireNamed takes control planes one at a time. Those that are halfway in or out come first, since the others wait for a healthy etcd.
func (r *Rollout) retireNamed(ctx context.Context, names []string) error {
	byName, err := r.list(ctx)
	var unsettled, joined []Machine
	for _, name := range names {
		if m := byName[name]; m.Phase == Joined {
			joined = append(joined, m)
		} else {
			unsettled = append(unsettled, m)
		}
	}
	machines := slices.Concat(unsettled, joined)
	if err != nil || len(machines) == 0 {
		return err
	} else if !r.isControlPlane() {
		return r.retire(ctx, machines)
	}
	for _, m := range machines {
		if m.Phase.Member() {
			if err := r.awaitOthers(ctx, m.Name); err != nil {
				return err
			} else if err := r.Run.snapshot(ctx, r.ControlPlane); err != nil {
				return err
			}
		}
		if err := r.retire(ctx, []Machine{m}); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rollout) awaitOthers(ctx context.Context, leaving string) error {
	return engine.Wait(ctx, "etcd to be healthy without "+leaving, readyLimit, func(ctx context.Context) error { return canSpare(ctx, r.ControlPlane, leaving) })
}

// canSpare returns nil if etcd can do without a control plane. One that is dead already costs no vote.
func canSpare(ctx context.Context, etcd Etcd, leaving string) error {
	dead, err := etcd.Unhealthy(ctx)
	if err != nil || len(dead) == 0 || slices.Contains(dead, leaving) {
		return err
	}
	return engine.Transient(fmt.Errorf("%s does not answer; if it is beyond repair, pass --replace with its machine, as `planner status` names it", strings.Join(dead, ", ")))
}

// retire drains machines and removes them.
func (r *Rollout) retire(ctx context.Context, machines []Machine) error {
	initialised, err := Serving(ctx, r.Store)
	if err != nil {
		return err
	}
	// A machine that is still on record as joining may have joined while planner was away.
	// A stopped one is not drained: its pods are dead, and would never confirm their eviction.
	mayHavePods := func(m Machine) bool { return initialised && m.Running && m.Phase.MayBeNode() }

	// All are cordoned first, so that no pod moves twice.
	for _, m := range machines {
		if !mayHavePods(m) {
			continue
		}
		if m.Phase == Joined {
			if err := r.Fleet.SetPhase(ctx, m.Name, Draining); err != nil {
				return err
			}
		}
		if err := call(ctx, "cordon "+m.Name, func(ctx context.Context) error { return r.API.Cordon(ctx, m.Name, true) }); err != nil {
			return err
		}
	}
	for _, m := range machines {
		if mayHavePods(m) {
			err = r.drainer().drain(ctx, m.Name)
		} else if initialised && m.Phase.MayBeNode() { // It is stopped, and still has its disk.
			err = r.drainer().awaitNoNewcomers(ctx, m.Name)
		}
		if err != nil {
			return err
		}
		if err := r.remove(ctx, m, initialised); err != nil {
			return err
		}
	}
	return nil
}

// remove stops the machine first, or its kubelet could register again, and
// terminates it last, since it is the only record that a Node is to go.
func (r *Rollout) remove(ctx context.Context, m Machine, initialised bool) error {
	engine.ReportProgress(ctx, "removing "+m.Name)
	if err := r.Fleet.SetPhase(ctx, m.Name, Deleting); err != nil {
		return err
	}
	if initialised && r.isControlPlane() {
		if err := engine.Wait(ctx, m.Name+" to leave etcd", readyLimit, func(ctx context.Context) error { return r.ControlPlane.RemoveMember(ctx, m.Name) }); err != nil {
			return err
		}
	}
	if err := r.Fleet.Stop(ctx, m.Name); err != nil {
		return err
	}
	if initialised && (m.Phase.Member() || m.Phase == Deleting) {
		if err := r.unbindVolumes(ctx, m.Name); err != nil {
			return err
		}
	}
	if initialised {
		err := call(ctx, "delete node "+m.Name, func(ctx context.Context) error {
			return errors.Join(r.API.RevokeJoinToken(ctx, m.Instance), r.API.DeleteNode(ctx, m.Name))
		})
		if err != nil {
			return err
		}
	}
	return r.Fleet.Terminate(ctx, m.Name)
}

// forgetVanished clears up after a machine of this name that has gone without planner. Its Node would bar the name.
func (r *Rollout) forgetVanished(ctx context.Context, name string) error {
	if serving, err := Serving(ctx, r.Store); err != nil || !serving {
		return err
	}
	if slices.Contains(Names(r.Group, r.Reached), name) {
		if err := r.unbindVolumes(ctx, name); err != nil {
			return err
		}
	}
	return call(ctx, "delete any old node "+name, func(ctx context.Context) error { return r.API.DeleteNode(ctx, name) })
}

func (r *Rollout) drainer() Drainer {
	return Drainer{API: r.API, Limit: r.DrainLimit, Force: r.Run.ForceDrain, Survey: r.Survey}
}
