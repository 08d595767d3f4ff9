package dryrun

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

// traceCauses finds the fields that those in each change's Because come from, through any number of tasks.
func traceCauses(changes []engine.Change) []engine.Change {
	byAddress := causesByAddress(changes)
	var trace func(change engine.Change, field engine.FieldChange) []engine.Cause
	trace = func(change engine.Change, field engine.FieldChange) (roots []engine.Cause) {
		source, derived := byAddress[field.CausedBy]
		if !derived {
			return []engine.Cause{{Address: change.Address, Path: field.Path}}
		}
		for _, field := range source.Fields {
			if explains(*source, field) {
				roots = append(roots, trace(*source, field)...)
			}
		}
		return roots
	}
	for i, change := range changes {
		var roots []engine.Cause
		for _, field := range change.Fields {
			top, _, _ := strings.Cut(field.Path, ".")
			if slices.Contains(change.Because, top) {
				roots = append(roots, trace(change, field)...)
			}
		}
		slices.SortFunc(roots, func(a, b engine.Cause) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Address, b.Address))
		})
		changes[i].Causes = slices.Compact(roots)
	}
	return changes
}

// causesByAddress returns the changes that others can follow from.
func causesByAddress(changes []engine.Change) map[engine.Address]*engine.Change {
	byAddress := map[engine.Address]*engine.Change{}
	for i, change := range changes {
		if change.Action != engine.Delete {
			byAddress[change.Address] = &changes[i]
		}
	}
	return byAddress
}

// explains leaves out a hash, which differs because another field does, and a detail, unless nothing else differs.
func explains(change engine.Change, field engine.FieldChange) bool {
	return field.Path != "sha256" && (!field.Detail || !slices.ContainsFunc(change.Fields, isPlain))
}

func isPlain(field engine.FieldChange) bool { return !field.Detail && field.Path != "sha256" }
