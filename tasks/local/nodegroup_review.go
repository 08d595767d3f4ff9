package local

import (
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
		note("deletes ", fates.removed, ", with all data")
		return verdict
	}
	note("drains and removes ", fates.removed, "")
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
	case controlPlane && initialised && len(fates.removed) > 0:
		verdict.Blocker = "removing a control plane from a running cluster is not supported yet"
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
	removed  []string
}

func (g NodeGroup) fates(machines []rollout.Machine) (f fates) {
	var wanted string
	if g.Image.IsKnown() && g.UserData.IsKnown() {
		wanted = fingerprint(string(g.Image.Get()), string(g.UserData.Get()))
	}
	for _, m := range machines {
		switch {
		case g.Machines[m.Name] == "":
			f.removed = append(f.removed, m.Name)
		case m.Phase.Member():
			if f.members = append(f.members, m.Name); m.Fingerprint != wanted {
				f.outdated = append(f.outdated, m.Name)
			}
		case m.Phase != rollout.Booting || m.Fingerprint != wanted:
			f.remade = append(f.remade, m.Name)
		}
	}
	return f
}
