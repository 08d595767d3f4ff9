package decode

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// A Shaped type holds JSON, which is checked against another type.
type Shaped interface{ Shape() reflect.Type }

// A Shorthand struct may be written as the value of one of its fields alone.
type Shorthand interface{ Shorthand() (field string) }

// A ListOrItem is a list that decodes itself, and that may be written as a single item.
type ListOrItem interface{ ListOrItem() }

// An ExtraField is one that a struct takes although its type does not declare it.
type ExtraField struct {
	// Parent is the struct's path in the document, and Name is the field's key there.
	Parent, Name string
	// Target is a pointer to what the field is decoded into.
	Target any
	// Tag is what the field's tag would be, for a merge.
	Tag reflect.StructTag
}

// Into fills a value from the document, by its json tags. What has a problem is left zero.
func Into[T any](d *Document, target *T, extras ...ExtraField) {
	into(&converter{Document: d, extras: extras}, target)
}

func into[T any](c *converter, target *T) {
	data := c.convert(c.root, reflect.TypeFor[T](), "", 0)
	if data != nil {
		c.unmarshal(data, target, "")
	}
}

func (c *converter) unmarshal(data json.RawMessage, target any, path string) {
	if c.exceeded {
		return
	}
	if err := json.Unmarshal(data, target); err != nil {
		c.Errorf(path, "%v", err)
	}
}

// A converter turns YAML into the JSON of a type. The type decides what a scalar
// is, so 1.30 and 007 stay text where text is wanted, and "2" is a number where one is.
type converter struct {
	*Document
	// exceeded says that the file has expanded past its limits.
	exceeded bool
	extras   []ExtraField
	// unknown, if set, collects the unknown fields, which are then no problem.
	unknown *[]UnknownField
	// isOverlay allows what removes a base's fields and items.
	isOverlay bool
	// ignoresCase lets a key of a free value differ from its field's name in case.
	ignoresCase bool
	// forObject has free make what Document.Object returns.
	forObject bool
}

// freeType holds a value that no type describes.
var freeType = reflect.TypeFor[json.RawMessage]()

// underlying returns the type that a value is checked against, and whether that was behind a pointer.
func underlying(t reflect.Type) (_ reflect.Type, optional bool) {
	optional = t.Kind() == reflect.Pointer
	if optional {
		t = t.Elem()
	}
	if shaped, ok := reflect.Zero(t).Interface().(Shaped); ok {
		t = shaped.Shape()
	}
	return t, optional
}

// longhand returns the mapping that the scalar of a Shorthand stands for, and any other node as it is. t may be nil.
func longhand(node *yaml.Node, t reflect.Type) *yaml.Node {
	if t == nil || node.Kind != yaml.ScalarNode || isNull(node) {
		return node
	}
	short, ok := reflect.Zero(t).Interface().(Shorthand)
	if !ok {
		return node
	}
	key := &yaml.Node{Kind: yaml.ScalarNode, Value: short.Shorthand(), Line: node.Line, Column: node.Column}
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, node}}
}

// fail reports a value that cannot be read, and returns nil to stand for it.
func (c *converter) fail(node *yaml.Node, path, format string, args ...any) json.RawMessage {
	c.report(c.at(node), path, fmt.Sprintf(format, args...))
	if len(c.problems) > maxProblems {
		path = "" // No further problem is reported for the whole document.
	}
	if len(c.broken) <= 2*maxProblems {
		c.broken = append(c.broken, path)
	}
	return nil
}

