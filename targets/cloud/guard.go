package cloud

import (
	"errors"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
)

// ErrNotApproved marks a change that the approved plan did not show.
var ErrNotApproved = errors.New("something changed since the plan was made; plan again")

// A guard lets an apply do less than its plan showed, and never more.
type guard struct {
	approval  Approval
	writes    map[target]engine.Change
	deletions map[object]engine.Change
	deferred  map[engine.Address]bool
}

// A target is what a create or an update is of. Two tasks may each have a part with one address.
type target struct{ partOf, address engine.Address }

type object struct {
	partOf   engine.Address
	kind, id string
}

func targetOf(change engine.Change) target { return target{change.PartOf, change.Address} }
func objectOf(change engine.Change) object { return object{change.PartOf, change.Kind, change.ID} }

func newGuard(approval Approval) *guard {
	g := &guard{
		approval:  approval,
		writes:    map[target]engine.Change{},
		deletions: map[object]engine.Change{},
		deferred:  map[engine.Address]bool{},
	}
	for _, change := range approval.Plan.All() {
		if change.Action != engine.Delete {
			g.writes[targetOf(change)] = change
		}
		if change.Action == engine.Delete || change.Action == engine.Replace {
			g.deletions[objectOf(change)] = change
		}
	}
	for _, address := range approval.Plan.Deferred {
		g.deferred[address] = true
	}
	return g
}

// defers reports whether a change is one that an incomplete plan promised to leave.
func (g *guard) defers(change engine.Change) bool {
	return g.approval.Plan.Incomplete() && (change.Action == engine.Delete || g.deferred[change.Address])
}

// permit returns an error unless the plan showed a change and each of its parts.
func (g *guard) permit(actual engine.Change) error {
	if err := g.permitOne(actual); err != nil {
		return err
	}
	provisional := g.writes[targetOf(actual)].Provisional
	for _, part := range actual.Parts {
		if provisional && !part.Destructive && part.Refusal == "" && part.Blocker == "" {
			continue
		}
		if err := g.permitOne(part); err != nil {
			return fmt.Errorf("%s: %w", part.Address, err)
		}
	}
	return nil
}

func (g *guard) permitOne(actual engine.Change) error {
	if err := g.approval.objection(actual); err != nil {
		return err
	}
	deletion, shown := g.deletions[objectOf(actual)]
	deletes := actual.Action == engine.Delete || (actual.Action == engine.Replace && actual.DeleteFirst)
	if deletes && (!shown || (deletion.Orphan && !actual.Orphan)) {
		return fmt.Errorf("the plan did not show the deletion of %s: %w", actual.ID, ErrNotApproved)
	}
	if actual.Action == engine.Delete {
		return checkLosses(deletion, actual)
	}
	planned, ok := g.writes[targetOf(actual)]
	sameUpdate := actual.Action == engine.Update && actual.ID == planned.ID
	if !ok || (planned.Action == engine.Update && !sameUpdate) {
		return fmt.Errorf("the plan did not show this %s: %w", actual.Action, ErrNotApproved)
	}
	if err := checkLosses(planned, actual); err != nil {
		return err
	}
	if actual.Destructive && !planned.Destructive {
		return fmt.Errorf("the plan did not show that this %s is destructive: %w", actual.Action, ErrNotApproved)
	}
	if planned.Action == engine.Replace && deletes && !planned.DeleteFirst {
		return fmt.Errorf("the plan did not show that %s would go before its replacement comes: %w", actual.ID, ErrNotApproved)
	}
	for _, field := range actual.Fields {
		if !shows(planned, field) {
			return fmt.Errorf("the plan did not show this change to %s: %w", field.Path, ErrNotApproved)
		}
	}
	return nil
}

func checkLosses(planned, actual engine.Change) error {
	for _, loss := range actual.Losses {
		if !slices.ContainsFunc(planned.Losses, func(named engine.Loss) bool { return named.Subject == loss.Subject }) {
			return fmt.Errorf("the plan did not show that %s %s: %w", loss.Subject, loss.Reason, ErrNotApproved)
		}
	}
	return nil
}

func shows(planned engine.Change, actual engine.FieldChange) bool {
	if slices.ContainsFunc(planned.Fields, func(f engine.FieldChange) bool { return f.Covers(actual) }) {
		return true
	}
	// A create shows the whole object, so it also shows which fields are absent.
	cleared := actual.After == nil && !actual.Unknown && !actual.Sensitive
	return planned.Action == engine.Create && cleared &&
		!slices.ContainsFunc(planned.Fields, func(f engine.FieldChange) bool { return f.Path == actual.Path })
}
