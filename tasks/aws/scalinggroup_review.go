package aws

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

type groupProposal = engine.Proposal[AutoScalingGroup, Members]

const (
	newRole = "its running machines would lose their way into the cluster with their role; " +
		"add a group with the new role, and remove this one"
	newShareOfControlPlanes = "EC2 would replace the control planes together to match the new share of spot instances; " +
		"go down to one, change that, and go up again"
)

// Review says what becomes of the machines.
func (g AutoScalingGroup) Review(p groupProposal) (verdict engine.Verdict) {
	if p.Action == engine.Delete {
		g.MaxSize = 0
	}
	surplus := g.surplus(p.Current, g.size(p.Current))
	verdict.Refusal = g.refusal(p)
	if p.Action != engine.Delete || verdict.Refusal == "" {
		verdict.Notes = g.surplusNotes(p, surplus)
	}
	if p.Action == engine.Create || (p.Action == engine.Update && !g.Version.IsKnown()) {
		verdict.Notes = append(verdict.Notes, noteOf(g.MaxPods)...)
	}
	if p.Action == engine.Update {
		g.reviewUpdate(p.Current, surplus, &verdict)
		verdict.Notes = append(verdict.Notes, g.poolNotes(p.Current)...)
	}
	if !p.Destroy {
		g.reviewLosses(p, surplus, &verdict)
	}
	return verdict
}

func (g AutoScalingGroup) refusal(p groupProposal) string {
	switch {
	case p.Action == engine.Delete && !p.Destroy && g.Role == nodeconfig.ControlPlane && p.Current.Out.cloudOnly:
		return "a control plane must leave etcd before it goes, which --cloud-only cannot see to"
	case p.Action == engine.Replace && g.Role == p.Current.Spec.Role:
		return newRole
	case p.Action != engine.Delete && g.Role == nodeconfig.Worker:
		return g.GroupSettings.CheckCeiling()
	}
	return ""
}

func (g AutoScalingGroup) surplusNotes(p groupProposal, surplus []string) []string {
	members := p.Current.Out
	leaving := strings.Join(slices.Sorted(slices.Values(surplus)), ", ")
	switch {
	case leaving == "" && members.draining && !members.cloudOnly && len(members.outdated) == 0:
		return []string{"uncordons its Nodes, which an earlier apply began to drain"}
	case leaving == "":
		return nil
	case p.Destroy || g.Role == nodeconfig.Bastion:
		return []string{"terminates " + leaving}
	case members.cloudOnly:
		return []string{"terminates " + leaving + ", without draining"}
	}
	return []string{"drains and terminates " + leaving}
}

// reviewLosses says what goes with the machines that go, whether planner or EC2 terminates them.
func (g AutoScalingGroup) reviewLosses(p groupProposal, surplus []string, verdict *engine.Verdict) {
	members := p.Current.Out
	var drained, undrained []string
	switch p.Action {
	case engine.Delete:
		verdict.Losses = append(verdict.Losses, loss.RemovedGroup(p.Name))
		drained = members.ids()
	case engine.Update:
		going, _ := g.outdated(members)
		drained = slices.Concat(surplus, awsapi.Without(going, surplus))
		if g.evensOutZones(p.Current) || g.changesShare(p.Current.Spec) {
			drained, undrained = nil, members.ids()
		}
		if g.GroupSettings.LastWorkers && len(members.instances) > 0 && g.size(p.Current) == 0 && members.size > 0 {
			verdict.Losses = append(verdict.Losses, loss.LastWorkers(p.Name))
		}
	}
	survey := members.survey
	if g.Role == nodeconfig.Bastion || survey.IsOfNoCluster() {
		return
	}
	if members.cloudOnly {
		drained, undrained = nil, slices.Concat(drained, undrained)
	}
	survey.Review(verdict, survey.NodesOf(drained))
	if len(drained) > 0 {
		survey.NoteFailure(verdict)
	}
	verdict.Losses = slices.Concat(verdict.Losses, loss.UndrainedMachines(undrained), survey.LossesOn(survey.NodesOf(undrained)))
}

