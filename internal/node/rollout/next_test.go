package rollout_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
)

// machines reads descriptions such as "w-1 old draining". A machine has joined, runs and works, unless a word says otherwise.
func machines(descriptions ...string) (all []rollout.MachineState) {
	for _, description := range descriptions {
		words := strings.Fields(description)
		m := rollout.MachineState{Name: words[0], Phase: rollout.Joined, Running: true, Working: true}
		for _, word := range words[1:] {
			switch word {
			case "old":
				m.Outdated = true
			case "stopped":
				m.Running = false
			case "resumable":
				m.Resumable = true
			case "dead":
				m.Dead = true
			case "idle":
				m.Working = false
			case "east":
				m.Zone = word
			default:
				m.Phase, m.Working = rollout.Phase(word), false
			}
		}
		all = append(all, m)
	}
	return all
}

func workers(size int, policy rollout.Policy, descriptions ...string) rollout.GroupState {
	return rollout.GroupState{Policy: policy, Size: size, Prefix: "w", Serving: true, Machines: machines(descriptions...)}
}

func controlPlanes(size int, serving bool, descriptions ...string) rollout.GroupState {
	state := workers(size, rollout.Policy{MaxSurge: 1}, descriptions...)
	state.Prefix, state.IsControlPlane, state.Serving = "c", true, serving
	return state
}

func pool(size, capacity int, policy rollout.Policy, descriptions ...string) rollout.GroupState {
	state := rollout.PoolState(policy, size, nil)
	state.Capacity, state.Machines = capacity, machines(descriptions...)
	return state
}

func describe(step rollout.Step) string {
	text := strings.TrimSpace(string(step.Action) + " " + strings.Join(step.Machines, " "))
	for _, part := range []struct {
		label string
		names []string
	}{{"remaking", step.Remake}, {"shrinking by", step.Shrink}, {"after", step.WaitFor}} {
		if len(part.names) > 0 {
			text += ", " + part.label + " " + strings.Join(part.names, " ")
		}
	}
	if step.Action == rollout.Grow {
		text += fmt.Sprint(" to ", step.Capacity)
	}
	return text
}

