package rollout

import (
	"cmp"
	"maps"
	"slices"
)

// An Action is the sort of a [Step].
type Action string

// The actions, in the order in which a rollout comes to them.
const (
	// Start turns stopped machines on.
	Start Action = "start"
	// ForgetLost takes out of etcd the members whose machines have gone.
	ForgetLost Action = "forget lost members"
	// BringUp makes a node under each name: it launches a machine, resumes one, or takes back one that was being drained.
	BringUp Action = "bring up"
	// BeginReplacing waits for the group's turn to replace machines. For control planes it also finds the dead, and takes a snapshot.
	BeginReplacing Action = "begin replacing"
	// Grow raises a pool's capacity.
	Grow Action = "grow"
	// Await waits for machines to take pods.
	Await Action = "await"
	// Replace drains and terminates machines, and has new ones take their places.
	Replace Action = "replace"
	// Remove drains and terminates machines for good.
	Remove Action = "remove"
	// Done says that no step is left.
	Done Action = "done"
)

// A Step is the next thing that a rollout does.
type Step struct {
	Action Action
	// Machines are the names that the step acts on, in order.
	Machines []string
	// Remake is for BringUp. These machines can never join, so they are removed and launched again.
	Remake []string
	// Capacity is what Grow raises the pool to.
	Capacity int
	// Spares is for Replace. It counts the spares that carry the load meanwhile.
	Spares int
	// Shrink is for Replace in a pool. These machines get no successor, because a spare has taken their place.
	Shrink []string
	// WaitFor is for Remove. These machines must be ready to take over first.
	WaitFor []string
}

// Next decides a rollout's next step. It does no I/O and reads no clock.
//
// [Rollout] and [Refresh] carry the steps out. A plan runs them on a model of the machines, with [GroupState.Steps].
func Next(g GroupState) Step {
	// The first rule that has a step decides. So nothing is drained while an earlier rule has work left.
	rules := []func(GroupState) (Step, bool){
		startStopped,
		prepareEtcd,
		bringUpWanted,
		beginReplacing,
		replaceDead,
		addSpares,
		awaitNew,
		replaceBatch,
		removeSurplus,
	}
	for _, rule := range rules {
		if step, found := rule(g); found {
			return step
		}
	}
	return Step{Action: Done}
}

// startStopped starts the nodes that the rollout relies on, and every control plane that may still have a vote in etcd.
func startStopped(g GroupState) (Step, bool) {
	if g.IsPool || g.Started {
		return Step{}, false
	}
	wanted, spares := g.wanted(), g.spares()
	stopped := g.namesOf(func(m MachineState) bool {
		if m.Running {
			return false
		}
		if g.IsControlPlane {
			return m.Phase.Member() || m.Phase == Deleting
		}
		isGoodSpare := slices.Contains(spares, m.Name) && !m.Outdated
		return m.Phase.Member() && (slices.Contains(wanted, m.Name) || isGoodSpare)
	})
	return Step{Action: Start, Machines: stopped}, len(stopped) > 0
}

// prepareEtcd clears the way for a new control plane. etcd takes no new member while a lost one is on its list,
// and before there is an etcd, the claim to initialise the cluster passes on only from a machine that is gone.
func prepareEtcd(g GroupState) (Step, bool) {
	if g.IsPool || !g.IsControlPlane || g.Prepared {
		return Step{}, false
	}
	if g.Serving {
		return Step{Action: ForgetLost}, true
	}
	return removeSurplus(g)
}

// bringUpWanted fills each of the group's own places that has neither a good node nor an outdated one.
func bringUpWanted(g GroupState) (Step, bool) {
	return g.bringUp(without(g.wanted(), names(g.outdated())))
}

func beginReplacing(g GroupState) (Step, bool) {
	return Step{Action: BeginReplacing}, !g.Replacing && len(g.outdated()) > 0
}

// replaceDead replaces an outdated control plane that does not answer, and that would keep a spare out of etcd.
func replaceDead(g GroupState) (Step, bool) {
	for _, m := range g.outdated() {
		if m.Dead {
			return Step{Action: Replace, Machines: []string{m.Name}}, true
		}
	}
	return Step{}, false
}

// addSpares adds the machines that carry the load while the outdated ones are replaced.
func addSpares(g GroupState) (Step, bool) {
	if g.IsPool {
		capacity := g.Size + g.surge(len(g.outdated()))
		return Step{Action: Grow, Capacity: capacity}, g.Capacity < capacity
	}
	spares, machines := g.spares(), g.byName()
	stale := slices.DeleteFunc(slices.Clone(spares), func(name string) bool { return !machines[name].Outdated })
	if len(stale) > 0 {
		return Step{Action: Remove, Machines: g.unsettledFirst(stale)}, true
	}
	return g.bringUp(spares)
}

