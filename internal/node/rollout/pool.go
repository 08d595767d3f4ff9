package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/engine"
)

// launchLimit bounds the wait for a pool's new machines, which may first wait for an old one's volume.
const launchLimit = 25 * time.Minute

// A Member is one machine of a pool.
type Member struct {
	Instance, Zone string
	Outdated       bool
	// Joined says that it has a Node, and Working that pods can run there.
	Joined, Working bool
}

// A Pool is a group that the provider keeps at a size, by launching machines that join unaided. An error that may pass is Transient.
type Pool interface {
	// Survey returns the machines that are not being terminated, and the size. It may lag behind a write.
	Survey(ctx context.Context) (members []Member, size int, err error)
	Grow(ctx context.Context, size int) error
	Drain(ctx context.Context, instances []string) error
	// Terminate has the machine replaced, unless the pool is to shrink.
	Terminate(ctx context.Context, instance string, shrink bool) error
}

// PoolState returns the state of a pool of workers that has its size and no spares, for a plan to run a rollout on.
func PoolState(policy Policy, size int, members []Member) GroupState {
	state := GroupState{Policy: policy, Size: size, IsPool: true, Capacity: size, Replacing: true}
	for _, m := range members {
		machine := MachineState{Name: m.Instance, Phase: Booting, Running: true, Outdated: m.Outdated, Zone: m.Zone, Working: m.Working}
		if m.Joined {
			machine.Phase = Joined
		}
		state.Machines = append(state.Machines, machine)
	}
	return state
}

// A Refresh replaces a pool's outdated machines, by carrying out the steps that [Next] returns.
type Refresh struct {
	Policy
	Pool Pool
	// Size is the pool's size without spares. It rises with what someone else adds meanwhile.
	Size int
	Run  *Run

	isControlPlane bool
	terminated     []string
	// capacity is the size, spares included, that the surveys and this run's writes have left.
	capacity int
	// anyOutdated says that the last survey found a machine to replace.
	anyOutdated bool
}

// Workers replaces a pool of workers. It may leave spares, where that keeps the zones even; the caller removes those.
func (r *Refresh) Workers(ctx context.Context) error {
	return r.Run.InSharedTurn(ctx, r.MaxGroups, r.takeSteps)
}

// ControlPlane replaces the one machine of a pool in its slot, where the new one takes over the old one's member of etcd.
func (r *Refresh) ControlPlane(ctx context.Context, etcd Etcd, member string) error {
	r.isControlPlane = true
	return r.Run.WithoutMember(ctx, etcd, member, func() error {
		if err := r.takeSteps(ctx); err != nil {
			return err
		}
		return engine.Wait(ctx, member+" to be back in etcd", readyLimit, func(ctx context.Context) error {
			dead, err := etcd.Unhealthy(ctx)
			if slices.Contains(dead, member) {
				return engine.Transient(errors.New("it does not answer"))
			}
			return err
		})
	})
}

func (r *Refresh) takeSteps(ctx context.Context) error {
	for {
		step, err := r.awaitStep(ctx)
		if err != nil && r.anyOutdated && !r.isControlPlane && ctx.Err() == nil {
			return fmt.Errorf("%w; the old machines that are left are still serving, and reverting the spec removes the new", err)
		}
		if err != nil || step.Action == Done {
			return err
		}
		if err := r.replace(ctx, step); err != nil {
			return err
		}
	}
}

// awaitStep takes the steps that only wait for the provider, and returns the first other one, which is Replace or Done.
func (r *Refresh) awaitStep(ctx context.Context) (Step, error) {
	var step Step
	r.anyOutdated = false
	err := engine.Wait(ctx, "new machines to work", launchLimit, func(ctx context.Context) error {
		state, err := r.observe(ctx)
		if err != nil {
			return err
		}
		step = Next(state)
		switch step.Action {
		case Grow:
			r.capacity = step.Capacity
			if err := r.Pool.Grow(ctx, step.Capacity); err != nil {
				return err
			}
			return engine.Transient(errors.New("a spare has been asked for"))
		case Await:
			waiting := cmp.Or(strings.Join(step.Machines, ", "), "a machine that has not been launched")
			return engine.Transient(errors.New("there is no working Node for " + waiting))
		default:
			return nil
		}
	})
	return step, err
}

// observe surveys the pool. The error is Transient while the survey lags behind a termination.
func (r *Refresh) observe(ctx context.Context) (GroupState, error) {
	members, listed, err := r.Pool.Survey(ctx)
	if err != nil {
		return GroupState{}, err
	}
	if slices.ContainsFunc(members, func(m Member) bool { return slices.Contains(r.terminated, m.Instance) }) {
		return GroupState{}, engine.Transient(errors.New("a terminated machine is still listed"))
	}
	if r.capacity > 0 && listed > r.capacity { // An autoscaler has added machines, which stay.
		r.Size += listed - r.capacity
	}
	r.capacity = max(r.capacity, listed)
	r.anyOutdated = slices.ContainsFunc(members, func(m Member) bool { return m.Outdated })

	state := PoolState(r.Policy, r.Size, members)
	state.IsControlPlane = r.isControlPlane
	state.Capacity = listed
	state.Unlisted = r.capacity - listed
	return state, nil
}

func (r *Refresh) replace(ctx context.Context, step Step) error {
	drain := func() error { return r.Pool.Drain(ctx, step.Machines) }
	if err := r.Run.drainAlone(ctx, r.Policy, drain); err != nil {
		return err
	}
	for _, instance := range step.Machines {
		engine.ReportProgress(ctx, "terminating "+instance)
		r.terminated = append(r.terminated, instance)
		shrink := slices.Contains(step.Shrink, instance)
		if shrink {
			r.capacity--
		}
		if err := r.Pool.Terminate(ctx, instance, shrink); err != nil {
			return err
		}
	}
	return nil
}
