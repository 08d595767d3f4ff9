package hetzner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
)

// Review implements engine.Reviewer.
func (g NodeGroup) Review(p engine.Proposal[NodeGroup, GroupStatus]) engine.Verdict {
	status := p.Current.Out
	forecast := rollout.Forecast{
		Name: p.Name, Survey: status.survey,
		Group: hetznerapi.FullName(g.Launch.Cluster, p.Name), Role: g.Role, Count: g.Count, Causes: []string{"image", "locations", "machineType", "userData"},
		Replace: g.Replace, GroupSettings: g.Launch.GroupSettings, Progress: status.record.Progress, Machines: groupRecord{Shape: g.Shape, Progress: status.record.Progress}.toMachines(status.servers),
	}
	if g.UserData.IsKnown() {
		forecast.Fingerprint = string(g.UserData.Get())
	}
	verdict := forecast.Verdict(p.Action, p.Destroy)
	if offer := g.Launch.Offer; p.Action != engine.Delete && offer.IsKnown() {
		for _, name := range forecast.Launched() {
			verdict.Refusal = cmp.Or(verdict.Refusal, offer.Get().Refusals[g.Slot(numberIn(name)).Location])
		}
	}
	if p.Action != engine.Delete && g.Launch.Existing.IsKnown() {
		verdict.Blocker = cmp.Or(verdict.Blocker, g.crowding(forecast.Added()))
	}
	return verdict
}

// crowding says why servers cannot be added while those that are to go, which go last, are still there.
func (g NodeGroup) crowding(added []string) string {
	const remedy = "; remove the old servers in an apply of their own first"
	existing := g.Launch.Existing.Get()
	total := len(existing)
	for _, name := range added {
		address := g.Slot(numberIn(name)).Private
		if slices.ContainsFunc(existing, func(s hetznerapi.Server) bool { return s.Name == name }) {
			continue
		} else if i := slices.IndexFunc(existing, func(s hetznerapi.Server) bool { return s.Private == address }); i >= 0 {
			return fmt.Sprintf("%s has %s, which is to be %s's%s, or give this group another addressBlock", existing[i].Name, address, name, remedy)
		}
		total++
	}
	if len(added) > 0 && total > mesh.MaxMachines {
		return fmt.Sprintf("new servers start before old ones go, and the network lacks room for %d of them%s", total-mesh.MaxMachines, remedy)
	}
	return ""
}
