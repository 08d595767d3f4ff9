package hetzner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/tasks/nodegroup"
)

// Review also checks that Hetzner can make the new servers, and that the network has room for them.
func (g NodeGroup) Review(p engine.Proposal[NodeGroup, GroupStatus]) engine.Verdict {
	prefix := hetznerapi.FullName(g.Launch.Cluster, p.Name)
	review := nodegroup.ReviewChange(p, g.wanted(), prefix, "image", "locations", "machineType", "userData")
	verdict := review.Verdict
	if g.Launch.Offer.IsKnown() {
		refusals := g.Launch.Offer.Get().Refusals
		for _, name := range review.Launched {
			verdict.Refusal = cmp.Or(verdict.Refusal, refusals[g.Slot(numberIn(name)).Location])
		}
	}
	if g.Launch.Existing.IsKnown() {
		verdict.Blocker = cmp.Or(verdict.Blocker, g.checkRoom(review.Added))
	}
	verdict.Blocker = cmp.Or(verdict.Blocker, g.checkDrift(p, review.Launched))
	return verdict
}

// checkRoom returns why some servers cannot be added, or "". Those that are to go are still there by then, since they go last.
func (g NodeGroup) checkRoom(added []string) string {
	const remedy = "; remove the old servers in an apply of their own first"
	existing := g.Launch.Existing.Get()
	total := len(existing)
	for _, name := range added {
		address := g.Slot(numberIn(name)).Private
		if slices.ContainsFunc(existing, func(s hetznerapi.Server) bool { return s.Name == name }) {
			continue
		}
		if i := slices.IndexFunc(existing, func(s hetznerapi.Server) bool { return s.Private == address }); i >= 0 {
			const taken = "%s has %s, which is to be %s's%s, or give this group another addressBlock"
			return fmt.Sprintf(taken, existing[i].Name, address, name, remedy)
		}
		total++
	}
	if len(added) > 0 && total > mesh.MaxMachines {
		const full = "new servers start before old ones go, and the network lacks room for %d of them%s"
		return fmt.Sprintf(full, total-mesh.MaxMachines, remedy)
	}
	return ""
}
