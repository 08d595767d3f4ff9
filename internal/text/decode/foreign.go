package decode

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Stranger is a field that a type has no place for.
type Stranger struct {
	Path string
	// Meant is the field that it may be a misspelling of.
	Meant string
}

// Loosely is Into for another tool's format, of which the type has only a part. It returns the fields that are left, but for those that ask for nothing.
func Loosely[T any](d *Document, target *T) (strangers []Stranger) {
	into(&converter{Document: d, strangers: &strangers}, target)
	return strangers
}

// isOff is true of null, an empty list or text, and a mapping with `enabled: false`.
func isOff(node *yaml.Node) bool {
	node = follow(node)
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == "enabled" {
			return follow(node.Content[i+1]).Value == "false"
		}
	}
	return isNull(node) || (node.Kind != yaml.MappingNode && len(node.Content) == 0 && node.Value == "")
}

// An Origin is a place in the input.
type Origin struct {
	Document *Document
	Path     string
}

// Derive returns the document of a value that was made from other documents. Its problems are reported at their origins, which are by path and include "".
func Derive[T any](value T, origins map[string]Origin) *Document {
	return &Document{root: encode(reflect.ValueOf(value)), positions: map[string]Position{}, origins: origins, allowance: newAllowance(maxPaths)}
}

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

// encode returns what Into would read back, less every field that is zero.
func encode(v reflect.Value) *yaml.Node {
	v = reflect.Indirect(v)
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch {
	case decodesItself(v.Type()):
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if value.IsZero() || name == "-" || !field.IsExported() {
				continue
			} else if member := encode(value); field.Anonymous {
				node.Content = append(node.Content, member.Content...)
			} else if member.Kind == yaml.ScalarNode || len(member.Content) > 0 || value.Kind() == reflect.Pointer {
				node.Content = append(node.Content, encode(reflect.ValueOf(name)), member)
			}
		}
		return node
	case v.Kind() == reflect.Slice:
		node.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			node.Content = append(node.Content, encode(item))
		}
		return node
	case v.Kind() == reflect.Map && v.Type().Elem().Kind() == reflect.Struct:
		for _, key := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			node.Content = append(node.Content, encode(key), encode(v.MapIndex(key)))
		}
		return node
	}
	_ = yaml.Unmarshal(marshal(v.Interface()), node) // JSON is YAML
	return unquoted(node.Content[0])
}

func unquoted(node *yaml.Node) *yaml.Node {
	if _, isOldBoolean := oldBooleans[strings.ToLower(node.Value)]; !isOldBoolean {
		node.Style = 0
	}
	for _, child := range node.Content {
		unquoted(child)
	}
	return node
}
