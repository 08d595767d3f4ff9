package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/cloud"
)

// An Outcome is what planner must make of a drift.
type Outcome int

const (
	// Repaired drifts are shown by the plan and undone by the apply.
	Repaired Outcome = iota
	// LeftAlone drifts are the work of the cluster's own controllers. The plan stays empty.
	LeftAlone
	// Refused drifts cannot be repaired. The plan is in error or blocked, and the apply writes nothing.
	Refused
)

// A Drift is a change that someone else makes to the object of an entry's Base. Its functions are given that object's ID.
type Drift[W World] struct {
	Name string
	// Change alters one attribute through the cloud's own API, and never through the kind.
	Change  func(w W, id string)
	Outcome Outcome
	// Path is the field that the plan must show, or one that holds it. Only a Repaired drift must have one.
	// Where the repair deletes an object, it is the start of that object's address.
	Path string
	// Destructive says that the repair needs consent.
	Destructive bool
	// Remains, if set, asks the cloud's own API whether the change is still there.
	Remains func(w W, id string) bool
	// Undo, if set, removes what planner does not: a refused change, or an object that Change made.
	Undo func(w W, id string)
}

// Drifts are all that can happen to a kind's object behind planner's back.
type Drifts[W World] struct {
	List []Drift[W]
	// None says why the list is empty.
	None string
}

// drift makes the object once, and then each change to it in turn.
// Those that are left alone come first and stay to the end, so that they must also outlast the repairs.
func (e Entry[W, R]) drift(t *testing.T) {
	ofProvider := strings.Contains(e.Base.Kind(), ".") // Only a provider's kinds have a prefix.
	if ofProvider && (len(e.Drifts.List) == 0) == (e.Drifts.None == "") {
		t.Error("the entry must either list its drifts, or say in None why it has none")
	}
	if len(e.Drifts.List) == 0 {
		return
	}
	t.Run("drift", func(t *testing.T) {
		t.Parallel()
		s := scenario[W, R]{t, e, e.World(t)}
		defer func() {
			_ = s.apply(nil) // after a failure, which has been reported
		}()
		s.converge(&e.Base)
		id := s.subject()
		leftAlone := e.Drifts.with(LeftAlone)
		for _, drift := range leftAlone {
			s.begin(drift, id)
			s.expectNoChange(drift)
		}
		for _, drift := range e.Drifts.with(Repaired) {
			s.begin(drift, id)
			id = s.expectRepair(drift, id)
		}
		for _, drift := range e.Drifts.with(Refused) {
			s.begin(drift, id)
			s.expectRefusal(drift)
			s.end(drift, id, true)
			s.expectNoChange(drift)
		}
		for _, drift := range leftAlone {
			s.end(drift, id, true)
		}
		s.empty()
	})
}

func (d Drifts[W]) with(outcome Outcome) []Drift[W] {
	return slices.DeleteFunc(slices.Clone(d.List), func(drift Drift[W]) bool { return drift.Outcome != outcome })
}

// subject returns the ID of the entry's object, as the plan of a destroy has it.
func (s scenario[W, R]) subject() string {
	s.t.Helper()
	changes := s.plan(nil).Changes
	i := slices.IndexFunc(changes, func(c engine.Change) bool { return c.Kind == s.entry.Base.Kind() })
	if i < 0 {
		s.t.Fatalf("the object is not listed: %+v", changes)
	}
	return changes[i].ID
}

func (s scenario[W, R]) begin(drift Drift[W], id string) {
	s.t.Helper()
	s.t.Logf("drift: %s", drift.Name)
	drift.Change(s.world, id)
	if drift.Remains != nil && !drift.Remains(s.world, id) {
		s.t.Fatalf("%s: the cloud does not show the change", drift.Name)
	}
}

// end checks what has become of a change, and cleans up after it.
func (s scenario[W, R]) end(drift Drift[W], id string, remains bool) {
	s.t.Helper()
	if drift.Remains != nil {
		testrig.Equal(s.t, drift.Name+": whether the change remains", drift.Remains(s.world, id), remains)
	}
	if drift.Undo != nil {
		drift.Undo(s.world, id)
	}
}

func (s scenario[W, R]) expectNoChange(drift Drift[W]) {
	s.t.Helper()
	if plan := s.plan(&s.entry.Base); len(plan.Changes) > 0 || plan.Incomplete() {
		s.t.Fatalf("%s: the plan is not empty: %+v", drift.Name, plan)
	}
}

// expectRepair returns the object's ID, which is another after a replacement.
func (s scenario[W, R]) expectRepair(drift Drift[W], id string) string {
	s.t.Helper()
	changes := s.plan(&s.entry.Base).All()
	if !shows(changes, drift.Path) {
		s.t.Fatalf("%s: the plan does not show %q: %+v", drift.Name, drift.Path, changes)
	}
	destructive := slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Destructive })
	testrig.Equal(s.t, drift.Name+": whether the repair needs consent", destructive, drift.Destructive)
	s.converge(&s.entry.Base)
	if slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Action != engine.Update }) {
		id = s.subject()
	}
	s.end(drift, id, false)
	return id
}

func (s scenario[W, R]) expectRefusal(drift Drift[W]) {
	s.t.Helper()
	plan := s.plan(&s.entry.Base)
	if (cloud.Approval{Plan: plan, Destructive: true}).Check() == nil {
		s.t.Fatalf("%s: the plan is not refused: %+v", drift.Name, plan)
	}
	if drift.Path != "" && !shows(plan.All(), drift.Path) {
		s.t.Fatalf("%s: the plan does not show %q: %+v", drift.Name, drift.Path, plan)
	}
	err := s.apply(&s.entry.Base)
	if err == nil || s.world.Fuse().Writes() > 0 {
		s.t.Fatalf("%s: a refused plan gave %v after %d writes", drift.Name, err, s.world.Fuse().Writes())
	}
}

func shows(changes []engine.Change, path string) bool {
	return path != "" && slices.ContainsFunc(changes, func(change engine.Change) bool {
		if change.Action == engine.Delete && strings.HasPrefix(string(change.Address), path) {
			return true
		}
		return slices.ContainsFunc(change.Fields, func(field engine.FieldChange) bool { return field.Overlaps(path) })
	})
}
