package engine

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
)

// A difference is how an object departs from what is wanted.
type difference struct {
	fields    []FieldChange
	worst     mode     // inherit when there is no difference
	immutable []string // the paths that may not change
}

// Diff returns the fields in which two values of a tagged struct differ, as a plan shows an update.
func Diff[T any](current, wanted T) []FieldChange {
	return compare(flatten(current), flatten(wanted)).fields
}

// Fields returns the fields of a tagged struct, as a plan shows a create.
func Fields[T any](wanted T) []FieldChange { return creation(flatten(wanted)) }

// creation describes an object that does not exist yet.
func creation(wanted []leaf) []FieldChange {
	fields := make([]FieldChange, 0, len(wanted))
	for _, l := range wanted {
		if l.items != nil {
			fields = append(fields, creation(l.itemLeaves())...)
			continue
		}
		if l.marks.unknown || !l.wildcard {
			if !l.marks.unknown {
				l.marks.cause = nil
			}
			fields = append(fields, fieldChange(leaf{}, l))
		}
	}
	return fields
}

func compare(current, wanted []leaf) difference {
	var d difference
	if slices.EqualFunc(current, wanted, func(a, b leaf) bool { return a.path == b.path && a.json == b.json && !b.marks.unknown }) {
		return d
	}
	unmatched := make(map[string]leaf, len(current))
	for _, l := range current {
		if !l.wildcard {
			unmatched[l.path] = l
		}
	}
	var wildcards, secretFields []string
	for _, after := range wanted {
		before := unmatched[after.path]
		delete(unmatched, after.path)
		if after.wildcard {
			wildcards = append(wildcards, after.path)
		}
		if after.isSecret() {
			secretFields = append(secretFields, topField(after.path))
		}
		if after.marks.unknown || (!after.wildcard && before.json != after.json) {
			d.add(before, after)
		}
	}
	for _, before := range current {
		_, removed := unmatched[before.path]
		if removed && !slices.ContainsFunc(wildcards, func(root string) bool { return under(before.path, root) }) {
			after := leaf{path: before.path, traits: before.traits}
			// A listed object carries no marks, so its secrets are known by their neighbours.
			after.secret = after.secret || slices.Contains(secretFields, topField(before.path))
			d.add(before, after)
		}
	}
	return d
}

func (d *difference) add(before, after leaf) {
	if after.mode == writeOnly {
		return
	}
	if (before.items != nil || after.items != nil) && !after.marks.unknown {
		d.addList(before, after)
		return
	}
	field := fieldChange(before, after)
	field.ForcesReplacement = after.mode >= replace
	d.fields = append(d.fields, field)
	d.worst = max(d.worst, after.mode)
	if after.mode == immutable {
		d.immutable = append(d.immutable, after.path)
	}
}

func (d *difference) paths() string {
	paths := make([]string, len(d.fields))
	for i, field := range d.fields {
		paths[i] = field.Path
	}
	return strings.Join(paths, ", ")
}

func fieldChange(before, after leaf) FieldChange {
	field := FieldChange{
		Path:      after.path,
		Unknown:   after.marks.unknown,
		Sensitive: after.isSecret() || before.isSecret(),
		Detail:    after.isDetail,
	}
	if after.marks.cause != nil {
		field.CausedBy = *after.marks.cause
	}
	switch {
	case field.Sensitive:
		field.digest = new(sha256.Sum256([]byte(after.json)))
		field.Removed = after.json == "" && !field.Unknown
	case field.Unknown:
		field.Before, field.Preview = rawJSON(before.json), rawJSON(after.json)
	default:
		field.Before, field.After = rawJSON(before.json), rawJSON(after.json)
	}
	return field
}

func rawJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

func topField(path string) string {
	if end := strings.IndexAny(path, ".["); end > 0 {
		return path[:end]
	}
	return path
}
