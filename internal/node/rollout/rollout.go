package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/store"
)

// A Rollout converges one [Fleet], by carrying out the steps that [Next] returns.
type Rollout struct {
	Group       string
	Role        nodeconfig.Role
	Count       int
	Fingerprint string
	// Config is the group's node config, as stored.
	Config []byte
	// LabelsAndTaints are the Nodes' labels and taints. Earlier are those that a Node may have from before.
	LabelsAndTaints, Earlier kubeapi.LabelsAndTaints
	GroupSettings
	// Reached is the count at which the group last converged, and Survey is what the plan knew of the Nodes.
	Reached int
	Survey  Survey

	Fleet        Fleet
	API          API
	ControlPlane ControlPlane
	Store        *store.Store
	Run          *Run
}

// Converge starts, adds, replaces and removes machines until the group has Count that are joined and up to date.
func (r *Rollout) Converge(ctx context.Context) error {
	if err := r.clearForRestore(ctx); err != nil {
		return err
	}
	if err := r.steerPods(ctx); err != nil {
		return err
	}
	if err := r.takeSteps(ctx); err != nil {
		return err
	}
	if err := r.updateLabelsAndTaints(ctx); err != nil {
		return err
	}
	if !r.isControlPlane() || r.Hold {
		return nil
	}
	return call(ctx, "take kube-proxy's and CoreDNS's versions", func(ctx context.Context) error {
		return r.ControlPlane.UpgradeAddons(ctx, r.Config)
	})
}

func (r *Rollout) takeSteps(ctx context.Context) error {
	serving, err := Serving(ctx, r.Store)
	if err != nil {
		return err
	}
	state := GroupState{Policy: r.Policy, Size: r.Count, IsControlPlane: r.isControlPlane(), Serving: serving, Prefix: r.Group}
	defer func() {
		if state.Replacing {
			r.Run.endTurn()
		}
	}()
	var last Step
	for {
		machines, err := r.list(ctx)
		if err != nil {
			return err
		}
		state.Machines = r.observe(state, machines)
		step := Next(state)
		if step.Action == Done {
			return nil
		}
		if step.Action == last.Action && slices.Equal(step.Machines, last.Machines) {
			return fmt.Errorf("the step to %s %s has had no effect; apply again", step.Action, strings.Join(step.Machines, ", "))
		}
		if err := r.take(ctx, step, &state, machines); err != nil {
			return err
		}
		state, last = state.After(step), step
	}
}

// observe returns the machines as they are now. Which of them are outdated or dead is settled once, so that a rollout
// never replaces its own new machines, nor one whose certificates have come close to their end since the plan.
func (r *Rollout) observe(state GroupState, machines map[string]Machine) []MachineState {
	earlier := state.byName()
	var observed []MachineState
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		m := machines[name].state(r.Fingerprint)
		if state.Started {
			m.Outdated = m.Outdated && earlier[name].Outdated
			m.Dead = earlier[name].Dead
		}
		observed = append(observed, m)
	}
	return observed
}

// take carries out one step.
func (r *Rollout) take(ctx context.Context, step Step, state *GroupState, machines map[string]Machine) error {
	switch step.Action {
	case Start:
		return r.start(ctx, step.Machines, machines)
	case ForgetLost:
		return r.forgetLost(ctx, *state)
	case BringUp:
		return r.bringUpAll(ctx, step, machines)
	case BeginReplacing:
		return r.beginReplacing(ctx, state)
	case Await:
		if err := r.awaitReady(ctx, step.Machines); err != nil {
			return fmt.Errorf("%w; the old machines are still serving, and reverting the spec removes the new", err)
		}
		return nil
	case Replace:
		return r.replace(ctx, step.Machines)
	case Remove:
		return r.removeAll(ctx, step)
	default:
		return fmt.Errorf("a fleet cannot %s", step.Action)
	}
}

// start starts the machines all at once, since control planes need each other for a quorum.
func (r *Rollout) start(ctx context.Context, names []string, machines map[string]Machine) error {
	return Each(names, func(name string) error {
		engine.ReportProgress(ctx, "starting "+name)
		err := r.Fleet.Start(ctx, name)
		if machines[name].Phase == Deleting { // It may be too far gone to start, and is about to be removed.
			return nil
		}
		return err
	})
}

func (r *Rollout) forgetLost(ctx context.Context, state GroupState) error {
	if !slices.ContainsFunc(state.Machines, func(m MachineState) bool { return m.Phase.Member() }) {
		return errors.New(noControlPlanes)
	}
	return engine.Wait(ctx, "etcd to let go of lost members", readyLimit, r.ControlPlane.Forget)
}

