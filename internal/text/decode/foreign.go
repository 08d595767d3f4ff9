package decode

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An UnknownField is a field of a document that the type has no place for.
type UnknownField struct {
	Path string
	// Meant is the field that it may be a misspelling of.
	Meant string
	// Off says that its value is a mapping with `enabled: false`.
	Off bool
}

// Loosely is Into for another tool's format, of which the type has only a part.
// It returns the fields that are left over, except for those that are empty.
func Loosely[T any](d *Document, target *T) (unknown []UnknownField) {
	into(&converter{Document: d, unknown: &unknown}, target)
	return unknown
}

// isEmpty reports whether a value is null, an empty list or empty text.
func isEmpty(node *yaml.Node) bool {
	node = follow(node)
	return isNull(node) || (node.Kind != yaml.MappingNode && len(node.Content) == 0 && node.Value == "")
}

// isOff reports whether a value is a mapping with `enabled: false`.
func (d *Document) isOff(node *yaml.Node) bool {
	enabled := d.member(follow(node), "enabled", 0)
	return enabled != nil && enabled.Value == "false"
}

// An Origin is a place in the input.
type Origin struct {
	Document *Document
	Path     string
}

// Derive returns the document of a value that was made from other documents. Its problems are reported at their origins.
// origins maps paths in the value to places in the input, and must have an entry for the empty path.
func Derive[T any](value T, origins map[string]Origin) *Document {
	return &Document{
		root:      encode(reflect.ValueOf(value)),
		positions: map[string]Position{},
		origins:   origins,
		isDerived: true,
		allowance: newAllowance(maxPaths),
	}
}

// IsDerived reports whether the document was made from documents of another format.
func (d *Document) IsDerived() bool { return d.isDerived }

// Origin returns where a path came from, as nearly as is known.
func (d *Document) Origin(path string) Origin {
	if d.origins == nil {
		return Origin{d, path}
	}
	holder := path
	for holder != "" && d.origins[holder].Document == nil {
		holder = parent(holder)
	}
	origin := d.origins[holder]
	if d.isMerged { // A layer has the same form, so it has a place even for a field that it does not set.
		rest := path[len(holder):]
		return origin.Document.Origin(origin.Path + rest)
	}
	for rest := path; len(rest) > len(holder); rest = parent(rest) {
		if alike := origin.Path + rest[len(holder):]; origin.Document.Has(alike) {
			return Origin{origin.Document, alike}
		}
	}
	return origin
}

// YAML returns the document as text.
func (d *Document) YAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(d.root)
	return out.Bytes(), err
}

// encode returns what Into would read back. It leaves out every field that is zero.
func encode(v reflect.Value) *yaml.Node {
	v = reflect.Indirect(v)
	switch {
	case decodesItself(v.Type()):
		return encodeAsJSON(v)
	case v.Kind() == reflect.Struct:
		return encodeStruct(v)
	case v.Kind() == reflect.Slice:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range v.Seq2() {
			list.Content = append(list.Content, encode(item))
		}
		return list
	case v.Kind() == reflect.Map && v.Type().Elem().Kind() == reflect.Struct:
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		byText := func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }
		for _, key := range slices.SortedFunc(v.Seq(), byText) {
			mapping.Content = append(mapping.Content, encode(key), encode(v.MapIndex(key)))
		}
		return mapping
	}
	return encodeAsJSON(v)
}

func encodeStruct(v reflect.Value) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for field, value := range v.Fields() {
		name := jsonName(field)
		if value.IsZero() || name == "-" || !field.IsExported() {
			continue
		}
		member := encode(value)
		switch {
		case field.Anonymous:
			mapping.Content = append(mapping.Content, member.Content...)
		case member.Kind == yaml.ScalarNode || len(member.Content) > 0 || value.Kind() == reflect.Pointer:
			mapping.Content = append(mapping.Content, encode(reflect.ValueOf(name)), member)
		}
	}
	return mapping
}

func encodeAsJSON(v reflect.Value) *yaml.Node {
	var document yaml.Node
	_ = yaml.Unmarshal(marshal(v.Interface()), &document) // What the JSON encoder writes is valid YAML.
	return unquoted(document.Content[0])
}

// unquoted drops JSON's quotes and brackets, except around text that YAML 1.1 would read as a boolean.
func unquoted(node *yaml.Node) *yaml.Node {
	if _, isOldBoolean := oldBooleans[strings.ToLower(node.Value)]; !isOldBoolean {
		node.Style = 0
	}
	for _, child := range node.Content {
		unquoted(child)
	}
	return node
}
