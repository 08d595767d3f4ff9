package rollout_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
)

// TestMain makes the properties repeatable. The flags -rapid.seed and -rapid.checks still search further.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// drawPolicy returns any policy that a spec may have.
func drawPolicy(t *rapid.T) rollout.Policy {
	policy := rollout.Policy{MaxSurge: rapid.IntRange(0, 4).Draw(t, "maxSurge")}
	policy.MaxUnavailable = rapid.IntRange(max(0, 1-policy.MaxSurge), 3).Draw(t, "maxUnavailable")
	return policy
}

func count(machines []rollout.MachineState, matches func(rollout.MachineState) bool) int {
	return len(slices.DeleteFunc(slices.Clone(machines), func(m rollout.MachineState) bool { return !matches(m) }))
}

func TestAnyFleetEndsWithWhatIsWanted(t *testing.T) {
	phases := []rollout.Phase{
		rollout.Joined, rollout.Draining, rollout.Creating, rollout.Booting, rollout.Joining, rollout.Failed, rollout.Deleting,
	}
	rapid.Check(t, func(t *rapid.T) {
		state := workers(rapid.IntRange(0, 6).Draw(t, "size"), drawPolicy(t))
		state.IsControlPlane = rapid.Bool().Draw(t, "control plane")
		state.Serving = rapid.Bool().Draw(t, "serving")
		state.Hold = rapid.Bool().Draw(t, "hold")
		for _, name := range rollout.Names("w", 9) {
			if !rapid.Bool().Draw(t, name+" exists") {
				continue
			}
			m := rollout.MachineState{Name: name, Phase: rapid.SampledFrom(phases).Draw(t, "phase")}
			m.Running = rapid.Bool().Draw(t, "running")
			m.Outdated = m.Phase.Member() && rapid.Bool().Draw(t, "outdated")
			m.Dead = m.Outdated && state.IsControlPlane && rapid.Bool().Draw(t, "dead")
			m.Resumable = (m.Phase == rollout.Booting || m.Phase == rollout.Joining) && rapid.Bool().Draw(t, "resumable")
			state.Machines = append(state.Machines, m)
		}
		// Each machine takes at most one Replace, and each of the other sorts of step comes at most twice.
		limit, end := state.Size+10, state
		for before, step := range state.Steps() {
			limit--
			if limit < 0 {
				t.Fatalf("it does not end: %s", describe(step))
			}
			end = before.After(step)
		}
		var names []string
		for _, m := range end.Machines {
			names = append(names, m.Name)
			if m.Phase != rollout.Joined || !m.Running || (m.Outdated && !state.Hold) {
				t.Fatalf("it ends with %+v", m)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(names)), rollout.Names("w", state.Size)) {
			t.Fatalf("it ends with %v", names)
		}
	})
}

// A watchedFleet records the launches, and checks the number of machines at each.
type watchedFleet struct {
	fleet
	// most is how many machines there may be at once.
	most int
	// launches are names, and faults the bounds that were broken.
	launches, faults []string
}

func (f *watchedFleet) Launch(ctx context.Context, name string) (rollout.Machine, error) {
	m, err := f.fleet.Launch(ctx, name)
	all, _ := f.List(ctx)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.launches = append(f.launches, name)
	if len(all) > f.most {
		f.faults = append(f.faults, fmt.Sprintf("%s is machine %d of at most %d", name, len(all), f.most))
	}
	return m, err
}

// A watchedEtcd has one dead member, or none, until that is removed. It fails a removal that puts the quorum at risk.
type watchedEtcd struct {
	*testrig.Cluster
	dead []string
}

func (e *watchedEtcd) Unhealthy(context.Context) ([]string, error) { return e.dead, nil }

func (e *watchedEtcd) RemoveMember(ctx context.Context, name string) error {
	isLeaving := func(member string) bool { return member == name }
	e.dead = slices.DeleteFunc(slices.Clone(e.dead), isLeaving)
	left := slices.DeleteFunc(e.Members(), isLeaving)
	if len(e.dead) > 0 || len(left) == 0 {
		return fmt.Errorf("%s left etcd to %v, of which %v are dead", name, left, e.dead)
	}
	if e.Snapshots == 0 {
		return fmt.Errorf("%s left etcd before a snapshot", name)
	}
	return e.Cluster.RemoveMember(ctx, name)
}

// A fleetChange takes a group of sound nodes to another size, while some of them are outdated.
type fleetChange struct {
	group    string
	role     nodeconfig.Role
	from, to int
	policy   rollout.Policy
	outdated []string
	// dead is an outdated control plane that does not answer, if there is one.
	dead []string
}