// beginReplacing takes the turn, and notes in the state that it has it and which control planes are dead.
func (r *Rollout) beginReplacing(ctx context.Context, state *GroupState) error {
	if err := r.Run.takeTurn(ctx, r.MaxGroups); err != nil {
		return err
	}
	state.Replacing = true
	if !r.isControlPlane() {
		return nil
	}
	var dead []string
	err := engine.Wait(ctx, "etcd to have a quorum", readyLimit, func(ctx context.Context) (err error) {
		dead, err = r.ControlPlane.Unhealthy(ctx)
		return err
	})
	if err != nil {
		return err
	}
	for i, m := range state.Machines {
		state.Machines[i].Dead = slices.Contains(dead, m.Name)
	}
	return r.Run.snapshot(ctx, r.ControlPlane)
}

// replace gives each machine a successor of its name, and waits until those are ready.
func (r *Rollout) replace(ctx context.Context, names []string) error {
	if err := r.retireNamed(ctx, names); err != nil {
		return err
	}
	if err := r.forEach(names, func(name string) error { return r.launch(ctx, name) }); err != nil {
		return err
	}
	return r.awaitReady(ctx, names)
}

func (r *Rollout) removeAll(ctx context.Context, step Step) error {
	if len(step.WaitFor) > 0 {
		if err := r.awaitReady(ctx, step.WaitFor); err != nil {
			return err
		}
	}
	return r.retireNamed(ctx, step.Machines)
}

func (r *Rollout) isControlPlane() bool { return r.Role == nodeconfig.ControlPlane }

// list returns the machines by name. It records any correction that [Settle] makes to a phase.
func (r *Rollout) list(ctx context.Context) (map[string]Machine, error) {
	listed, err := r.Fleet.List(ctx)
	if err != nil {
		return nil, err
	}
	settled := slices.Clone(listed)
	if err := Settle(ctx, r.Store, settled); err != nil {
		return nil, err
	}
	byName := map[string]Machine{}
	for i, m := range settled {
		byName[m.Name] = m
		if m.Phase == listed[i].Phase {
			continue
		}
		if err := r.Fleet.SetPhase(ctx, m.Name, m.Phase); err != nil {
			return nil, err
		}
	}
	return byName, nil
}

// forEach takes workers all at once, and control planes one at a time: the first initialises, and etcd takes one new member at once.
func (r *Rollout) forEach(names []string, f func(name string) error) error {
	if !r.isControlPlane() {
		return Each(names, f)
	}
	for _, name := range names {
		if err := f(name); err != nil {
			return err
		}
	}
	return nil
}

// updateLabelsAndTaints changes those of the running Nodes. A control plane keeps the taint that kubeadm gave it.
func (r *Rollout) updateLabelsAndTaints(ctx context.Context) error {
	earlier := r.Earlier
	if r.isControlPlane() {
		earlier.Taints = without(earlier.Taints, []string{nodeconfig.ControlPlaneTaint.ToString()})
	}
	return Each(Names(r.Group, r.Count), func(name string) error { return r.mark(ctx, name, earlier) })
}

func (r *Rollout) mark(ctx context.Context, name string, earlier kubeapi.LabelsAndTaints) error {
	if len(earlier.Labels)+len(earlier.Taints)+len(r.LabelsAndTaints.Labels)+len(r.LabelsAndTaints.Taints) == 0 {
		return nil
	}
	return call(ctx, "label and taint "+name, func(ctx context.Context) error { return r.API.Mark(ctx, name, earlier, r.LabelsAndTaints) })
}

// AwaitReady waits for the API server if the group is the control plane, and otherwise for its Nodes.
func (r *Rollout) AwaitReady(ctx context.Context) error {
	return r.awaitReady(ctx, Names(r.Group, r.Count))
}

func (r *Rollout) awaitReady(ctx context.Context, names []string) error {
	if r.isControlPlane() {
		// Node Ready may need an add-on that is installed through this API, so as a rule this does not wait for it.
		err := engine.Wait(ctx, "the API server to answer /readyz", readyLimit, r.API.Ready)
		if err != nil || !r.takesOverPods() {
			return err
		}
	}
	if !r.HasPodNetwork {
		return nil
	}
	return Each(names, func(name string) error {
		bootID, err := r.Fleet.BootID(ctx, name)
		if err != nil {
			return err
		}
		return engine.Wait(ctx, "node "+name+" to be Ready", readyLimit, func(ctx context.Context) error {
			return r.API.NodeReady(ctx, name, bootID)
		})
	})
}