// convert returns nil for what is absent or wrong.
func (c *converter) convert(node *yaml.Node, t reflect.Type, path string, depth int) json.RawMessage {
	node = follow(node)
	if !c.spend(node, path, depth) || !c.checkTag(node, path) {
		return nil
	}
	t, optional := underlying(t)
	node = longhand(node, t)
	switch {
	case isNull(node) && c.isOverlay && node.Value != "":
		return nil
	case isNull(node) && optional && t.Kind() == reflect.Struct && !decodesItself(t):
		return json.RawMessage("{}") // A key with no value, such as a provider's, asks for the defaults.
	case isNull(node) && isNumberOrBoolean(t) && c.unknown == nil: // Other tools print null for what is not set.
		return c.fail(node, path, "expected %s, found nothing; fill it in, or remove the line for the default", expectation(t))
	case isNull(node):
		return nil
	case t == freeType:
		return marshalTree(c.free(node, nil, path, depth))
	case node.Kind == yaml.SequenceNode && t.Implements(reflect.TypeFor[ListOrItem]()):
		return c.list(node, t, path, depth)
	case decodesItself(t):
		return c.scalar(node, t, path)
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return c.mapping(node, t, path, depth)
	case t.Kind() == reflect.Slice:
		return c.list(node, t, path, depth)
	}
	return c.scalar(node, t, path)
}

// plainTags are YAML's own, except for !!binary, which JSON cannot hold.
var plainTags = strings.Fields("!!str !!int !!float !!bool !!null !!timestamp !!map !!seq !!merge !!set !!omap !!pairs")

// checkTag does not quote the tag, which is most often a password that starts with an exclamation mark.
func (c *converter) checkTag(node *yaml.Node, path string) bool {
	plain := slices.Contains(plainTags, node.ShortTag())
	if !plain {
		c.fail(node, path, "this starts with !, and that YAML tag means nothing here; remove it, or quote the value")
	}
	return plain
}

func (c *converter) list(node *yaml.Node, t reflect.Type, path string, depth int) json.RawMessage {
	if node.Kind != yaml.SequenceNode {
		return c.fail(node, path, "expected a list, found %s; start each item with a dash", c.describe(node))
	}
	items := make([]json.RawMessage, len(node.Content))
	for i, item := range node.Content {
		if c.exceeded {
			return nil
		}
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		c.positions[itemPath] = c.at(item)
		if isNull(follow(item)) {
			c.fail(item, itemPath, "this item is empty; fill it in or remove it")
		}
		items[i] = c.convert(item, t.Elem(), itemPath, depth+1)
	}
	return jsonList(items)
}

func (c *converter) mapping(node *yaml.Node, t reflect.Type, path string, depth int) json.RawMessage {
	if node.Kind != yaml.MappingNode {
		return c.fail(node, path, "expected a mapping of names to values, found %s", c.describe(node))
	}
	members := map[string]json.RawMessage{}
	fields := c.fieldsAt(t, path)
	extraTargets := map[string]any{}
	for _, extra := range c.extras {
		if extra.Parent == path {
			extraTargets[extra.Name] = extra.Target
		}
	}
	entries := c.entries(node, path, depth)
	for _, entry := range entries {
		if c.exceeded {
			return nil
		}
		name := entry.key.Value
		memberPath := join(path, name)
		c.positions[memberPath] = c.at(entry.key)
		memberType := fields[name]
		switch {
		case t.Kind() == reflect.Map:
			memberType = t.Elem()
			if isNull(follow(entry.value)) && memberType.Kind() == reflect.String {
				members[name] = json.RawMessage(`""`)
			}
		case memberType == nil && c.unknown != nil:
			if !isEmpty(entry.value) {
				meant := Closest(name, slices.Sorted(maps.Keys(fields)))
				*c.unknown = append(*c.unknown, UnknownField{Path: memberPath, Meant: meant, Off: c.isOff(entry.value)})
			}
			continue
		case memberType == nil:
			c.unknownField(entry.key, slices.Sorted(maps.Keys(fields)), path, entries)
			continue
		}
		value := c.convert(entry.value, memberType, memberPath, depth+1)
		if value == nil {
			continue
		}
		if target, isExtra := extraTargets[name]; isExtra {
			c.unmarshal(value, target, memberPath)
			continue
		}
		members[name] = value
	}
	return jsonObject(members)
}

