package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
)

const (
	// OutdatedTaint steers evicted pods away from the Nodes that are drained next. It only states a preference,
	// so that no pod is left without a place while a disruption budget waits for it.
	OutdatedTaint = "planner/outdated:PreferNoSchedule"

	togetherNote = "rolls at the same time as other groups"
)

// RollsTogether reports whether the group may replace machines while another does.
func (p Policy) RollsTogether() bool { return p.MaxGroups > 1 }

// TogetherNotes returns the note of a group that replaces machines, for [NameGroupsThatRollTogether] to complete.
func (p Policy) TogetherNotes() []string {
	if !p.RollsTogether() {
		return nil
	}
	return []string{togetherNote}
}

// NameGroupsThatRollTogether completes the groups' notes in a whole plan, since no group's own review knows of another's change.
func NameGroupsThatRollTogether(changes []engine.Change, maxGroups int) {
	var rolling []string
	for _, change := range changes {
		if slices.Contains(change.Notes, togetherNote) {
			rolling = append(rolling, change.Name)
		}
	}
	slices.Sort(rolling)
	for i, change := range changes {
		at := slices.Index(change.Notes, togetherNote)
		if at < 0 {
			continue
		}
		note := noteOfOthers(without(rolling, []string{change.Name}), maxGroups)
		changes[i].Notes = slices.Concat(change.Notes[:at], note, change.Notes[at+1:])
	}
}

func noteOfOthers(others []string, maxGroups int) []string {
	names := strings.Join(others, ", ")
	switch {
	case len(others) == 0:
		return nil
	case len(others) < maxGroups:
		return []string{"rolls at the same time as " + names}
	}
	return []string{fmt.Sprintf("rolls at the same time as up to %d of %s", maxGroups-1, names)}
}

// drainAlone runs a drain, from its cordon on, while no group that rolls at the same time has one.
// Otherwise each could cordon the Node that the other's evicted pod needs, and both would wait for one disruption budget.
func (run *Run) drainAlone(ctx context.Context, policy Policy, drain func() error) error {
	if !policy.RollsTogether() {
		return drain()
	}
	if err := run.draining.take(ctx, "another group's drain", 1); err != nil {
		return err
	}
	defer run.draining.end()
	return drain()
}

// A Steering keeps [OutdatedTaint] on those of a group's Nodes that are about to be replaced, and off the others.
type Steering struct {
	Policy
	API API
	// Survey is what the plan knew of the Nodes.
	Survey Survey
}

// IsNeeded reports whether any Node may have to gain the taint, or lose one that an earlier run gave it.
func (s Steering) IsNeeded() bool {
	return s.RollsTogether() || s.Survey.Failure != nil || len(taintedNodes(s.Survey.Survey)) > 0
}

// Apply takes the names of the group's Nodes, and of those among them that this run replaces.
func (s Steering) Apply(ctx context.Context, nodes, outdated []string) error {
	if len(nodes) == 0 {
		return nil
	}
	if !s.RollsTogether() {
		outdated = nil
	}
	tainted, err := s.tainted(ctx)
	if err != nil {
		return err
	}
	taint, none := kubeapi.LabelsAndTaints{Taints: []string{OutdatedTaint}}, kubeapi.LabelsAndTaints{}
	for _, name := range nodes {
		switch {
		case slices.Contains(outdated, name):
			err = s.mark(ctx, name, none, taint)
		case slices.Contains(tainted, name):
			err = s.mark(ctx, name, taint, none)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Steering) tainted(ctx context.Context) ([]string, error) {
	if s.Survey.Failure == nil {
		return taintedNodes(s.Survey.Survey), nil
	}
	var now kubeapi.Survey
	err := call(ctx, "list the Nodes", func(ctx context.Context) (err error) {
		now, err = s.API.Survey(ctx, "-") // No Node has this name, so no pods are read.
		return err
	})
	return taintedNodes(now), err
}

func (s Steering) mark(ctx context.Context, name string, earlier, wanted kubeapi.LabelsAndTaints) error {
	return call(ctx, "change the taints of "+name, func(ctx context.Context) error {
		err := s.API.Mark(ctx, name, earlier, wanted)
		if apierrors.IsNotFound(err) { // No pod can go to a Node that is missing.
			return nil
		}
		return err
	})
}

func taintedNodes(survey kubeapi.Survey) (names []string) {
	for _, node := range survey.Nodes {
		if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.ToString() == OutdatedTaint }) {
			names = append(names, node.Name)
		}
	}
	return names
}

// steerPods comes before the wait for a turn, so that the groups ahead send no pods to this one's old machines either.
func (r *Rollout) steerPods(ctx context.Context) error {
	steering := Steering{Policy: r.Policy, API: r.API, Survey: r.Survey}
	if r.isControlPlane() || !steering.IsNeeded() {
		return nil
	}
	machines, err := r.list(ctx)
	if err != nil {
		return err
	}
	state := GroupState{Policy: r.Policy, Size: r.Count, Prefix: r.Group}
	state.Machines = r.observe(state, machines)
	nodes := state.namesOf(func(m MachineState) bool { return m.Phase.Member() })
	return steering.Apply(ctx, nodes, names(state.outdated()))
}
