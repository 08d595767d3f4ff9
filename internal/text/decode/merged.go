package decode

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document returns the layer as one document, whose relative paths all start at dir.
// It has the problems and warnings of the layer's own documents, and reports later ones at the place that set the value.
func (l Layer) Document(dir string) *Document {
	d := &Document{
		positions: map[string]Position{},
		origins:   map[string]Origin{},
		// Each layer has been held to the limits, and has no alias left.
		allowance: &allowance{values: math.MaxInt, text: math.MaxInt, paths: math.MaxInt},
		isMerged:  true,
		isDerived: l.documents[0].isDerived,
	}
	d.root = writer{d, dir}.write(l.root, nil, "")
	for _, layer := range l.documents {
		d.problems = append(d.problems, layer.problems...)
		d.warnings = append(d.warnings, layer.warnings...)
		d.concealed = d.concealed || layer.concealed
		if layer.Broken("") {
			d.Abandon()
		}
	}
	return d
}

// Abandon keeps any further problem from being reported, for a document that is known to lack a part.
func (d *Document) Abandon() { d.broken = append(d.broken, "") }

// PlainYAML returns the document as text, with no comment and no alias. It must have been read without a problem.
func (d *Document) PlainYAML() ([]byte, error) {
	root := newLayerReader(d, LayerOptions{}).read(d.root, nil, "", "", 0)
	return Layer{root: root, documents: []*Document{d}}.Document("").YAML()
}

// A writer turns values into the nodes of a merged document, and records where each came from.
type writer struct {
	document *Document
	dir      string
}

// write takes as holder the mapping that the value, or its list, is a member of.
func (w writer) write(v, holder *value, path string) *yaml.Node {
	w.document.origins[path] = v.origin
	switch v.node.Kind {
	case yaml.MappingNode:
		return w.mapping(v, path)
	case yaml.SequenceNode:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for i, item := range v.children {
			list.Content = append(list.Content, w.write(item, holder, fmt.Sprintf("%s[%d]", path, i)))
		}
		return list
	}
	scalar := plainScalar(v.node)
	// A path that starts at the right folder keeps its spelling, which plans show.
	if v.isRelativePath(holder) && Absolute(v.dir) != Absolute(w.dir) {
		scalar.SetString(v.pathFrom(w.dir))
	}
	return scalar
}

func (w writer) mapping(v *value, path string) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, member := range v.children {
		mapping.Content = append(mapping.Content, plainScalar(member.key), w.write(member, v, join(path, member.name())))
	}
	for _, name := range v.meant {
		if name != "" && v.member(name) == nil {
			w.document.broken = append(w.document.broken, join(path, name))
		}
	}
	if v.isShort && len(v.children) == 1 {
		return mapping.Content[1]
	}
	return mapping
}

// plainScalar drops a scalar's anchor and comments, and the styles that the encoder does not write back faithfully.
func plainScalar(node *yaml.Node) *yaml.Node {
	scalar := &yaml.Node{Kind: yaml.ScalarNode, Style: node.Style, Tag: node.Tag, Value: node.Value}
	if node.Style&yaml.FoldedStyle != 0 {
		scalar.Style = yaml.LiteralStyle
	}
	if strings.TrimLeft(node.Value, " \t\n") != node.Value {
		scalar.Style = yaml.DoubleQuotedStyle
	}
	return scalar
}

func (v *value) isRelativePath(holder *value) bool {
	unless := v.tag.Get("pathUnless")
	if v.tag.Get("path") == "" || (unless != "" && holder.member(unless).text() != "") {
		return false
	}
	text := v.text()
	return text != "" && !filepath.IsAbs(text) && !strings.HasPrefix(text, "~/") && !strings.Contains(text, "://")
}

// pathFrom returns a relative path as a file in another folder would write it.
func (v *value) pathFrom(dir string) string {
	target := Absolute(filepath.Join(v.dir, v.text()))
	path, err := filepath.Rel(Absolute(dir), target)
	if err != nil {
		return target
	}
	return filepath.ToSlash(path)
}

// Absolute gives every spelling of a path the same form.
func Absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return filepath.Clean(path)
}

// report leaves out what cannot be read in a merged document, since its layer has said so with the exact position.
func (c *converter) report(position Position, path, message string) {
	if !c.isMerged {
		c.Document.report(position, path, message)
	}
}
