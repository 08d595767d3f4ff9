package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/engine"
)

// retireNamed drains and removes machines. It takes control planes one at a time, each once etcd can do without it.
func (r *Rollout) retireNamed(ctx context.Context, names []string) error {
	// The list is read afresh, because a long wait may lie between a step's decision and this.
	byName, err := r.list(ctx)
	if err != nil {
		return err
	}
	var machines []Machine
	for _, name := range names {
		if m, exists := byName[name]; exists {
			machines = append(machines, m)
		}
	}
	if !r.isControlPlane() {
		return r.Run.drainAlone(ctx, r.Policy, func() error { return r.retire(ctx, machines) })
	}
	for _, m := range machines {
		if err := r.protectEtcd(ctx, m); err != nil {
			return err
		}
		if err := r.retire(ctx, []Machine{m}); err != nil {
			return err
		}
	}
	return nil
}

// protectEtcd waits until etcd can do without a control plane, and has a snapshot.
func (r *Rollout) protectEtcd(ctx context.Context, leaving Machine) error {
	if !leaving.Phase.Member() {
		return nil
	}
	if err := awaitEtcdWithout(ctx, r.ControlPlane, leaving.Name, readyLimit); err != nil {
		return err
	}
	return r.Run.snapshot(ctx, r.ControlPlane)
}

// awaitEtcdWithout waits until etcd can do without a member. One that is dead already costs no vote.
func awaitEtcdWithout(ctx context.Context, etcd Etcd, leaving string, limit time.Duration) error {
	return engine.Wait(ctx, "etcd to be healthy without "+leaving, limit, func(ctx context.Context) error {
		dead, err := etcd.Unhealthy(ctx)
		if err != nil || len(dead) == 0 || slices.Contains(dead, leaving) {
			return err
		}
		const silent = "%s does not answer; if it is beyond repair, pass --replace with its machine, as `planner status` names it"
		return engine.Transient(fmt.Errorf(silent, strings.Join(dead, ", ")))
	})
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
		if err := r.drainer().cordon(ctx, m.Name); err != nil {
			return err
		}
	}
	for _, m := range machines {
		switch {
		case mayHavePods(m):
			err = r.drainer().drain(ctx, m.Name)
		case initialised && m.Phase.MayBeNode(): // It is stopped, and still has its disk.
			err = r.drainer().awaitOnlyPlannedLosses(ctx, m.Name)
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
		leave := func(ctx context.Context) error { return r.ControlPlane.RemoveMember(ctx, m.Name) }
		if err := engine.Wait(ctx, m.Name+" to leave etcd", readyLimit, leave); err != nil {
			return err
		}
	}
	if err := r.Fleet.Stop(ctx, m.Name); err != nil {
		return err
	}
	if initialised && r.isControlPlane() {
		release := func(ctx context.Context) error { return r.ControlPlane.ReleaseLeases(ctx, m.Name) }
		if err := call(ctx, "release the leases of "+m.Name, release); err != nil {
			return err
		}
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
