package cloud

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
)

// Covers returns an error unless applying a later plan would do nothing that the approved one did not show.
// That includes what it would overwrite or delete, since much time may lie between the two.
func (a Approval) Covers(later engine.Plan) error {
	g := newGuard(a)
	var errs []error
	for _, change := range later.Changes {
		if err := g.permitPlanned(change); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", change.Address, err))
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	for _, change := range later.All() {
		if err := g.checkSameStart(change); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", change.Address, err))
		}
	}
	return errors.Join(errs...)
}

// checkSameStart returns an error unless a change starts from what the plan saw.
func (g *guard) checkSameStart(change engine.Change) error {
	planned, wasShown := g.writes[targetOf(change)]
	if change.Action == engine.Delete {
		planned, wasShown = g.deletions[objectOf(change)]
	}
	if !wasShown || change.Action == engine.Create {
		return nil
	}
	if planned.Action == engine.Create {
		// What the apply made itself, in one write, would differ at most in values that are generated anew.
		differs := slices.ContainsFunc(change.Fields, func(field engine.FieldChange) bool { return !field.Unknown && !field.Unfinished })
		if change.Incarnation != "" && differs {
			return fmt.Errorf("the plan showed a create, and someone has made or changed it since: %w", ErrNotApproved)
		}
		return nil
	}
	if change.Incarnation != planned.Incarnation && change.Incarnation != "" && planned.Incarnation != "" {
		return fmt.Errorf("it has been made anew, or its data has changed, since the plan: %w", ErrNotApproved)
	}
	for _, field := range change.Fields {
		// A value that is generated anew is not compared, since the apply itself may have written one.
		hadOtherValue := func(shown engine.FieldChange) bool {
			return shown.Path == field.Path && !shown.Unknown && !bytes.Equal(shown.Before, field.Before)
		}
		if slices.ContainsFunc(planned.Fields, hadOtherValue) {
			return fmt.Errorf("the plan did not show the present value of %s: %w", field.Path, ErrNotApproved)
		}
	}
	return nil
}

// permitPlanned is permit for a change as a plan has it, which stands for more than one write does.
func (g *guard) permitPlanned(change engine.Change) error {
	if err := g.permit(change); err != nil {
		return err
	}
	if change.Provisional && !g.writes[targetOf(change)].Provisional {
		return fmt.Errorf("the plan did not show that its parts are only a forecast: %w", ErrNotApproved)
	}
	if change.Action != engine.Replace {
		return nil
	}
	change.Action = engine.Delete
	return g.permitOne(change)
}