func drawFleetChange(t *rapid.T) fleetChange {
	c := fleetChange{group: "workers", role: nodeconfig.Worker, policy: drawPolicy(t)}
	sizes := rapid.IntRange(0, 6)
	if rapid.Bool().Draw(t, "control plane") {
		c = fleetChange{group: "control", role: nodeconfig.ControlPlane, policy: rollout.Policy{MaxSurge: 1}}
		sizes = rapid.SampledFrom([]int{1, 3, 5})
	}
	c.from, c.to = sizes.Draw(t, "from"), sizes.Draw(t, "to")
	for _, name := range rollout.Names(c.group, c.from) {
		if rapid.Bool().Draw(t, name+" is outdated") {
			c.outdated = append(c.outdated, name)
		}
	}
	if c.role == nodeconfig.ControlPlane && c.from > 1 && c.from == c.to && len(c.outdated) > 0 && rapid.Bool().Draw(t, "one is dead") {
		c.dead = []string{rapid.SampledFrom(c.outdated).Draw(t, "dead")}
	}
	return c
}

func TestAFleetDoesWhatItsForecastSays(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		change := drawFleetChange(rt)
		var faults []string
		inWorld(t, func(_ *testing.T, w *world) { faults = change.run(w) })
		if len(faults) > 0 {
			rt.Fatalf("%+v:\n%s", change, strings.Join(faults, "\n"))
		}
	})
}

// run makes the change, and returns where it departs from its forecast or its policy.
func (c fleetChange) run(w *world) []string {
	if c.role == nodeconfig.ControlPlane {
		w.expect(c.from, 0)
	} else {
		w.expect(1, c.from)
	}
	for _, name := range c.outdated {
		m := w.machines[name]
		m.Fingerprint = "old"
		w.machines[name] = m
	}
	w.policy, w.fewest = c.policy, c.to
	r := w.rollout(c.group, c.role, c.to)
	watched := &watchedFleet{fleet: fleet{w, c.group, c.role}, most: max(c.from, c.to+c.policy.MaxSurge)}
	r.Fleet, r.ControlPlane = watched, &watchedEtcd{w.cluster, c.dead}

	forecast := rollout.Forecast{Group: c.group, Role: c.role, Count: c.to, GroupSettings: r.GroupSettings}
	forecast.Serving = engine.Known(true)
	forecast.Machines, _ = watched.List(w.t.Context())
	outcome := forecast.Outcome()
	before := maps.Clone(w.machines)

	if err := r.Converge(w.t.Context()); err != nil {
		return []string{err.Error()}
	}
	faults := slices.Concat(watched.faults, w.cluster.Violations, w.undrained)
	compare := func(what string, did, said []string) {
		if !slices.Equal(slices.Sorted(slices.Values(did)), slices.Sorted(slices.Values(said))) {
			faults = append(faults, fmt.Sprintf("it %s %v, and the forecast said %v", what, did, said))
		}
	}
	var gone []string
	for name, m := range before {
		if w.machines[name].Instance != m.Instance {
			gone = append(gone, name)
		}
	}
	compare("removed", gone, slices.Concat(outcome.Replaced, outcome.Drained))
	if len(c.dead) == 0 { // A plan does not ask etcd, so it may count on a spare that proves needless.
		compare("launched", watched.launches, outcome.Launched)
	}
	if c.role == nodeconfig.Worker && w.fewest < c.to-c.policy.MaxUnavailable {
		faults = append(faults, fmt.Sprintf("only %d were serving", w.fewest))
	}
	return faults
}

// A watchedPool records the batches that are drained.
type watchedPool struct {
	*fakePool
	batches [][]string
}

func (p *watchedPool) Drain(ctx context.Context, instances []string) error {
	p.batches = append(p.batches, instances)
	return p.fakePool.Drain(ctx, instances)
}

func TestAPoolDoesWhatItsForecastSays(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		size, policy := rapid.IntRange(1, 8).Draw(rt, "size"), drawPolicy(rt)
		p := &watchedPool{fakePool: newPool(size)}
		for i := range p.members {
			p.members[i].Outdated = rapid.Bool().Draw(rt, "outdated")
		}
		state := rollout.PoolState(policy, size, p.members)
		var batches [][]string
		for _, step := range state.Steps() {
			if step.Action == rollout.Replace {
				batches = append(batches, step.Machines)
			}
		}

		var err error
		synctest.Test(t, func(t *testing.T) {
			err = (&rollout.Refresh{Policy: policy, Pool: p, Size: size, Run: new(rollout.Run)}).Workers(t.Context())
		})
		if err != nil {
			rt.Fatal(err)
		}
		if !slices.EqualFunc(p.batches, batches, slices.Equal) {
			rt.Fatalf("it drained %v, and the forecast said %v", p.batches, batches)
		}
		outdated := count(state.Machines, func(m rollout.MachineState) bool { return m.Outdated })
		if p.size != size || p.launched != outdated || p.fewestWorking < size-policy.MaxUnavailable || p.mostSeen > size+policy.MaxSurge {
			rt.Fatalf("it broke a bound: %+v", p.fakePool)
		}
	})
}
