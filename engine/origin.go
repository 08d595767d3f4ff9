package engine

import (
	"maps"
	"strings"
)

// An Origin is the part of a model's input that asks for a task, or that decides one of its fields.
// The engine only keeps it, so that a program can explain a plan. The program decides what a path means.
type Origin struct {
	// Paths are the places in the input that may decide it, the most specific first.
	Paths []string
	// Nested says that the input has the field's own structure there, so that the field tags.team is at PATH.team.
	Nested bool
	// Note describes an origin that has no path.
	Note string
	// Fields are the origins of a task's fields. A field that is not listed has the origin of whatever holds it.
	Fields Origins
}

// Origins are the origins of fields, by their paths in a plan.
type Origins map[string]Origin

// At returns the origin that is at one of the paths.
func At(paths ...string) Origin { return Origin{Paths: paths} }

// Under is [At] for a field whose parts have the same names in the input as in the plan.
func Under(paths ...string) Origin { return Origin{Paths: paths, Nested: true} }

// Described returns an origin that is given in words.
func Described(note string) Origin { return Origin{Note: note} }

// With returns the origin with those of more fields.
func (o Origin) With(fields Origins) Origin {
	all := make(Origins, len(o.Fields)+len(fields))
	maps.Copy(all, o.Fields)
	maps.Copy(all, fields)
	o.Fields = all
	return o
}

// WithSame is [Origin.With] for fields that the input has under the origin's first path, by the same names.
func (o Origin) WithSame(names ...string) Origin {
	fields := make(Origins, len(names))
	for _, name := range names {
		fields[name] = At(o.Paths[0] + "." + name)
	}
	return o.With(fields)
}

// Field returns the origin of the field at a path in the plan. The empty path stands for the whole task.
func (o Origin) Field(path string) Origin {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		holder, listed := o.Fields[path[:end]]
		if !listed {
			continue
		}
		if !holder.Nested {
			return holder
		}
		var paths []string
		for _, outer := range holder.Paths {
			paths = append(paths, outer+path[end:])
		}
		return Under(paths...)
	}
	return o
}

// From records where the task comes from, and returns the task.
func (r Ref[R, O]) From(origin Origin) Ref[R, O] {
	if !r.graph.discardsOrigins {
		r.step.origin = new(origin)
	}
	return r
}

// DiscardOrigins has [Ref.From] record nothing from now on. It saves memory in a program that is not going to explain its plan.
func (g *Graph) DiscardOrigins() { g.discardsOrigins = true }

// Origin returns what [Ref.From] recorded for a task. It reports false if nothing was recorded, or there is no such task.
func (g *Graph) Origin(address Address) (Origin, bool) {
	s := g.byAddress[address]
	if s == nil || s.origin == nil {
		return Origin{}, false
	}
	return *s.origin, true
}