// evensOutZones reports whether EC2 may move workers, as it does when their group gains a zone.
// Those that planner moves are launched where there are fewest, so they need no evening out.
func (g AutoScalingGroup) evensOutZones(current groupObject) bool {
	anyStays := len(g.misplaced(current.Out)) < len(current.Out.instances)
	gainsZone := len(g.Subnets) > len(current.Spec.Subnets)
	return g.Role == nodeconfig.Worker && !slices.Contains(g.SuspendedProcesses, rebalancing) && gainsZone && anyStays
}

func (g AutoScalingGroup) reviewUpdate(current groupObject, surplus []string, verdict *engine.Verdict) {
	note := func(text string) { verdict.Notes = append(verdict.Notes, text) }
	if g.evensOutZones(current) {
		note("EC2 may replace machines to even out the zones, without draining")
	}
	if len(current.Out.instances) > 0 && g.changesShare(current.Spec) {
		note("EC2 replaces machines to match the new share of spot instances, without draining")
		if g.Role == nodeconfig.ControlPlane && g.Alone.IsKnown() && !g.Alone.Get() {
			verdict.Refusal = cmp.Or(verdict.Refusal, newShareOfControlPlanes)
		}
	}
	going, held := g.outdated(current.Out)
	if held = awsapi.Without(held, surplus); len(held) > 0 {
		note("holds back the replacement of " + strings.Join(held, ", ") + "; new machines get the change")
	}
	g.reviewMove(current.Out, held, verdict)
	if g.Role == nodeconfig.ControlPlane && g.serving() {
		verdict.Refusal = cmp.Or(verdict.Refusal, g.checkUpgrade(current.Out))
	}
	if going = awsapi.Without(going, surplus); len(going) > 0 {
		verdict.Because = []string{"version", "replace", "instanceTypes", "subnets"}
		verdict.Notes = append(verdict.Notes, g.replacementNotes(current, going)...)
	}
}

func (g AutoScalingGroup) serving() bool {
	return g.GroupSettings.Serving.IsKnown() && g.GroupSettings.Serving.Get()
}

// checkUpgrade returns why a control plane cannot go to the wanted version, or "".
func (g AutoScalingGroup) checkUpgrade(members Members) string {
	for _, m := range members.instances {
		// EC2 does not know whether a machine has joined, so only the user can say that it never did.
		if members.cloudOnly && g.isRequested(m) {
			continue
		}
		if why := rollout.CheckUpgrade(m.Name, m.Version, g.GroupSettings.Version); why != "" {
			return why + "; if that machine never joined, pass --cloud-only --allow-delete --replace " + m.Name
		}
	}
	return ""
}

func (g AutoScalingGroup) replacementNotes(current groupObject, going []string) []string {
	names := strings.Join(going, ", ")
	switch {
	case current.Out.cloudOnly:
		return []string{"replaces " + names + " at once, without draining or a look at etcd"}
	case g.Role != nodeconfig.ControlPlane:
		// The plan takes every machine for a working node, and leaves it to the model to fill the other places.
		var members []rollout.Member
		for _, id := range going {
			members = append(members, rollout.Member{Instance: id, Outdated: true, Joined: true, Working: true})
		}
		state := rollout.PoolState(g.GroupSettings.Policy, int(g.size(current)), members)
		return append([]string{state.ReplacementNote(going)}, g.GroupSettings.TogetherNotes()...)
	case !g.serving():
		return []string{"replaces " + names + ", which has no cluster to serve yet"}
	}
	notes := []string{"replaces " + names + " in its slot, keeping its volume: one control plane at a time, after a snapshot of etcd"}
	if g.Alone.IsKnown() && g.Alone.Get() {
		notes = append(notes, "it is the only control plane, so the API pauses until the new one has booted; workloads keep running")
	}
	return notes
}

// changesShare reports whether a group of any size up to its maximum would have another number of machines on demand.
func (g AutoScalingGroup) changesShare(had AutoScalingGroup) bool {
	for size := range g.MaxSize + 1 {
		if g.Mix.onDemand(size) != had.Mix.onDemand(size) {
			return true
		}
	}
	return false
}

func noteOf(text engine.Value[string]) []string {
	if !text.IsKnown() || text.Get() == "" {
		return nil
	}
	return []string{text.Get()}
}
