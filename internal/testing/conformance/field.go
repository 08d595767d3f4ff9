package conformance

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/engine"
)

// A field is one that the engine compares.
type field struct {
	reflect.StructField
	path, mode string
}

// comparedFields returns a kind's fields, with those of an embedded struct in its place.
func comparedFields(t reflect.Type, mode string, index []int) (fields []field) {
	for f := range t.Fields() {
		tag, ours := f.Tag.Lookup("plan")
		if !ours {
			tag = f.Tag.Get("json")
		}
		words := strings.Split(tag, ",")
		f.Index = slices.Concat(index, f.Index)
		found := field{f, words[0], mode}
		for _, word := range words[1:] {
			if slices.Contains([]string{"update", "replace", "immutable", "writeonly"}, word) {
				found.mode = word
			}
		}
		if slices.Contains(words[1:], "inline") {
			found.path = ""
		}
		switch {
		case !f.IsExported() || tag == "-" || found.mode == "writeonly":
		case f.Anonymous:
			fields = append(fields, comparedFields(f.Type, found.mode, f.Index)...)
		default:
			fields = append(fields, found)
		}
	}
	return fields
}

// expectChange checks that the plan names the field, and does what its tag says.
func (f field) expectChange(t *testing.T, changes []engine.Change) {
	for _, change := range changes {
		i := slices.IndexFunc(change.Fields, func(c engine.FieldChange) bool { return strings.HasPrefix(c.Path, f.path) })
		if i < 0 {
			continue
		}
		replaces := f.mode != "update"
		replacesAsTagged := (change.Action == engine.Replace) == replaces && change.Fields[i].ForcesReplacement == replaces
		refusesAsTagged := (change.Refusal != "") == (f.mode == "immutable")
		if !replacesAsTagged || !refusesAsTagged {
			t.Fatalf("%s is tagged %s, and the plan has %+v", f.Name, f.mode, change)
		}
		return
	}
	t.Fatalf("the plan does not show %s; give Changed another value for it, or name it in Fixed\n%+v", f.Name, changes)
}
