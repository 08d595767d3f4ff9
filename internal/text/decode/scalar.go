package decode

import (
	"encoding"
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// selfDecoders has what decodesItself has found, since reflection searches all of a type's methods.
var selfDecoders sync.Map

func decodesItself(t reflect.Type) bool {
	if known, ok := selfDecoders.Load(t); ok {
		return known.(bool)
	}
	pointer := reflect.PointerTo(t)
	does := pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	selfDecoders.Store(t, does)
	return does
}

func (c *converter) scalar(node *yaml.Node, t reflect.Type, path string) json.RawMessage {
	if node.Kind == yaml.ScalarNode {
		for _, candidate := range readings(node.Value, t) {
			if json.Unmarshal(candidate, reflect.New(t).Interface()) == nil {
				return candidate
			}
		}
	}
	return c.fail(node, path, "expected %s, found %s", expectation(t), c.describe(node))
}

// readings returns the JSON that text could stand for in a type.
func readings(text string, t reflect.Type) []json.RawMessage {
	zero := reflect.Zero(t)
	switch {
	case decodesItself(t):
		return []json.RawMessage{marshal(text), json.RawMessage(text)}
	case t.Kind() == reflect.String:
		return []json.RawMessage{marshal(text)}
	case t.Kind() == reflect.Bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return []json.RawMessage{marshal(true)}
		case "false", "no", "off":
			return []json.RawMessage{marshal(false)}
		}
	case zero.CanInt() || zero.CanUint():
		// The text is read as JSON, which refuses a leading zero: YAML versions disagree on whether it means octal.
		if _, err := strconv.ParseInt(text, 10, 64); err == nil {
			return []json.RawMessage{json.RawMessage(strings.TrimPrefix(text, "+"))}
		}
	case zero.CanFloat():
		if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			return []json.RawMessage{marshal(number)}
		}
	}
	return nil
}

// expectation says what a value of a type looks like. It completes "expected".
func expectation(t reflect.Type) string {
	zero := reflect.Zero(t)
	switch {
	case t == reflect.TypeFor[netip.Prefix]():
		return "a range such as 10.0.0.0/16"
	case strings.HasSuffix(t.Name(), "Duration"):
		return "a duration such as 30s"
	case decodesItself(t):
		return "a " + strings.ToLower(t.Name())
	case t == reflect.TypeFor[[]byte]():
		return "base64 text"
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return "a mapping"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanUint():
		return "a whole number from 0 to " + strconv.FormatUint(math.MaxUint64>>(64-t.Bits()), 10)
	case zero.CanInt():
		return "a whole number"
	case zero.CanFloat():
		return "a number"
	}
	return "text"
}

// describe says what a node is. It completes "found".
func (d *Document) describe(node *yaml.Node) string {
	const maxQuoted = 60
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case d.concealed:
		return "a single value"
	case len(node.Value) > maxQuoted:
		return strconv.Quote(node.Value[:maxQuoted]) + "..."
	}
	return strconv.Quote(node.Value)
}

func isNumberOrBoolean(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return t.Kind() == reflect.Bool || zero.CanInt() || zero.CanUint() || zero.CanFloat()
}
