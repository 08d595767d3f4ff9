package engine

import "slices"

// Work is something that is left to do on an object, although its fields may all match: a rollout that
// was cut short, or a create that failed. List reports it in [Object.Unfinished], and the plan then has a change.
type Work struct {
	// Name is the path that the plan shows the work under.
	Name string

	state string // as JSON
	mode  mode
}

// NeedsUpdate returns work that the kind's Update finishes. The plan shows state as the value that goes away.
func NeedsUpdate[T any](name string, state T) Work {
	return Work{Name: name, state: toJSON(state), mode: update}
}

// NeedsReplacement returns work that only a new object can finish.
func NeedsReplacement[T any](name string, state T) Work {
	return Work{Name: name, state: toJSON(state), mode: replace}
}

// HasUnfinished reports whether the object has work of a name.
func (o Object[R, O]) HasUnfinished(name string) bool {
	return slices.ContainsFunc(o.Unfinished, func(work Work) bool { return work.Name == name })
}

// differenceFrom compares an object with what is wanted. Its unfinished work counts as fields that are to go.
func (o *Object[R, O]) differenceFrom(wanted []leaf) difference {
	diff := compare(flatten(o.Spec), wanted)
	compared := len(diff.fields)
	for _, work := range o.Unfinished {
		gone := leaf{path: work.Name, traits: traits{mode: work.mode}}
		diff.add(leaf{path: work.Name, json: work.state}, gone)
	}
	for i := compared; i < len(diff.fields); i++ {
		diff.fields[i].Unfinished = true
	}
	return diff
}
