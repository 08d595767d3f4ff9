package decode

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// JSON returns the document as kubectl would read it, or nil if it has a problem.
//
// guide, if not nil, is the type that it should fit. A value that cannot be read as its type
// and a misspelt name are problems. A name that is nothing like any of the
// type's may be a newer server's, and is left for that server to judge.
func (d *Document) JSON(guide reflect.Type) json.RawMessage {
	c := converter{Document: d}
	return c.whole(guide)
}

// JSONInAnyCase is JSON for a tool that ignores the case of its fields' names. The result, and each path, has the type's own spelling.
func (d *Document) JSONInAnyCase(guide reflect.Type) json.RawMessage {
	c := converter{Document: d, ignoresCase: true}
	return c.whole(guide)
}

func (c *converter) whole(guide reflect.Type) json.RawMessage {
	data := c.free(c.root, guide, "", 0)
	if len(c.problems) > 0 {
		return nil
	}
	return marshal(data)
}

// Object is JSON for a mapping, already parsed as Kubernetes parses it: a whole number is an int64, and any other a float64.
// It returns nil if the document has a problem, or is no mapping.
func (d *Document) Object(guide reflect.Type) map[string]any {
	c := converter{Document: d, forObject: true}
	members, _ := c.free(d.root, guide, "", 0).(map[string]tree)
	if len(d.problems) > 0 {
		return nil
	}
	return members
}

// A tree is a value that no Go type describes. Its leaves are strings and JSON, or what Object says. It is nil if it cannot be read.
type tree = any

func marshalTree(value tree) json.RawMessage {
	if value == nil {
		return nil
	}
	return marshal(value)
}

// leaf returns the tree of a scalar's JSON.
func (c *converter) leaf(value json.RawMessage) tree {
	if value == nil {
		return nil
	}
	if !c.forObject {
		return value
	}
	if whole, err := strconv.ParseInt(string(value), 10, 64); err == nil {
		return whole
	}
	var parsed tree
	_ = json.Unmarshal(value, &parsed) // It has been encoded, or decoded once already.
	return parsed
}

// place records where a path is.
func (c *converter) place(path string, node *yaml.Node) {
	if c.forObject {
		c.places = append(c.places, placedNode{path, node})
	} else {
		c.positions[path] = c.at(node)
	}
}

// free converts a value whose type follows from YAML's own rules. guide may be nil.
func (c *converter) free(node *yaml.Node, guide reflect.Type, path string, depth int) tree {
	node = follow(node)
	if !c.spend(node, path, depth) || !c.checkTag(node, path) {
		return nil
	}
	for guide != nil && guide.Kind() == reflect.Pointer {
		guide = guide.Elem()
	}
	if node.Kind == yaml.ScalarNode {
		if isText(node, guide) {
			return node.Value
		}
		return c.leaf(c.freeScalar(node, guide, path))
	}
	if guide != nil && decodesItself(guide) {
		guide = nil
	}
	if guide != nil && !fits(node, guide) {
		return c.leaf(c.fail(node, path, "expected %s, found %s", expectation(guide), c.describe(node)))
	}
	var element reflect.Type
	if guide != nil && guide.Kind() != reflect.Struct {
		element = guide.Elem()
	}
	if node.Kind == yaml.MappingNode {
		return c.freeMapping(node, guide, element, path, depth)
	}
	return c.freeList(node, element, path, depth)
}

// fits reports whether a type can hold a node that is a mapping or a list.
func fits(node *yaml.Node, t reflect.Type) bool {
	if node.Kind == yaml.MappingNode {
		return t.Kind() == reflect.Struct || t.Kind() == reflect.Map
	}
	return t.Kind() == reflect.Slice
}

func (c *converter) freeList(node *yaml.Node, element reflect.Type, path string, depth int) tree {
	items := make([]tree, len(node.Content))
	for i, item := range node.Content {
		if c.exceeded {
			return nil
		}
		itemPath := path + "[" + strconv.Itoa(i) + "]"
		c.place(itemPath, item)
		items[i] = c.free(item, element, itemPath, depth+1)
	}
	return items
}