// fieldsAt returns the fields that the struct at a path takes. The result must not be changed.
func (c *converter) fieldsAt(t reflect.Type, path string) map[string]reflect.Type {
	fields := fieldsOf(t)
	if c.isOverlay || slices.ContainsFunc(c.extras, func(extra ExtraField) bool { return extra.Parent == path }) {
		fields = maps.Clone(fields)
	}
	for _, extra := range c.extras {
		if extra.Parent == path {
			fields[extra.Name] = reflect.TypeOf(extra.Target)
		}
	}
	if c.isOverlay && strings.HasSuffix(path, "]") && len(namingFields(t)) > 0 {
		fields[removeField] = reflect.TypeFor[bool]()
	}
	return fields
}

func (c *converter) unknownField(key *yaml.Node, names []string, path string, siblings []entry) {
	c.report(c.at(key), path, fmt.Sprintf("unknown field%s; %s", c.named(key.Value), Suggest(key.Value, names...)))
	// The field that was meant is not also reported as missing.
	meant := Closest(key.Value, names)
	if meant != "" && !slices.ContainsFunc(siblings, func(e entry) bool { return e.key.Value == meant }) {
		c.broken = append(c.broken, join(path, meant))
	}
}

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, and then those of its merge keys that it does not override.
func (c *converter) entries(node *yaml.Node, path string, depth int) []entry {
	var all, merged []entry
	seen := map[string]*yaml.Node{}
	for i := 0; i+1 < len(node.Content) && c.spend(follow(node.Content[i]), path, depth); i += 2 {
		key, value := follow(node.Content[i]), node.Content[i+1]
		switch {
		case key.Kind != yaml.ScalarNode:
			c.report(c.at(key), path, "expected a name, found "+c.describe(key))
		case key.ShortTag() == "!!merge":
			merged = append(merged, c.merge(follow(value), path, depth+1)...)
		case seen[key.Value] != nil:
			first := seen[key.Value].Line
			c.report(c.at(key), path, fmt.Sprintf("duplicate key%s, first given on line %d; keep one", c.named(key.Value), first))
		default:
			seen[key.Value] = key
			all = append(all, entry{key, value})
		}
	}
	for _, e := range merged {
		if seen[e.key.Value] == nil {
			seen[e.key.Value] = e.key
			all = append(all, e)
		}
	}
	return all
}

func (c *converter) merge(node *yaml.Node, path string, depth int) (merged []entry) {
	for _, source := range mergeSources(node) {
		source = follow(source)
		if source.Kind != yaml.MappingNode {
			c.report(c.at(source), path, "<< merges mappings, and this is "+c.describe(source))
			continue
		}
		if c.spend(source, path, depth) {
			merged = append(merged, c.entries(source, path, depth)...)
		}
	}
	return merged
}

// Fields returns the JSON names of a struct's fields, sorted.
func Fields[T any]() []string { return slices.Sorted(maps.Keys(fieldsOf(reflect.TypeFor[T]()))) }

// FieldType returns the type of a struct's field by its JSON name, or nil if there is no such field.
func FieldType(t reflect.Type, name string) reflect.Type { return fieldsOf(t)[name] }

// fieldsByType has what fieldsOf has found, since an input may have thousands of mappings of one type.
var fieldsByType sync.Map

// fieldsOf returns a struct's fields by their JSON names. The result must not be changed.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	eachField(t, func(name string, field reflect.StructField) { fields[name] = field.Type })
	fieldsByType.Store(t, fields)
	return fields
}

// eachField visits a struct's fields, and those of the structs that it embeds. Any other type has none.
func eachField(t reflect.Type, visit func(name string, field reflect.StructField)) {
	if t.Kind() != reflect.Struct {
		return
	}
	for field := range t.Fields() {
		name := jsonName(field)
		switch {
		case name == "" && field.Anonymous:
			eachField(field.Type, visit)
		case name != "" && name != "-":
			visit(name, field)
		}
	}
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }
