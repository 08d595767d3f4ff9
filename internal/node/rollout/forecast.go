package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/node/nodeconfig"
)

const (
	noControlPlanes = "the cluster has been initialised, and this group has none of its control planes; " +
		"an empty cluster is never started in its place. If the group was renamed, give it its name back; " +
		"if its machines are gone, `planner restore` rebuilds them from a snapshot"
	noQuorum = "etcd has no quorum with %d of its %d control planes, so none can join; `planner restore` rebuilds them from a snapshot"
)

// A Forecast is a change to a fleet, as a plan sees it. What it says comes from the steps that the apply will take.
type Forecast struct {
	// Name is the group's name in the spec, and Group is what the names of its machines start with.
	Name, Group string
	Role        nodeconfig.Role
	Count       int
	// Fingerprint matches no machine while it is not known. Causes are the group's fields that it follows from.
	Fingerprint string
	Causes      []string
	// Replace names the machines that the run is told to replace.
	Replace []string
	GroupSettings
	Progress
	Machines []Machine
	Survey   Survey
}

// An Outcome says what a rollout does to a fleet's machines.
type Outcome struct {
	// Launched are all the new machines, successors and spares included, in the order of their launch.
	Launched []string
	// Replaced are outdated nodes that get a successor. Remade are wanted too, but never joined or were half deleted.
	Replaced, Remade []string
	// Drained and Undrained are the machines that go for good.
	Drained, Undrained []string
}

// state returns what the rollout will start from.
func (f Forecast) state() GroupState {
	state := GroupState{
		Policy:         f.Policy,
		Size:           f.Count,
		IsControlPlane: f.Role == nodeconfig.ControlPlane,
		Serving:        f.Serving.IsKnown() && f.Serving.Get(),
		Prefix:         f.Group,
	}
	if f.restore().Snapshot != "" { // A restore deletes the present machines first.
		return state
	}
	for _, m := range f.Machines {
		if slices.Contains(f.Replace, m.Name) {
			m.Stale = MarkedForReplacement
		}
		state.Machines = append(state.Machines, m.state(f.Fingerprint))
	}
	return state
}

// Outcome runs the rollout on a model of the machines.
func (f Forecast) Outcome() Outcome {
	var outcome Outcome
	start := f.state()
	wanted := start.wanted()
	for state, step := range start.Steps() {
		machines := state.byName()
		for _, name := range step.Machines {
			m, exists := machines[name]
			renews := step.Action == Replace || slices.Contains(step.Remake, name)
			goes := renews || step.Action == Remove
			switch {
			case !goes || slices.Contains(outcome.Launched, name): // It stays, or it is a spare of this rollout's own.
			case step.Action == Replace:
				outcome.Replaced = append(outcome.Replaced, name)
			case slices.Contains(wanted, name):
				outcome.Remade = append(outcome.Remade, name)
			case m.Running && m.Phase.MayBeNode():
				outcome.Drained = append(outcome.Drained, name)
			default:
				outcome.Undrained = append(outcome.Undrained, name)
			}
			if renews || (step.Action == BringUp && !exists) {
				outcome.Launched = append(outcome.Launched, name)
			}
		}
	}
	return outcome
}

// Added returns those of an outcome's new machines whose names no machine has now.
func (f Forecast) Added(outcome Outcome) []string { return without(outcome.Launched, f.names()) }

func (f Forecast) names() []string {
	var names []string
	for _, m := range f.Machines {
		names = append(names, m.Name)
	}
	return names
}

// Verdict says what becomes of each machine, and keeps the control plane from being lost.
func (f Forecast) Verdict(action engine.Action, destroy bool) engine.Verdict {
	var verdict engine.Verdict
	if destroy {
		addNote(&verdict, "deletes %s, with all data", f.names())
		return verdict
	}
	if f.restore().Snapshot != "" {
		return f.restoreVerdict()
	}
	if action == engine.Delete {
		f.Count = 0
	}
	state, outcome := f.state(), f.Outcome()
	if f.Hold {
		held := state.namesOf(func(m MachineState) bool { return m.Outdated })
		addNote(&verdict, "holds back the replacement of %s", without(held, slices.Concat(outcome.Drained, outcome.Undrained)))
	}
	if len(outcome.Replaced) > 0 {
		verdict.Notes = append(verdict.Notes, state.ReplacementNote(slices.Sorted(slices.Values(outcome.Replaced))))
		verdict.Notes = append(verdict.Notes, f.TogetherNotes()...)
		verdict.Because = append(slices.Clone(f.Causes), "replace")
	}
	addNote(&verdict, "drains and removes %s", outcome.Drained)
	addNote(&verdict, "removes %s, where no pod is running", outcome.Undrained)
	addNote(&verdict, "makes %s anew; no node is lost", outcome.Remade)
	f.reviewCluster(&verdict, action, outcome)
	f.reviewData(&verdict, outcome)
	return verdict
}