func (c *converter) freeMapping(node *yaml.Node, guide, element reflect.Type, path string, depth int) tree {
	var fields map[string]reflect.Type
	if guide != nil {
		fields = fieldsOf(guide)
	}
	members := make(map[string]tree, len(node.Content)/2)
	for _, entry := range c.entries(node, path, depth) {
		if c.exceeded {
			return nil
		}
		name, memberGuide := entry.key.Value, element
		if len(fields) > 0 {
			name = c.spelling(name, fields)
			memberGuide = fields[name]
		}
		if _, isGiven := members[name]; isGiven && c.ignoresCase {
			c.report(c.at(entry.key), path, fmt.Sprintf("the field%s is given twice, in two spellings", c.named(name)))
		}
		if len(fields) > 0 && memberGuide == nil {
			if meant := Closest(name, slices.Sorted(maps.Keys(fields))); meant != "" {
				c.report(c.at(entry.key), path, fmt.Sprintf("unknown field%s; did you mean %q?", c.named(name), meant))
			}
		}
		memberPath := join(path, name)
		c.place(memberPath, entry.key)
		members[name] = c.free(entry.value, memberGuide, memberPath, depth+1)
	}
	return members
}

// spelling returns the name of the field that a key stands for, or else the key.
func (c *converter) spelling(key string, fields map[string]reflect.Type) string {
	if !c.ignoresCase || fields[key] != nil {
		return key
	}
	for name := range fields {
		if strings.EqualFold(name, key) {
			return name
		}
	}
	return key
}

// oldBooleans are those of YAML 1.1, which kubectl and Helm read.
var oldBooleans = map[string]bool{"y": true, "yes": true, "on": true, "n": false, "no": false, "off": false}

// isText reports whether freeScalar would surely give a scalar's own text, as it does for most.
func isText(node *yaml.Node, guide reflect.Type) bool {
	if guide != nil {
		return guide.Kind() == reflect.String && !decodesItself(guide) && guide != reflect.TypeFor[json.Number]() && !isNull(node)
	}
	return node.ShortTag() == "!!str" && len(node.Value) > len("yes")
}

func (c *converter) freeScalar(node *yaml.Node, guide reflect.Type, path string) json.RawMessage {
	tag := node.ShortTag()
	truth, isOldBoolean := oldBooleans[strings.ToLower(node.Value)]
	var value json.RawMessage
	switch {
	case guide != nil && guide.Kind() == reflect.String && tag != "!!null":
		value = marshal(node.Value)
	case isOldBoolean && node.Style == 0:
		value = marshal(truth)
	case tag == "!!null" || tag == "!!bool" || tag == "!!int" || tag == "!!float":
		var err error
		value, err = nativeJSON(node)
		if err != nil {
			return c.fail(node, path, "JSON has no such value; quote it")
		}
		if (tag == "!!int" || tag == "!!float") && mayMislead(node.Value, string(value), guide, path) {
			c.warnOfNumber(node, path, value)
		}
	default:
		value = marshal(node.Value)
	}
	if guide == nil || json.Unmarshal(value, reflect.New(guide).Interface()) == nil {
		return value
	}
	// kubectl would refuse it, so the field's type can decide what it is, as in a spec.
	return c.scalar(node, guide, path)
}

// nativeJSON returns the JSON of a scalar that YAML reads as null, a boolean or a number.
func nativeJSON(node *yaml.Node) (json.RawMessage, error) {
	var native any
	if err := node.Decode(&native); err != nil {
		return nil, err
	}
	return json.Marshal(native)
}

func (c *converter) warnOfNumber(node *yaml.Node, path string, read json.RawMessage) {
	const warning = "%s: %s: YAML reads %s as the number %s; write that, or quote it if it is text"
	if !c.concealed && !c.isMerged && len(c.warnings) < maxProblems {
		c.warnings = append(c.warnings, fmt.Sprintf(warning, c.at(node), path, node.Value, read))
	}
}

// mayMislead reports whether a number loses digits where it could be text, or is in octal and is not a file's mode.
func mayMislead(written, read string, guide reflect.Type, path string) bool {
	if leadingZero.MatchString(written) {
		return !strings.HasSuffix(strings.ToLower(path), "mode")
	}
	return guide == nil && written != read
}

var leadingZero = regexp.MustCompile(`^[-+]?0[0-9]`)
