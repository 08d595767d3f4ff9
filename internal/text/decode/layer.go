package decode

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A Layer is a document that is ready to be merged with another, or the result of such a merge.
//
// These tags of a type's fields steer a merge:
//
//	path:"true"     The text, or each text in the list, is a path that starts at the folder of its file.
//	pathUnless:"f"  It is no path after all where the field f beside it is set.
//	oneOf:"g"       The fields of the group g exclude each other, so an overlay's takes the place of its base's.
//	key:"true"      Together with the name, this tells the items of a list apart.
type Layer struct {
	root *value
	// documents are those that it was read from, the lowest first.
	documents []*Document
}

// LayerOptions say how to read a Layer.
type LayerOptions struct {
	// Dir is where the document's relative paths start.
	Dir string
	// IsOverlay says that the document will be laid over another, so that it may remove fields and items.
	IsOverlay bool
	// Omit has the top-level fields that are only checked, and take no part in a merge.
	Omit   []string
	Extras []ExtraField
}

// ReadLayer is Into for a document that will be merged. So its own mistakes are found, even those that a merge would hide.
func ReadLayer[T any](d *Document, target *T, options LayerOptions) Layer {
	checker := &converter{Document: d, extras: options.Extras, isOverlay: options.IsOverlay}
	into(checker, target)

	reader := newLayerReader(d, options)
	reader.exceeded = checker.exceeded
	root := reader.read(d.root, reflect.TypeFor[T](), "", "", 0)
	root.children = slices.DeleteFunc(root.children, func(field *value) bool { return slices.Contains(options.Omit, field.name()) })
	return Layer{root: root, documents: []*Document{d}}
}

// A value is a node with its aliases, merge keys and shorthand written out.
type value struct {
	node *yaml.Node
	// key is set for a member of a mapping.
	key *yaml.Node
	// children are the members of a mapping, or the items of a list.
	children []*value
	origin   Origin
	dir      string

	// t is nil where no type describes the value, as within a chart's values.
	t   reflect.Type
	tag reflect.StructTag
	// isShort says that this mapping was written as the value of one field.
	isShort bool
	// meant has the fields that this mapping's unknown ones seem to be misspellings of.
	meant []string
}

func (v *value) name() string {
	if v.key == nil {
		return ""
	}
	return v.key.Value
}

// member returns nil if there is none, as there is none in a nil value.
func (v *value) member(name string) *value {
	if v == nil {
		return nil
	}
	i := slices.IndexFunc(v.children, func(child *value) bool { return child.name() == name })
	if i < 0 {
		return nil
	}
	return v.children[i]
}

// text returns the text of a scalar, and "" for anything else.
func (v *value) text() string {
	if v == nil || isNull(v.node) {
		return ""
	}
	return v.node.Value
}

func (v *value) position() Position { return v.origin.Document.Position(v.origin.Path) }

func (v *value) errorf(format string, args ...any) {
	v.origin.Document.Errorf(v.origin.Path, format, args...)
}

// A layerReader turns a document's nodes into values.
type layerReader struct {
	*converter
	document *Document
	dir      string
}

// newLayerReader reads through a copy of the document, since decoding has reported its mistakes and has spent its allowance.
func newLayerReader(d *Document, options LayerOptions) layerReader {
	scratch := &Document{file: d.file, root: d.root, allowance: newAllowance(maxPaths)}
	c := &converter{Document: scratch, extras: options.Extras, isOverlay: options.IsOverlay}
	return layerReader{converter: c, document: d, dir: options.Dir}
}

func (r layerReader) read(node *yaml.Node, t reflect.Type, tag reflect.StructTag, path string, depth int) *value {
	v := &value{node: follow(node), origin: Origin{r.document, path}, dir: r.dir, tag: tag}
	if t != nil {
		v.t, _ = underlying(t)
	}
	if v.t == freeType {
		v.t = nil
	}
	if !r.spend(v.node, path, depth) {
		return v
	}
	if long := longhand(v.node, v.t); long != v.node {
		v.node = long
		v.isShort = true
	}
	switch v.node.Kind {
	case yaml.MappingNode:
		r.readMembers(v, depth)
	case yaml.SequenceNode:
		for i, item := range v.node.Content {
			v.children = append(v.children, r.read(item, elementOf(v.t), tag, fmt.Sprintf("%s[%d]", path, i), depth+1))
		}
	}
	return v
}

// readMembers leaves out a struct's unknown fields.
func (r layerReader) readMembers(mapping *value, depth int) {
	path := mapping.origin.Path
	isStruct := mapping.t != nil && mapping.t.Kind() == reflect.Struct
	var fields map[string]reflect.Type
	if isStruct {
		fields = r.fieldsAt(mapping.t, path)
	}
	for _, entry := range r.entries(mapping.node, path, depth) {
		name := entry.key.Value
		t, tag := elementOf(mapping.t), mapping.tag
		if isStruct {
			t, tag = fields[name], r.tagAt(mapping.t, path, name)
		}
		if isStruct && t == nil {
			mapping.meant = append(mapping.meant, Closest(name, slices.Sorted(maps.Keys(fields))))
			continue
		}
		member := r.read(entry.value, t, tag, join(path, name), depth+1)
		member.key = entry.key
		mapping.children = append(mapping.children, member)
	}
}

func (r layerReader) tagAt(t reflect.Type, path, name string) reflect.StructTag {
	for _, extra := range r.extras {
		if extra.Parent == path && extra.Name == name {
			return extra.Tag
		}
	}
	return tagsOf(t)[name]
}

// tagsOf returns the tags of a struct's fields, by their JSON names.
func tagsOf(t reflect.Type) map[string]reflect.StructTag {
	tags := map[string]reflect.StructTag{}
	eachField(t, func(name string, field reflect.StructField) { tags[name] = field.Tag })
	return tags
}

// elementOf returns what a list or a map holds, or nil for any other type.
func elementOf(t reflect.Type) reflect.Type {
	if t == nil || (t.Kind() != reflect.Slice && t.Kind() != reflect.Map) {
		return nil
	}
	return t.Elem()
}
