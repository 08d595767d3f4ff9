package dryrun

import (
	"errors"
	"fmt"
	"slices"
)

// Refusals returns the changes that must never be made, as an error, or nil if there are none.
func (r Report) Refusals() error {
	var errs []error
	for change := range each(r.Plan.Changes) {
		if change.Refusal != "" {
			errs = append(errs, fmt.Errorf("%s: %s", change.Address, change.Refusal))
		}
	}
	return errors.Join(errs...)
}

// Losses returns the names of what the plan destroys, sorted.
func (r Report) Losses() []string {
	var lost []string
	for change := range each(r.Plan.Changes) {
		for _, loss := range change.Losses {
			lost = append(lost, loss.Subject)
		}
		if change.Destructive && len(change.Losses) == 0 {
			lost = append(lost, string(change.Address))
		}
	}
	slices.Sort(lost)
	return slices.Compact(lost)
}