// awaitNew makes the spares a trial of the new settings: nothing is drained until every up-to-date machine takes pods.
func awaitNew(g GroupState) (Step, bool) {
	outdated := g.outdated()
	if g.IsPool {
		working := g.namesOf(func(m MachineState) bool { return !m.Outdated && m.Working })
		waiting := g.namesOf(func(m MachineState) bool { return !m.Outdated && !m.Working })
		return Step{Action: Await, Machines: waiting}, len(working) < g.Capacity-len(outdated)
	}
	upToDate := slices.Concat(without(g.wanted(), names(outdated)), g.spares())
	return Step{Action: Await, Machines: upToDate}, len(outdated) > 0 && !g.SparesReady
}

// replaceBatch replaces as many outdated machines as the spares and MaxUnavailable make up for.
func replaceBatch(g GroupState) (Step, bool) {
	outdated := g.outdated()
	if len(outdated) == 0 {
		return Step{}, false
	}
	step := Step{Action: Replace, Spares: g.surge(len(outdated))}
	size := min(len(outdated), max(1, step.Spares+g.MaxUnavailable))
	switch {
	case g.IsPool && g.IsControlPlane:
		step.Machines = names(outdated[:1])
	case g.IsPool:
		step.Machines = poolBatch(outdated, size)
		step.Shrink = g.shrinking(step.Machines, len(outdated))
	default:
		step.Machines = g.unsettledFirst(names(outdated))[:size]
	}
	return step, true
}

// poolBatch takes first the machines that never joined, and then those that take no pods. They cost nothing, and go apart from the rest.
func poolBatch(outdated []MachineState, size int) []string {
	rank := func(m MachineState) int {
		switch {
		case m.Working:
			return 2
		case m.Phase.Member():
			return 1
		}
		return 0
	}
	slices.SortFunc(outdated, func(a, b MachineState) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
	working := outdated[0].Working
	return names(slices.DeleteFunc(outdated[:size], func(m MachineState) bool { return m.Working != working }))
}

// shrinking returns the machines of a pool's batch that need no successor, since fewer spares will do from then on.
//
// The pool shrinks only out of its fullest zone, or the provider would even the zones out with no drain.
// A machine of another zone is replaced, and the caller of [Refresh.Workers] removes the spare that is left.
func (g GroupState) shrinking(batch []string, outdated int) []string {
	inZone := map[string]int{}
	for _, m := range g.Machines {
		inZone[m.Zone]++
	}
	machines := g.byName()
	capacity := g.Capacity + g.Unlisted
	var shrinking []string
	for _, name := range batch {
		m := machines[name]
		outdated--
		keepsBalance := !m.Phase.Member() || inZone[m.Zone] == slices.Max(slices.Collect(maps.Values(inZone)))
		if keepsBalance && capacity > g.Size+g.surge(outdated) {
			shrinking = append(shrinking, name)
			capacity--
		}
		inZone[m.Zone]--
	}
	return shrinking
}

// removeSurplus removes the machines that are not wanted, spares included.
func removeSurplus(g GroupState) (Step, bool) {
	if g.IsPool {
		return Step{}, false
	}
	surplus := without(slices.Sorted(slices.Values(names(g.Machines))), g.wanted())
	step := Step{Action: Remove, Machines: g.unsettledFirst(surplus)}
	machines := g.byName()
	if slices.ContainsFunc(surplus, func(name string) bool { return machines[name].Phase == Joined }) {
		step.WaitFor = g.wanted()
	}
	return step, len(surplus) > 0
}

// bringUp returns the step for those of some places that have no joined machine.
// A machine that is halfway in or out comes first, since a control plane in that state would keep the others out of etcd.
func (g GroupState) bringUp(places []string) (Step, bool) {
	machines := g.byName()
	step := Step{Action: BringUp}
	var empty []string
	for _, name := range places {
		m, exists := machines[name]
		switch {
		case !exists:
			empty = append(empty, name)
		case m.Phase == Joined:
		case m.Phase == Draining || m.Resumable:
			step.Machines = append(step.Machines, name)
		default:
			step.Machines = append(step.Machines, name)
			step.Remake = append(step.Remake, name)
		}
	}
	step.Machines = append(step.Machines, empty...)
	return step, len(step.Machines) > 0
}

// unsettledFirst puts the machines that are halfway in or out ahead of the joined ones, which wait for a healthy etcd.
func (g GroupState) unsettledFirst(names []string) []string {
	machines := g.byName()
	var unsettled, joined []string
	for _, name := range names {
		if machines[name].Phase == Joined {
			joined = append(joined, name)
		} else {
			unsettled = append(unsettled, name)
		}
	}
	return append(unsettled, joined...)
}
