package decode

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Over lays this layer over a base. Mappings are merged by key, lists of named items by name, and any other value takes the place of
// the base's. A null removes a field, and `remove: true` an item. Mistakes are recorded on this layer's document.
func (l Layer) Over(base Layer) Layer { return merger{}.layers(base, l) }

// Beside is Over for a layer that may only add to the other. A value that the two set differently is a mistake.
func (l Layer) Beside(other Layer) Layer { return merger{onlyAdds: true}.layers(other, l) }

// After takes the place of other layers, and keeps only their problems and warnings. The zero Layer has none.
func (l Layer) After(others Layer) Layer {
	return Layer{root: l.root, documents: slices.Concat(others.documents, l.documents)}
}

// A merger changes neither of the values that it merges.
type merger struct{ onlyAdds bool }

func (m merger) layers(base, top Layer) Layer {
	root := m.merge(base.root, top.root)
	// The top-level fields go in their usual order, so that a name which only the overlay has does not come last.
	var order []string
	eachField(base.root.t, func(name string, _ reflect.StructField) { order = append(order, name) })
	slices.SortStableFunc(root.children, func(a, b *value) int { return slices.Index(order, a.name()) - slices.Index(order, b.name()) })
	return Layer{root: root, documents: slices.Concat(base.documents, top.documents)}
}

// merge takes a nil base for one that lacks the value.
func (m merger) merge(base, top *value) *value {
	isAlike := base != nil && base.node.Kind == top.node.Kind
	joins := isAlike && (top.node.Kind == yaml.MappingNode || m.isNamedList(base, top))
	if m.onlyAdds && base != nil && !joins {
		if !isAlike || top.node.Kind != yaml.ScalarNode || base.node.Value != top.node.Value {
			top.errorf("this is set at %s too; keep one", base.position())
		}
		return base
	}
	merged := *top
	if !joins {
		base = &value{}
	}
	if joins && m.onlyAdds {
		merged.origin = base.origin
	}
	switch top.node.Kind {
	case yaml.MappingNode:
		merged.children = m.members(base, top)
		merged.meant = slices.Concat(base.meant, top.meant)
	case yaml.SequenceNode:
		merged.children = m.items(base, top)
	}
	return &merged
}

// members keeps the base's order, and puts the new ones last.
func (m merger) members(base, top *value) []*value {
	var members []*value
	for _, below := range base.children {
		above := top.member(below.name())
		switch {
		case above == nil && m.isDisplaced(below, top):
		case above == nil:
			members = append(members, below)
		case !m.removes(above, below):
			members = append(members, m.override(below, above))
		}
	}
	for _, above := range top.children {
		if base.member(above.name()) == nil && m.adds(above, base) {
			members = append(members, m.merge(nil, above))
		}
	}
	return members
}

// isDisplaced reports whether a mapping sets an alternative to a field of its base, such as another provider.
func (m merger) isDisplaced(field, mapping *value) bool {
	group := field.tag.Get("oneOf")
	isRival := func(other *value) bool { return other.tag.Get("oneOf") == group && !other.isWrittenNull() }
	return !m.onlyAdds && group != "" && slices.ContainsFunc(mapping.children, isRival)
}

// removes leaves a null that no type describes, since that removes a chart's default and would otherwise bring it back.
func (m merger) removes(above, below *value) bool {
	return !m.onlyAdds && above.isWrittenNull() && (above.t != nil || !isNull(below.node))
}

// override merges a field that both have, and that is not removed.
func (m merger) override(below, above *value) *value {
	switch {
	case !isNull(above.node) || (m.onlyAdds && above.t == nil):
		return m.merge(below, above)
	case !m.onlyAdds && !isNull(below.node):
		// This is what is left when the lines below a key are commented out, so it must not remove anything.
		above.errorf("this has no value; fill it in, remove the line to keep what %s sets, or write null to remove that", below.position())
	}
	return below
}

// adds reports whether a field that the base lacks is a part of the result.
func (m merger) adds(field, base *value) bool {
	switch {
	case field.t == nil || !isNull(field.node):
		return true
	case m.onlyAdds:
		return false
	case !field.isWrittenNull():
		return true // A key with no value means what it does in any spec.
	}
	var names []string
	for _, member := range base.children {
		names = append(names, member.name())
	}
	field.errorf("null removes a field of the base, and the base does not set this one; %s", suggestRemoval(field.name(), names))
	return false
}

// isWrittenNull tells `null` and `~` from a key with nothing after it.
func (v *value) isWrittenNull() bool { return isNull(v.node) && v.node.Value != "" }

func suggestRemoval(name string, present []string) string {
	const maxListed = 12
	switch meant := Closest(name, present); {
	case meant != "":
		return fmt.Sprintf("did you mean %q?", meant)
	case len(present) == 0 || len(present) > maxListed:
		return "remove this"
	}
	return "remove this, or name one that it has: " + strings.Join(present, ", ")
}
