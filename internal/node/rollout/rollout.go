package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/store"
)

const (
	bootLimit  = 15 * time.Minute
	readyLimit = 5 * time.Minute
	drainLimit = 5 * time.Minute
	callLimit  = 2 * time.Minute
)

// forcedDrainLimit is how long pods get to leave by themselves when a drain is forced.
const forcedDrainLimit = 30 * time.Second

// A Rollout converges one group.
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
	// Reached is the count at which the group last converged, and Survey what the plan knew of the Nodes.
	Reached int
	Survey  Survey

	Fleet        Fleet
	API          API
	ControlPlane ControlPlane
	Store        *store.Store
	Run          *Run
}

// Names returns the names of a group's machines. They never depend on other groups.
func Names(group string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = group + "-" + strconv.Itoa(i+1)
	}
	return names
}

// Converge starts, adds, replaces and removes machines until the group has Count that are joined and up to date.
func (r *Rollout) Converge(ctx context.Context) error {
	if err := r.clearForRestore(ctx); err != nil {
		return err
	}
	machines, err := r.list(ctx)
	if err != nil {
		return err
	}
	names := Names(r.Group, r.Count)
	// All at once, since control planes need each other for a quorum.
	err = Each(slices.Sorted(maps.Keys(machines)), func(name string) error {
		m := machines[name]
		if needed := m.Phase.Member() && slices.Contains(names, name); m.Running || (!needed && !r.mayVote(m)) {
			return nil
		}
		engine.ReportProgress(ctx, "starting "+name)
		if err := r.Fleet.Start(ctx, name); m.Phase != Deleting {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	} else if machines, err = r.list(ctx); err != nil {
		return err
	} else if err := r.prepareControlPlane(ctx, machines); err != nil {
		return err
	}
	outdated := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return r.Hold || !machines[name].Outdated(r.Fingerprint) })
	sound := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(outdated, name) })
	if err := r.bringUpAll(ctx, sound); err != nil {
		return err
	} else if err := r.replace(ctx, outdated, sound); err != nil {
		return err
	} else if err := r.retireSurplus(ctx, names); err != nil {
		return err
	} else if err := r.remark(ctx, names); err != nil || !r.isControlPlane() || r.Hold {
		return err
	}
	return call(ctx, "take kube-proxy's and CoreDNS's versions", func(ctx context.Context) error { return r.ControlPlane.UpgradeAddons(ctx, r.Config) })
}

func (r *Rollout) mayVote(m Machine) bool {
	return r.isControlPlane() && (m.Phase.Member() || m.Phase == Deleting)
}

func (r *Rollout) isControlPlane() bool { return r.Role == nodeconfig.ControlPlane }

// list returns the machines by name, with any correction to a phase recorded.
func (r *Rollout) list(ctx context.Context) (map[string]Machine, error) {
	listed, err := r.Fleet.List(ctx)
	if err != nil {
		return nil, err
	}
	machines, byName := slices.Clone(listed), map[string]Machine{}
	err = Settle(ctx, r.Store, machines)
	for i, m := range machines {
		if byName[m.Name] = m; err == nil && m.Phase != listed[i].Phase {
			err = r.Fleet.SetPhase(ctx, m.Name, m.Phase)
		}
	}
	return byName, err
}

// prepareControlPlane forgets all that are lost, since etcd takes no new member while an old one is dead.
func (r *Rollout) prepareControlPlane(ctx context.Context, machines map[string]Machine) error {
	if serving, err := Serving(ctx, r.Store); !r.isControlPlane() || err != nil {
		return err
	} else if !serving { // the claim passes on only from a machine that is gone
		return r.retireSurplus(ctx, Names(r.Group, r.Count))
	} else if !slices.ContainsFunc(slices.Collect(maps.Values(machines)), func(m Machine) bool { return m.Phase.Member() }) {
		return errors.New(noControlPlanes)
	}
	return engine.Wait(ctx, "etcd to let go of lost members", readyLimit, r.ControlPlane.Forget)
}

// bringUpAll takes control planes one at a time: the first initialises, and etcd takes one new member at once.
func (r *Rollout) bringUpAll(ctx context.Context, names []string) error {
	machines, err := r.list(ctx)
	if err != nil {
		return err
	} else if !r.isControlPlane() {
		return Each(names, func(name string) error { return r.bringUp(ctx, name, machines[name]) })
	}
	// One that is halfway in or out comes first, since it would keep the others out.
	for _, present := range []bool{true, false} {
		for _, name := range names {
			if m, exists := machines[name]; exists == present && err == nil {
				err = r.bringUp(ctx, name, m)
			}
		}
	}
	return err
}

// remark changes the labels and taints of running Nodes.
func (r *Rollout) remark(ctx context.Context, names []string) error {
	earlier := r.Earlier
	if r.isControlPlane() {
		earlier.Taints = slices.DeleteFunc(slices.Clone(earlier.Taints), func(taint string) bool { return taint == nodeconfig.ControlPlaneTaint.ToString() })
	}
	return Each(names, func(name string) error { return r.mark(ctx, name, earlier) })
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
		// Never for Node Ready, which may need an add-on that is installed through this API.
		return engine.Wait(ctx, "the API server to answer /readyz", readyLimit, r.API.Ready)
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

// call makes a request that is safe to repeat, until the API server takes it.
func call(ctx context.Context, what string, request func(context.Context) error) error {
	return engine.Wait(ctx, "the API server to "+what, callLimit, request)
}

// Each runs f on all the names at once. One's failure does not stop another.
func Each(names []string, f func(name string) error) error {
	errs := make([]error, len(names))
	var workers sync.WaitGroup
	for i, name := range names {
		workers.Go(func() {
			// The engine cannot recover a panic on this goroutine.
			defer func() {
				if cause := recover(); cause != nil {
					errs[i] = fmt.Errorf("%s: panic: %v", name, cause)
				}
			}()
			errs[i] = f(name)
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}
