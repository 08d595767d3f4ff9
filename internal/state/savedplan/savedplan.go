// Package savedplan is the file that `planner plan --out` writes.
package savedplan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

const (
	savedKind    = "SavedPlan"
	savedVersion = 1
)

// A File is a plan with the input that it was made from. It holds no secret.
type File[Input any] struct {
	Input   Input           `json:"input"`
	Changes []engine.Change `json:"changes"`
	// Incomplete plans leave tasks out, so they match only a plan that does too.
	Deferred []engine.Address `json:"deferred,omitempty"`
	// Seals are nil if no change has a secret.
	Seals *Seals `json:"seals,omitempty"`
}

type savedHeader struct {
	Kind          string `json:"kind"`
	FormatVersion int    `json:"formatVersion"`
}

// Marshal returns the contents of the plan's file.
func (s File[Input]) Marshal() ([]byte, error) {
	s.Changes = withoutNotesOnParts(s.Changes)
	data, err := json.MarshalIndent(struct {
		savedHeader
		File[Input]
	}{savedHeader{savedKind, savedVersion}, s}, "", "  ")
	return append(data, '\n'), err
}

// withoutNotesOnParts keeps the file the same whoever makes it. Such a note may say what that user was not allowed to check.
func withoutNotesOnParts(changes []engine.Change) []engine.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		parts := slices.Clone(changes[i].Parts)
		for j := range parts {
			parts[j].Notes = nil
		}
		changes[i].Parts = parts
	}
	return changes
}

// Parse reads what Marshal wrote.
func Parse[Input any](data []byte) (File[Input], error) {
	var saved File[Input]
	var header savedHeader
	if err := json.Unmarshal(data, &header); err != nil || header.Kind != savedKind {
		return saved, errors.New("not a saved plan: make one with `planner plan --out`, or pass a spec with -f")
	}
	if header.FormatVersion != savedVersion {
		return saved, fmt.Errorf("the saved plan has format version %d, and this planner reads version %d", header.FormatVersion, savedVersion)
	}
	err := json.Unmarshal(data, &saved)
	return saved, err
}

// Verify fails unless a fresh plan of the same input has the same changes.
func (s File[Input]) Verify(fresh engine.Plan) error {
	before, after := engine.Plan{Changes: s.Changes}.All(), fresh.All()
	saved, err := byAddress(before)
	if err != nil {
		return err
	}
	now, err := byAddress(after)
	if err != nil {
		return err
	}
	differing := newLosses(before, after)
	for _, change := range slices.Concat(before, after) {
		if saved[change.Address] != now[change.Address] {
			differing = append(differing, string(change.Address))
		}
	}
	if !slices.Equal(s.Deferred, fresh.Deferred) {
		differing = append(differing, "what could be read")
	}
	return stale(differing)
}

// newLosses returns what a fresh plan destroys, and the saved one did not name. A change's own object is named by its address.
func newLosses(saved, fresh []engine.Change) []string {
	named := map[string]bool{}
	for _, change := range saved {
		for _, loss := range change.Losses {
			named[loss.Subject] = true
		}
	}
	var subjects []string
	for _, change := range fresh {
		for _, loss := range change.Losses {
			if !named[loss.Subject] && !loss.IsOf(change) {
				subjects = append(subjects, loss.Subject)
			}
		}
	}
	return subjects
}

func stale(differing []string) error {
	if len(differing) == 0 {
		return nil
	}
	slices.Sort(differing)
	return fmt.Errorf("the saved plan is stale: planning its input again differs in %s; make a new plan", strings.Join(slices.Compact(differing), ", "))
}

// byAddress returns what each address's changes do. Wording is left out, since another build may differ in it.
func byAddress(changes []engine.Change) (map[engine.Address]string, error) {
	effects := map[engine.Address]string{}
	for _, change := range changes {
		fields := make([]engine.FieldChange, len(change.Fields))
		for i, f := range change.Fields {
			fields[i] = engine.FieldChange{Path: f.Path, Before: f.Before, After: f.After, Unknown: f.Unknown, Sensitive: f.Sensitive}
		}
		effect, err := json.Marshal(engine.Change{
			Action: change.Action, ID: change.ID, Fields: fields, PartOf: change.PartOf,
			Verdict: engine.Verdict{
				Destructive: change.Destructive, Orphan: change.Orphan, DeleteFirst: change.DeleteFirst, Provisional: change.Provisional,
			},
		})
		if err != nil {
			return nil, err
		}
		effects[change.Address] += string(effect)
	}
	return effects, nil
}
