package eks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/node/rollout"
)

type nodeGroupProposal = engine.Proposal[NodeGroup, NodeGroupStatus]

// Review says what becomes of the nodes.
func (g NodeGroup) Review(p nodeGroupProposal) (verdict engine.Verdict) {
	had, status := p.Current.Spec, p.Current.Out
	launchesNodes := true
	switch {
	case p.Action == engine.Delete && (p.Destroy || status.undrained):
		launchesNodes = false
		verdict.Notes = []string{fmt.Sprintf("EKS terminates its nodes (%d), and does not wait for disruption budgets", status.size)}
	case p.Action == engine.Delete:
		launchesNodes = false
		verdict.Notes = []string{fmt.Sprintf("drains its nodes (%d) within their disruption budgets, and then deletes it", status.size)}
	case p.Action != engine.Update && g.Lags:
		verdict.Refusal = "EKS makes a new group only at the control plane's version; remove the group's kubernetesVersion"
	case p.Action == engine.Update && g.Lags && minorOf(g.Version.Get()) < minorOf(had.Version.Get()):
		verdict.Refusal = "EKS cannot take a group back to an earlier version; put " + had.Version.Get() + " back"
	case p.Action == engine.Replace && status.failure != "":
		verdict.DeleteFirst = true
		verdict.Notes = slices.Clone(status.issues)
	case p.Action == engine.Replace && p.Current.HasUnfinished(replaceWork):
		verdict.Notes = []string{"--replace names it, so a new group comes first"}
	case p.Action == engine.Replace:
		verdict.Notes = []string{"EKS cannot change this in place, so a new group comes first"}
	case p.Action == engine.Update && g.Release.IsKnown() && isEarlierRelease(g.Release.Get(), had.Release.Get()):
		verdict.Refusal = "EKS cannot take a group back to an earlier release: revert it, or rename the group to get a new one"
	case p.Action == engine.Update:
		launchesNodes = g.replacesNodes(had)
		verdict.Notes = g.updateNotes(p.Current)
	}
	if launchesNodes && g.MaxPods.IsKnown() && g.MaxPods.Get() != "" {
		verdict.Notes = append(verdict.Notes, g.MaxPods.Get())
	}
	if !p.Destroy {
		g.reviewLosses(p, &verdict)
	}
	return verdict
}

func (g NodeGroup) updateNotes(current nodeGroupObject) (notes []string) {
	size, next := current.Out.size, g.nextSize(current)
	switch {
	case next < size && current.Out.undrained:
		notes = append(notes, fmt.Sprintf("goes from %d nodes to %d; EKS does not wait for disruption budgets", size, next))
	case next < size:
		notes = append(notes, fmt.Sprintf("goes from %d nodes to %d, and drains those that go", size, next))
	}
	if current.HasUnfinished(drainingWork) {
		notes = append(notes, "an earlier run began to drain it; its nodes are uncordoned")
	}
	if leaving := current.Out.leaving; len(leaving) > 0 {
		notes = append(notes, "replaces "+strings.Join(leaving, ", ")+", one at a time and with no spare")
	}
	switch {
	case g.replacesNodes(current.Spec):
		notes = append(notes, "EKS drains and replaces every node")
	case current.Out.state != "":
		notes = append(notes, "waits for EKS to finish")
	}
	if g.replacesNodes(current.Spec) || len(current.Out.leaving) > 0 {
		notes = append(notes, rollout.Policy{MaxGroups: g.MaxGroups}.TogetherNotes()...)
	}
	return notes
}

// nodeGroupLabel is on each Node of a managed group, with the group's name in EKS.
const nodeGroupLabel = "eks.amazonaws.com/nodegroup"

// reviewLosses counts every node of a group that shrinks, since which go is chosen only then.
func (g NodeGroup) reviewLosses(p nodeGroupProposal, verdict *engine.Verdict) {
	size, next := p.Current.Out.size, g.nextSize(p.Current)
	switch {
	case p.Action == engine.Delete && !p.Superseded:
		verdict.Losses = append(verdict.Losses, loss.RemovedGroup(p.Name))
	case p.Action != engine.Delete && g.LastWorkers && size > 0 && next == 0:
		verdict.Losses = append(verdict.Losses, loss.LastWorkers(p.Name))
	}
	// A replacement that does not delete first is followed by a delete, which has a review of its own.
	isDeleted := p.Action == engine.Delete || verdict.DeleteFirst
	losesNodes := p.Action == engine.Update && (next < size || g.replacesNodes(p.Current.Spec))
	losesSome := p.Action == engine.Update && len(p.Current.Out.leaving) > 0
	if size == 0 || (!isDeleted && !losesNodes && !losesSome) {
		return
	}
	survey := p.Current.Out.survey
	var nodes []string
	for _, node := range survey.Nodes {
		if node.Labels[nodeGroupLabel] == string(p.Current.ID) {
			nodes = append(nodes, node.Name)
		}
	}
	if !isDeleted && !losesNodes {
		nodes = survey.NodesOf(p.Current.Out.leaving)
	}
	// EKS goes ahead without planner, so what cannot be read now cannot be checked later.
	// A group that counts as a loss already needs no second consent.
	if survey.Failure != nil && len(verdict.Losses) == 0 {
		verdict.Losses = append(verdict.Losses, loss.UnseenGroup(p.Name))
		verdict.Notes = append(verdict.Notes, "the API server could not be asked what the nodes hold: "+survey.Failure.Error())
	}
	survey.Review(verdict, nodes)
}

// releasePattern matches a release's version and then its date, which Bottlerocket's releases lack.
var releasePattern = regexp.MustCompile(`^([1-9]\d{0,3}(?:\.(?:0|[1-9]\d{0,3})){2})(?:-(20\d{6})$)?`)

// isEarlierRelease is false for releases that cannot be compared.
func isEarlierRelease(release, than string) bool {
	a, b := releasePattern.FindStringSubmatch(release), releasePattern.FindStringSubmatch(than)
	if a == nil || b == nil {
		return false
	}
	if order := semver.MustParse(a[1]).Compare(semver.MustParse(b[1])); order != 0 {
		return order < 0
	}
	return a[2] != "" && a[2] < b[2]
}
