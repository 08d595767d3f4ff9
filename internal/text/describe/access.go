package describe

import (
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

// AccessWhere describes a change that alters access if it has a field that decides access. A create grants what those fields say.
func AccessWhere(change engine.Change, decides func(engine.FieldChange) bool) engine.Description {
	var d engine.Description
	for _, field := range change.Fields {
		if !decides(field) {
			continue
		}
		d.Access = true
		d.AccessFields = append(d.AccessFields, field.Path)
		if change.Action == engine.Create {
			d.Grants = append(d.Grants, engine.Grant{Lead: field.Path + ":", Items: ValuesOf(field)})
		}
	}
	return d
}

// AccessAt is [AccessWhere] for the fields at some paths. A switch among them grants nothing in a new object that leaves it off.
func AccessAt(change engine.Change, paths ...string) engine.Description {
	return AccessWhere(change, func(field engine.FieldChange) bool {
		isLeftOff := change.Action == engine.Create && string(field.After) == "false"
		return !isLeftOff && slices.ContainsFunc(paths, field.Overlaps)
	})
}

// AccessIfChanged is [AccessAt] for fields that every object has, and whose first values are routine.
func AccessIfChanged(change engine.Change, paths ...string) engine.Description {
	if change.Action == engine.Create {
		return engine.Description{}
	}
	return AccessAt(change, paths...)
}

// AccessExcept describes a change to an object whose purpose is access. Only the fields at some paths have no bearing on that.
func AccessExcept(change engine.Change, paths ...string) engine.Description {
	d := AccessWhere(change, func(field engine.FieldChange) bool { return !slices.ContainsFunc(paths, field.Overlaps) })
	d.Access = d.Access || change.Action != engine.Update
	return d
}

// Sources returns the words for some ranges of addresses, and whether one of them is the whole internet.
func Sources(ranges ...string) (words string, isPublic bool) {
	words = strings.Join(ranges, ", ")
	if slices.ContainsFunc(ranges, func(cidr string) bool { return strings.HasSuffix(cidr, "/0") }) {
		return "anyone (" + words + ")", true
	}
	return words, false
}
