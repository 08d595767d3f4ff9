package rollout

import (
	"iter"
	"slices"
	"strconv"
)

// A GroupState is all that [Next] decides from: what is wanted, the machines as they are, and what this run has done.
type GroupState struct {
	Policy
	// Size is the number of machines that are wanted, without spares.
	Size           int
	IsControlPlane bool
	// Serving says that the cluster had been initialised, and was not being restored, when the rollout began.
	Serving  bool
	Machines []MachineState

	// IsPool says that the provider launches the machines and names them. Otherwise they are numbered from Prefix.
	IsPool bool
	Prefix string
	// Capacity is a pool's size as listed, spares included. Unlisted is what this run has asked for beyond that.
	Capacity, Unlisted int

	// These say which steps lie behind in this run. No machine shows them, and a new run takes them again.
	Started, Prepared, Replacing, SparesReady bool
}

// A MachineState is what [Next] knows of one machine.
type MachineState struct {
	Name    string
	Phase   Phase
	Running bool
	// Outdated says that the machine must be replaced.
	Outdated bool
	// Resumable says that a machine that has not joined yet can carry on.
	Resumable bool
	// Dead says that a control plane's member of etcd does not answer.
	Dead bool
	// Zone and Working are set in a pool. Working says that pods can run on the machine.
	Zone    string
	Working bool
}

// Names returns the names of a group's machines. They never depend on other groups.
func Names(group string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = group + "-" + strconv.Itoa(i+1)
	}
	return names
}

// After returns the state that a step leads to if nothing fails.
func (g GroupState) After(step Step) GroupState {
	g.Machines = slices.Clone(g.Machines)
	g.Started = true
	g.Prepared = g.Prepared || step.Action != Start
	switch step.Action {
	case Start:
		for i, m := range g.Machines {
			g.Machines[i].Running = m.Running || slices.Contains(step.Machines, m.Name)
		}
	case BeginReplacing:
		g.Replacing = true
	case Grow:
		g.Capacity = step.Capacity
	case Await:
		g.SparesReady = true
		g.fillPool()
	case BringUp, Replace:
		g.drop(step.Machines)
		g.addSuccessors(step)
	case Remove:
		g.drop(step.Machines)
	case ForgetLost, Done:
	}
	return g
}

func (g *GroupState) drop(names []string) {
	g.Machines = slices.DeleteFunc(g.Machines, func(m MachineState) bool { return slices.Contains(names, m.Name) })
}

func (g *GroupState) addSuccessors(step Step) {
	if g.IsPool { // The provider launches them, while the rollout waits.
		g.Capacity -= len(step.Shrink)
		return
	}
	for _, name := range step.Machines {
		g.Machines = append(g.Machines, MachineState{Name: name, Phase: Joined, Running: true})
	}
}

// fillPool launches what a pool lacks, and has every up-to-date machine join. The new ones have no name, since the provider chooses it.
func (g *GroupState) fillPool() {
	if !g.IsPool {
		return
	}
	for len(g.Machines) < g.Capacity {
		g.Machines = append(g.Machines, MachineState{})
	}
	for i, m := range g.Machines {
		if !m.Outdated {
			g.Machines[i] = MachineState{Name: m.Name, Zone: m.Zone, Phase: Joined, Running: true, Working: true}
		}
	}
}

// Steps runs a whole rollout on a model of the machines. It yields each step, with the state that it is taken in.
func (g GroupState) Steps() iter.Seq2[GroupState, Step] {
	return func(yield func(GroupState, Step) bool) {
		state := g
		for {
			step := Next(state)
			if step.Action == Done || !yield(state, step) {
				return
			}
			state = state.After(step)
		}
	}
}

// wanted returns the names of the group's own machines. A pool has none to give.
func (g GroupState) wanted() []string {
	if g.IsPool {
		return nil
	}
	return Names(g.Prefix, g.Size)
}

// spares returns the names of the spares that are needed now. They have the numbers after the group's last.
func (g GroupState) spares() []string {
	return Names(g.Prefix, g.Size+g.surge(len(g.outdated())))[g.Size:]
}

// surge returns how many spares it takes to replace a number of machines. A pool's control plane has a single slot, and gets none.
func (g GroupState) surge(outdated int) int {
	if g.IsPool && g.IsControlPlane {
		return 0
	}
	return min(g.MaxSurge, outdated)
}

// outdated returns the machines that this run is still to replace. A pool's come with Hold applied, since that may differ for each.
func (g GroupState) outdated() []MachineState {
	if g.IsPool {
		return slices.DeleteFunc(slices.Clone(g.Machines), func(m MachineState) bool { return !m.Outdated })
	}
	if g.Hold {
		return nil
	}
	var outdated []MachineState
	machines := g.byName()
	for _, name := range g.wanted() {
		if machines[name].Outdated {
			outdated = append(outdated, machines[name])
		}
	}
	return outdated
}

func (g GroupState) byName() map[string]MachineState {
	machines := make(map[string]MachineState, len(g.Machines))
	for _, m := range g.Machines {
		machines[m.Name] = m
	}
	return machines
}

// namesOf returns the names of the machines that match.
func (g GroupState) namesOf(matches func(MachineState) bool) []string {
	var names []string
	for _, m := range g.Machines {
		if matches(m) {
			names = append(names, m.Name)
		}
	}
	return names
}

func names(machines []MachineState) []string {
	var names []string
	for _, m := range machines {
		names = append(names, m.Name)
	}
	return names
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}
