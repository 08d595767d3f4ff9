package cloud

import (
	"errors"
	"fmt"

	"github.com/planner/planner/engine"
)

// Covers returns an error unless applying a later plan would do nothing that the approved one did not show.
func (a Approval) Covers(later engine.Plan) error {
	g := newGuard(a)
	var errs []error
	for _, change := range later.Changes {
		if err := g.permitPlanned(change); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", change.Address, err))
		}
	}
	return errors.Join(errs...)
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
