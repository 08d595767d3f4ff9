package local

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/nodeconfig"
	"github.com/planner/planner/internal/rollout"
)

// Review says what becomes of each machine, and keeps the control plane from being lost.
func (g NodeGroup) Review(p engine.Proposal[NodeGroup, GroupStatus]) (verdict engine.Verdict) {
	status := p.Current.Out
	if p.Action == engine.Delete {
		g.Machines = nil
	}
	fates := g.fates(status.machines)
	note := func(before string, names []string, after string) {
		if len(names) > 0 {
			verdict.Notes = append(verdict.Notes, before+strings.Join(names, ", ")+after)
		}
	}
	if p.Destroy {
		note("deletes ", slices.Sorted(slices.Values(slices.Concat(fates.drained, fates.undrained))), ", with all data")
		return verdict
	}
	note("drains and removes ", fates.drained, "")
	note("removes ", fates.undrained, ", where no pod is running")
	note("makes ", fates.remade, " anew; no node is lost")

	initialised := g.Launch.Initialised.IsKnown() && g.Launch.Initialised.Get() && !status.record.Destroying
	controlPlane := g.Role == nodeconfig.ControlPlane
	lost := slices.DeleteFunc(rollout.Names(p.Name, min(status.record.Reached, g.Count)), func(name string) bool {
		return slices.Contains(fates.members, name)
	})
	switch {
	case p.Action == engine.Delete && controlPlane:
		verdict.Refusal = "the control plane goes only with `planner destroy`"
	case p.Action == engine.Delete:
		verdict.Destructive = true
	case controlPlane && initialised && len(fates.members) == 0:
		verdict.Refusal = "the cluster has been initialised, and this group has none of its control planes; an empty cluster is never started in its place. " +
			"If the group was renamed, give it its name back; if its machines are gone, `planner destroy` clears the rest"
	case controlPlane && initialised && len(lost) > 0:
		verdict.Blocker = "replacing a lost control plane (" + strings.Join(lost, ", ") + ") is not supported yet"
	case controlPlane && initialised && len(fates.leaving) > 0:
		verdict.Blocker = "removing a control plane that may be in etcd (" + strings.Join(fates.leaving, ", ") + ") is not supported yet"
	case g.Launch.Shortfall.IsKnown() && g.Launch.Shortfall.Get() > 0 && len(status.machines)-len(fates.drained)-len(fates.undrained) < g.Count:
		verdict.Blocker = fmt.Sprintf("new machines start before old ones go, and the network lacks room for %d of them; remove the old ones in an apply of their own first", g.Launch.Shortfall.Get())
	case len(fates.outdated) > 0:
		verdict.Blocker = "this would replace " + strings.Join(fates.outdated, ", ") + ", and changing a running group's machines is not supported yet; revert the change"
		if !controlPlane {
			verdict.Blocker += ", or make it in a group with a new name"
		}
	}
	return verdict
}

// fates sorts a group's machines by what a change does to them.
type fates struct {
	members  []string // nodes that are wanted
	outdated []string // the members that booted from other settings
	remade   []string // wanted, but never joined or half deleted
	leaving  []string // not wanted, though the cluster may know them

	drained, undrained []string // all that are not wanted
}

func (g NodeGroup) fates(machines []rollout.Machine) (f fates) {
	var wanted string
	if g.Image.IsKnown() && g.UserData.IsKnown() {
		wanted = fingerprint(string(g.Image.Get()), string(g.UserData.Get()))
	}
	for _, m := range machines {
		switch {
		case g.Machines[m.Name] == "":
			if m.Phase.MayBeNode() {
				f.leaving = append(f.leaving, m.Name)
			}
			if m.Phase.MayBeNode() && m.Running {
				f.drained = append(f.drained, m.Name)
			} else {
				f.undrained = append(f.undrained, m.Name)
			}
		case m.Phase.Member():
			if f.members = append(f.members, m.Name); m.Fingerprint != wanted {
				f.outdated = append(f.outdated, m.Name)
			}
		case !m.Resumable(wanted):
			f.remade = append(f.remade, m.Name)
		}
	}
	return f
}
