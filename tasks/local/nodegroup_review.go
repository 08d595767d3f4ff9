package local

import (
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
)

// Review implements engine.Reviewer.
func (g NodeGroup) Review(p engine.Proposal[NodeGroup, GroupStatus]) engine.Verdict {
	status := p.Current.Out
	forecast := rollout.Forecast{
		Name: p.Name, Group: p.Name, Role: g.Role, Count: g.Count, Causes: []string{"image", "userData"}, Replace: g.Replace,
		GroupSettings: g.Launch.GroupSettings, Progress: status.record.Progress, Machines: status.machines, Survey: status.survey,
	}
	if g.Image.IsKnown() && g.UserData.IsKnown() {
		forecast.Fingerprint = machines.Fingerprint(string(g.Image.Get()), string(g.UserData.Get()))
	}
	verdict, added := forecast.Verdict(p.Action, p.Destroy), forecast.Added()
	if len(added) == 0 || !g.Launch.Room.IsKnown() || p.Action == engine.Delete || verdict.Refusal+verdict.Blocker != "" {
		return verdict
	}
	spares := slices.DeleteFunc(added, func(name string) bool {
		return g.Machines[name] != "" || slices.ContainsFunc(status.machines, func(m rollout.Machine) bool { return m.Name == name })
	})
	if shortfall := len(spares) - g.Launch.Room.Get(); shortfall > 0 {
		verdict.Blocker = fmt.Sprintf("new machines start before old ones go, and the network lacks room for %d of them; remove the old ones in an apply of their own first, or lower rollout.maxSurge", shortfall)
	}
	return verdict
}
