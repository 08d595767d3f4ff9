// Package describe helps a kind to put a change's fields into words, for an [engine.Description].
package describe

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/planner/planner/engine"
)

// Unknown stands for a value that the plan cannot show yet.
const Unknown = "(known after apply)"

// Fields are those of a change, or of one item in it.
type Fields []engine.FieldChange

// Values returns the new value at a path as text: a list's items, or the one value. It returns nil if there is none.
func (f Fields) Values(path string) []string {
	for _, field := range f {
		if field.Path == path {
			return ValuesOf(field)
		}
	}
	return nil
}

// Text is [Fields.Values] in one string.
func (f Fields) Text(path string) string { return strings.Join(f.Values(path), ", ") }

// Is reports whether a switch is on, or may turn out to be.
func (f Fields) Is(path string) bool {
	text := f.Text(path)
	return text != "" && text != "false"
}

// An Item is one member of a map or a list. The paths of its fields start from it.
type Item struct {
	Key string
	Fields
}

// Items returns the members of the map or list at a path.
func (f Fields) Items(path string) []Item {
	var items []Item
	for _, field := range f {
		if len(field.Path) <= len(path) || !field.Overlaps(path) {
			continue
		}
		key, rest := cutKey(field.Path[len(path):])
		if len(items) == 0 || items[len(items)-1].Key != key {
			items = append(items, Item{Key: key})
		}
		field.Path = strings.TrimPrefix(rest, ".")
		last := &items[len(items)-1]
		last.Fields = append(last.Fields, field)
	}
	return items
}

// cutKey splits off the first step of a path, which is .key, [0] or ["key"].
func cutKey(path string) (key, rest string) {
	if quoted, err := strconv.QuotedPrefix(path[1:]); err == nil && path[0] == '[' {
		key, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
		return key, strings.TrimPrefix(path[1+len(quoted):], "]")
	}
	end := strings.IndexAny(path[1:], ".[]")
	if end < 0 {
		return path[1:], ""
	}
	return path[1 : end+1], strings.TrimPrefix(path[end+1:], "]")
}

// ValuesOf returns a field's new value as text: a list's items, or the one value.
func ValuesOf(field engine.FieldChange) []string {
	switch {
	case field.Sensitive:
		return []string{"(sensitive)"}
	case field.Unknown && field.CausedBy != "":
		return []string{"(from " + string(field.CausedBy) + ")"}
	case field.Unknown:
		return []string{Unknown}
	case field.After == nil:
		return nil
	}
	var items []json.RawMessage
	if field.After[0] != '[' || json.Unmarshal(field.After, &items) != nil {
		return []string{unquoted(field.After)}
	}
	values := make([]string, len(items))
	for i, item := range items {
		values[i] = unquoted(item)
	}
	return values
}

func unquoted(value json.RawMessage) string {
	var text string
	if value[0] != '"' || json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// Range returns the brief of a group that has between two numbers of machines.
func Range(least, most string) string {
	if least == most {
		return "size " + least
	}
	return "size " + least + " to " + most
}
