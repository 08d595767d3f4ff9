package cloud

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/planner/planner/engine"
)

// valueCodeSize keeps the record of a plan with thousands of fields small.
const valueCodeSize = 9

// A Sealed is a plan with a keyed code in place of each value, so that it can be kept where secrets cannot.
// Another process that has the key can tell from it whether a later plan does anything more.
type Sealed struct {
	// Input stands for the spec and for where its cluster is. A plan shows no value that depends on an unknown one,
	// so its changes alone would not tell that the spec has been edited.
	Input []byte `json:"input"`
	// Digest stands for the input and all that the plan does, down to its secrets.
	Digest  []byte          `json:"digest"`
	Changes []engine.Change `json:"changes,omitempty"`
	// Incarnations have a code for each change's Incarnation, which its JSON leaves out, by its task and its address.
	Incarnations map[string][]byte `json:"incarnations,omitempty"`
	// Staged are the tasks whose change passes through states that the plan does not show, as a rollout does.
	Staged []engine.Address `json:"staged,omitempty"`
}

// Seal returns a plan's record under a key. input is what the plan was made from.
func Seal(key []byte, plan engine.Plan, input ...[]byte) Sealed {
	sealed := Sealed{Input: keyedCode(key, input...), Changes: sealChanges(key, plan.Changes), Incarnations: map[string][]byte{}}
	for _, change := range plan.Changes {
		if isStaged(change) {
			sealed.Staged = append(sealed.Staged, change.Address)
		}
	}

	changes, _ := json.Marshal(sealed.Changes) // It holds only texts and codes.
	parts := [][]byte{sealed.Input, changes, fmt.Appendf(nil, "%q", plan.Deferred)}
	for _, change := range plan.All() {
		if change.Incarnation != "" {
			sealed.Incarnations[incarnationKey(change)] = keyedCode(key, []byte(change.Incarnation))[:valueCodeSize]
			parts = append(parts, []byte(change.Incarnation))
		}
		for _, field := range change.Fields {
			parts = append(parts, field.Before)
		}
	}
	sealed.Digest = keyedCode(key, parts...)
	return sealed
}

func incarnationKey(change engine.Change) string { return string(change.PartOf + " " + change.Address) }

// withIncarnations returns some of the plan's changes with their codes put back.
func (s Sealed) withIncarnations(changes []engine.Change) []engine.Change {
	changes = slices.Clone(changes)
	for i, change := range changes {
		changes[i].Incarnation = string(s.Incarnations[incarnationKey(change)])
		changes[i].Parts = s.withIncarnations(change.Parts)
	}
	return changes
}

func isStaged(change engine.Change) bool {
	changesMachines := slices.ContainsFunc(change.Fields, func(field engine.FieldChange) bool { return field.Overlaps("machines") })
	return change.Action == engine.Replace || len(change.Because) > 0 || changesMachines
}

// sealChanges keeps what the live target compares. Wording is left out, since another build may differ in it.
func sealChanges(key []byte, changes []engine.Change) (sealed []engine.Change) {
	for _, change := range changes {
		kept := engine.Change{Address: change.Address, Kind: change.Kind, Action: change.Action, ID: change.ID, PartOf: change.PartOf}
		kept.Destructive = change.Destructive
		kept.Orphan = change.Orphan
		kept.DeleteFirst = change.DeleteFirst
		kept.Provisional = change.Provisional
		kept.Parts = sealChanges(key, change.Parts)
		for _, loss := range change.Losses {
			kept.Losses = append(kept.Losses, engine.Loss{Subject: loss.Subject, Reason: "is lost"})
		}
		for _, field := range change.Fields {
			sealedField := sealField(key, field)
			// Any other kind may be left halfway by a kill, with a value that is neither the old nor the new.
			if change.Incarnation != "" && field.Before != nil {
				sealedField.Before, _ = json.Marshal(keyedCode(key, field.Before)[:valueCodeSize]) // Bytes always encode.
			}
			kept.Fields = append(kept.Fields, sealedField)
		}
		sealed = append(sealed, kept)
	}
	return sealed
}

func sealField(key []byte, field engine.FieldChange) engine.FieldChange {
	sealed := engine.FieldChange{Path: field.Path, Unknown: field.Unknown, Unfinished: field.Unfinished}
	if !field.Unknown && (field.After != nil || field.Sensitive) {
		sealed.After, _ = json.Marshal(keyedCode(key, field.After, field.Seal(key))[:valueCodeSize]) // Bytes always encode.
	}
	return sealed
}

func keyedCode(key []byte, parts ...[]byte) []byte {
	code := hmac.New(sha256.New, key)
	for _, part := range parts {
		fmt.Fprintf(code, "%d:%s", len(part), part)
	}
	return code.Sum(nil)
}

// Is reports whether another plan does exactly the same. Both must have been sealed under one key.
func (s Sealed) Is(other Sealed) bool { return hmac.Equal(s.Digest, other.Digest) }

// Covers returns an error unless a later plan does only what is left of this one, whose apply has begun.
func (s Sealed) Covers(later Sealed) error {
	if !hmac.Equal(s.Input, later.Input) {
		return errors.New("the input has changed, or now leads to another cluster")
	}
	approved := Approval{Plan: engine.Plan{Changes: s.withIncarnations(s.Changes)}, Destructive: true}
	rest := s.withoutLeftovers(newGuard(approved).writes, later.withIncarnations(later.Changes))
	return approved.Covers(engine.Plan{Changes: rest})
}

// withoutLeftovers drops from later changes what only finishes a change that was shown, and then cut short.
func (s Sealed) withoutLeftovers(shown map[target]engine.Change, later []engine.Change) (rest []engine.Change) {
	for _, change := range later {
		if isDebris(shown, change) {
			continue
		}
		change.Parts = s.withoutLeftovers(shown, change.Parts)
		planned, wasShown := shown[targetOf(change)]
		if !wasShown {
			rest = append(rest, change)
			continue
		}
		// The apply made this object itself, as it does a chart's hook.
		if planned.Action == engine.Create && change.Action == engine.Replace && !change.Destructive {
			change.Action = engine.Create
		}
		staged := slices.Contains(s.Staged, change.Address)
		change.Fields = slices.DeleteFunc(slices.Clone(change.Fields), func(field engine.FieldChange) bool {
			isNamed := slices.ContainsFunc(planned.Fields, func(f engine.FieldChange) bool { return f.Path == field.Path })
			return field.Unfinished || (staged && !isNamed)
		})
		rest = append(rest, change)
	}
	return rest
}

// isDebris reports whether a change deletes, with no loss, what a write that was cut short has left. That is a twin of
// an object that did not exist when the plan was made, or a piece of a task's own object, such as a keyset's unused key.
func isDebris(shown map[target]engine.Change, change engine.Change) bool {
	if change.Action != engine.Delete || change.Destructive || change.PartOf != "" || len(change.Parts) > 0 {
		return false
	}
	whole, isPiece := shown[target{address: engine.Address(path.Dir(string(change.Address)))}]
	return shown[targetOf(change)].Action == engine.Create || (isPiece && whole.Kind == change.Kind)
}