// addNote adds a note about some machines, unless there are none.
func addNote(verdict *engine.Verdict, format string, names []string) {
	if len(names) > 0 {
		verdict.Notes = append(verdict.Notes, fmt.Sprintf(format, strings.Join(slices.Sorted(slices.Values(names)), ", ")))
	}
}

// lost returns the wanted machines that the group once had, and that have gone without planner.
func (f Forecast) lost() []string {
	return without(Names(f.Group, min(f.Count, f.Reached)), f.names())
}

// reviewCluster says what the change means for the cluster as a whole.
func (f Forecast) reviewCluster(verdict *engine.Verdict, action engine.Action, outcome Outcome) {
	state := f.state()
	nodes := len(state.namesOf(func(m MachineState) bool { return m.Phase.Member() }))
	inEtcd := state.IsControlPlane && state.Serving && !f.Destroying
	switch {
	case action == engine.Delete && state.IsControlPlane:
		verdict.Refusal = "the control plane goes only with `planner destroy`"
	case action == engine.Delete:
		verdict.Losses = append(verdict.Losses, loss.RemovedGroup(f.Name))
	case f.LastWorkers && f.Count == 0 && nodes > 0:
		verdict.Losses = append(verdict.Losses, loss.LastWorkers(f.Name))
	case inEtcd && nodes == 0:
		verdict.Refusal = noControlPlanes
	case inEtcd && nodes <= f.Reached/2 && !f.Unfinished:
		verdict.Blocker = fmt.Sprintf(noQuorum, nodes, f.Reached)
	case inEtcd:
		addNote(verdict, "takes %s out of etcd, and joins a new machine to the others in its place", f.lost())
		verdict.Refusal = f.checkUpgrade()
	case !state.IsControlPlane && len(outcome.Launched) > 0:
		verdict.Refusal = f.CheckCeiling()
	}
}

// reviewData says what goes with the machines that go, and what has gone with the lost ones.
func (f Forecast) reviewData(verdict *engine.Verdict, outcome Outcome) {
	going := slices.Concat(outcome.Replaced, outcome.Remade, outcome.Drained, outcome.Undrained)
	var nodes []string
	emptied := f.lost()
	for _, m := range f.Machines {
		if !slices.Contains(going, m.Name) {
			continue
		}
		emptied = append(emptied, m.Name)
		// A machine that is being deleted is past saving, and its losses had consent when that began.
		if m.Phase.MayBeNode() {
			nodes = append(nodes, m.Name)
		}
	}
	f.Survey.Review(verdict, nodes)
	if len(nodes) > 0 {
		f.Survey.NoteFailure(verdict)
	}
	for _, name := range emptied {
		for _, volume := range loss.BoundOnlyTo(f.Survey.Survey, name) {
			const note = "makes the claim of PersistentVolume/%s Lost, so that no pod starts without the data of %s"
			verdict.Notes = append(verdict.Notes, fmt.Sprintf(note, volume, name))
		}
	}
}

func (f Forecast) restore() Restore {
	if !f.Restore.IsKnown() {
		return Restore{}
	}
	return f.Restore.Get()
}

func (f Forecast) restoreVerdict() engine.Verdict {
	names, restore := f.names(), f.restore()
	anyMember := slices.ContainsFunc(f.Machines, func(m Machine) bool { return m.Phase.Member() })
	verdict := engine.Verdict{Notes: []string{RestoreNote(restore.Snapshot, anyMember)}}
	if !restore.Begun && len(names) > 0 {
		verdict.Losses = slices.Concat(loss.Restore(SnapshotTime(restore.Snapshot), names), loss.VolumesOn(f.Survey.Survey, names))
	}
	return verdict
}

// ReplacementNote tells a plan's reader which machines are replaced, and at what pace. The first batch sets the pace.
func (g GroupState) ReplacementNote(replaced []string) string {
	var first Step
	for _, step := range g.Steps() {
		if step.Action == Replace {
			first = step
			break
		}
	}
	pace := fmt.Sprintf("%d at a time", len(first.Machines))
	if first.Spares > 0 {
		pace += fmt.Sprintf(" with %d spare", first.Spares)
	}
	if g.IsControlPlane {
		pace += ", after a snapshot of etcd"
	}
	return fmt.Sprintf("replaces %d of %d machines, %s: %s", len(replaced), g.Size, pace, strings.Join(replaced, ", "))
}
