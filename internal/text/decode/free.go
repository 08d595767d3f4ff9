package decode

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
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
	if data := c.free(d.root, guide, "", 0); len(d.problems) == 0 {
		return data
	}
	return nil
}

// free converts what YAML's own rules give the type of.
func (c *converter) free(node *yaml.Node, guide reflect.Type, path string, depth int) json.RawMessage {
	if node = follow(node); !c.spend(node, path, depth) || !c.checkTag(node, path) {
		return nil
	}
	for guide != nil && guide.Kind() == reflect.Pointer {
		guide = guide.Elem()
	}
	if node.Kind == yaml.ScalarNode {
		return c.freeScalar(node, guide, path)
	}
	if guide != nil && decodesItself(guide) {
		guide = nil
	}
	var element reflect.Type
	switch {
	case guide == nil || (guide.Kind() == reflect.Struct && node.Kind == yaml.MappingNode):
	case (guide.Kind() == reflect.Map && node.Kind == yaml.MappingNode) || (guide.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode):
		element = guide.Elem()
	default:
		return c.fail(node, path, "expected %s, found %s", expectation(guide), c.describe(node))
	}
	if node.Kind == yaml.MappingNode {
		return c.freeMapping(node, guide, element, path, depth)
	}
	items := make([]json.RawMessage, len(node.Content))
	for i, item := range node.Content {
		if c.exceeded {
			return nil
		}
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		c.positions[itemPath] = c.at(item)
		items[i] = c.free(item, element, itemPath, depth+1)
	}
	return jsonList(items)
}

func (c *converter) freeMapping(node *yaml.Node, guide, element reflect.Type, path string, depth int) json.RawMessage {
	var fields map[string]reflect.Type
	if guide != nil {
		fields = fieldsOf(guide)
	}
	members := map[string]json.RawMessage{}
	for _, entry := range c.entries(node, path, depth) {
		if c.exceeded {
			return nil
		}
		name, memberGuide := entry.key.Value, element
		if len(fields) > 0 {
			if memberGuide = fields[name]; memberGuide == nil {
				if meant := Closest(name, slices.Sorted(maps.Keys(fields))); meant != "" {
					c.report(c.at(entry.key), path, fmt.Sprintf("unknown field%s; did you mean %q?", c.named(name), meant))
				}
			}
		}
		c.positions[join(path, name)] = c.at(entry.key)
		members[name] = c.free(entry.value, memberGuide, join(path, name), depth+1)
	}
	return jsonObject(members)
}

// oldBooleans are those of YAML 1.1, which kubectl and Helm read.
var oldBooleans = map[string]bool{"y": true, "yes": true, "on": true, "n": false, "no": false, "off": false}

func (c *converter) freeScalar(node *yaml.Node, guide reflect.Type, path string) json.RawMessage {
	value := marshal(node.Value)
	truth, isOldBoolean := oldBooleans[strings.ToLower(node.Value)]
	switch tag := node.ShortTag(); {
	case guide != nil && guide.Kind() == reflect.String && tag != "!!null":
	case isOldBoolean && node.Style == 0:
		value = marshal(truth)
	case tag == "!!null" || tag == "!!bool" || tag == "!!int" || tag == "!!float":
		var native any // whichever of those it is
		err := node.Decode(&native)
		if err == nil {
			value, err = json.Marshal(native)
		}
		if err != nil {
			return c.fail(node, path, "JSON has no such value; quote it")
		}
		isNumber := tag == "!!int" || tag == "!!float"
		if isNumber && !c.concealed && mayMislead(node.Value, string(value), guide, path) && len(c.warnings) < maxProblems {
			c.warnings = append(c.warnings, fmt.Sprintf("%s: %s: YAML reads %s as the number %s; write that, or quote it if it is text", c.at(node), path, node.Value, value))
		}
	}
	if guide == nil || json.Unmarshal(value, reflect.New(guide).Interface()) == nil {
		return value
	}
	// kubectl would refuse it, so the field's type can decide what it is, as in a spec.
	return c.scalar(node, guide, path)
}

// mayMislead is true of a number that loses digits where it could be text, and of one in octal but for a file's mode.
func mayMislead(written, read string, guide reflect.Type, path string) bool {
	if leadingZero.MatchString(written) {
		return !strings.HasSuffix(strings.ToLower(path), "mode")
	}
	return guide == nil && written != read
}

var leadingZero = regexp.MustCompile(`^[-+]?0[0-9]`)