func TestTheStepsOfARollout(t *testing.T) {
	surge := rollout.Policy{MaxSurge: 1}
	slot := pool(1, 1, surge, "a old")
	slot.IsControlPlane = true
	for name, c := range map[string]struct {
		state rollout.GroupState
		want  []string
	}{
		"nothing to do": {workers(2, surge, "w-1", "w-2"), nil},
		"growing":       {workers(3, surge, "w-1"), []string{"bring up w-2 w-3"}},
		"shrinking waits for those that stay": {
			workers(1, surge, "w-1", "w-2", "w-3 draining"),
			[]string{"remove w-3 w-2, after w-1"},
		},
		"only a node that is needed is started": {
			workers(2, surge, "w-1 stopped", "w-2 stopped booting", "w-3 stopped"),
			[]string{"start w-1", "bring up w-2, remaking w-2", "remove w-3, after w-1 w-2"},
		},
		"half-made machines come before missing ones": {
			workers(4, surge, "w-2 failed", "w-3 joining resumable", "w-4 draining"),
			[]string{"bring up w-2 w-3 w-4 w-1, remaking w-2"},
		},
		"a spare is tried before anything is drained": {
			workers(2, surge, "w-1 old", "w-2 old"),
			[]string{"begin replacing", "bring up w-3", "await w-3", "replace w-1", "replace w-2", "remove w-3, after w-1 w-2"},
		},
		"a drain that was begun is finished first": {
			workers(3, rollout.Policy{MaxUnavailable: 2}, "w-1 old", "w-2 old", "w-3 old draining"),
			[]string{"begin replacing", "await", "replace w-3 w-1", "replace w-2"},
		},
		"an outdated spare makes way for a new one": {
			workers(1, surge, "w-1 old", "w-2 old"),
			[]string{"begin replacing", "remove w-2", "bring up w-2", "await w-2", "replace w-1", "remove w-2, after w-1"},
		},
		"a spare that has stopped is started": {
			workers(1, surge, "w-1 old stopped", "w-2 stopped"),
			[]string{"start w-1 w-2", "begin replacing", "await w-2", "replace w-1", "remove w-2, after w-1"},
		},
		"a held group grows and replaces nothing": {
			workers(2, rollout.Policy{MaxSurge: 1, Hold: true}, "w-1 old"),
			[]string{"bring up w-2"},
		},
		"lost members leave etcd before another joins": {
			controlPlanes(3, true, "c-1", "c-3"),
			[]string{"forget lost members", "bring up c-2"},
		},
		"every control plane that may vote is started": {
			controlPlanes(1, true, "c-1", "c-2 stopped", "c-3 stopped deleting"),
			[]string{"start c-2 c-3", "forget lost members", "remove c-3 c-2, after c-1"},
		},
		"a machine that may hold the claim goes before the first boots": {
			controlPlanes(1, false, "c-2 joining"),
			[]string{"remove c-2", "bring up c-1"},
		},
		"a dead control plane goes before a spare joins": {
			controlPlanes(3, true, "c-1 old", "c-2", "c-3 old dead"),
			[]string{
				"forget lost members", "begin replacing", "replace c-3", "bring up c-4", "await c-2 c-3 c-4", "replace c-1",
				"remove c-4, after c-1 c-2 c-3",
			},
		},
		"a pool's spare takes the last machine's place": {
			pool(2, 2, surge, "a old", "b old"),
			[]string{"grow to 3", "await", "replace a", "await", "replace b, shrinking by b"},
		},
		"a pool's idle machines go first, and apart": {
			pool(3, 3, rollout.Policy{MaxUnavailable: 3}, "a old", "b old idle", "c old booting"),
			[]string{"replace c b", "await", "replace a", "await"},
		},
		"a pool does not shrink out of its emptier zone": {
			pool(2, 3, surge, "a old east", "b", "c"),
			[]string{"replace a", "await"},
		},
		"a pool waits for a new machine that does not work yet": {
			pool(1, 2, surge, "a old", "b booting"),
			[]string{"await b", "replace a, shrinking by a"},
		},
		"a pool's control plane gets no spare": {slot, []string{"replace a", "await"}},
	} {
		var steps []string
		for _, step := range c.state.Steps() {
			steps = append(steps, describe(step))
			if len(steps) > 20 {
				break
			}
		}
		testrig.Equal(t, name, steps, c.want)
	}
}

func TestThePlanNamesAHalfMadeMachineThatIsToBeReplaced(t *testing.T) {
	forecast := rollout.Forecast{
		Group:       "w",
		Role:        nodeconfig.Worker,
		Count:       1,
		Fingerprint: "same",
		Machines:    []rollout.Machine{{Name: "w-1", Fingerprint: "same", Phase: rollout.Joining, Running: true}},
	}
	testrig.Equal(t, "the notes if it is resumed", forecast.Verdict(engine.Update, false).Notes, nil)
	forecast.Replace = []string{"w-1"}
	testrig.Equal(t, "the notes", forecast.Verdict(engine.Update, false).Notes, []string{"makes w-1 anew; no node is lost"})
}

// A misfitFleet lists every machine as stale, as a provider would that makes another machine than it is asked for.
type misfitFleet struct{ fleet }

func (f misfitFleet) List(ctx context.Context) ([]rollout.Machine, error) {
	listed, err := f.fleet.List(ctx)
	for i := range listed {
		listed[i].Stale = "of another type"
	}
	return listed, err
}

func TestARolloutDoesNotReplaceItsOwnNewMachines(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(1, 2)
		r := w.rollout("workers", nodeconfig.Worker, 2)
		r.Fleet = misfitFleet{fleet{w, "workers", nodeconfig.Worker}}
		testrig.Must(t, r.Converge(t.Context()))
		testrig.Equal(t, "the launches, with the first three and a spare", w.launched, 6)
	})
}
