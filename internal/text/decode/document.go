// Package decode reads YAML strictly into Go types. It reports every mistake,
// each with its position, and remembers where each field was for later checks.
package decode

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Document is one YAML document of a file.
type Document struct {
	file string
	root *yaml.Node

	positions map[string]Position
	// places has the positions that Object has found. Few objects are ever asked for one, so they get no index.
	places []placedNode
	// broken are the paths that could not be read. No further problem is reported for them.
	broken    []string
	problems  Problems
	warnings  []string
	allowance *allowance
	// origins are set for a document that was made from others.
	origins map[string]Origin
	// isDerived says that it, or its lowest layer, was made from another format. isMerged says that it was made from layers.
	isDerived, isMerged bool
	// concealed says that it may be a Secret, so that no message quotes it.
	concealed bool
}

func newDocument(file string, root *yaml.Node, shared *allowance) *Document {
	d := &Document{file: file, root: follow(root), positions: map[string]Position{}, allowance: shared}
	d.concealed = d.mayBeSecret()
	return d
}

// Text returns the scalar under some keys, such as the kind, without checking anything.
func (d *Document) Text(keys ...string) string {
	node := d.root
	for _, key := range keys {
		node = d.member(node, key, 0)
		if node == nil {
			return ""
		}
	}
	return node.Value
}

// HasField reports whether the document has a top-level field, without checking anything.
func (d *Document) HasField(name string) bool { return d.member(d.root, name, 0) != nil }

// HasMember is HasField for a field of a top-level mapping.
func (d *Document) HasMember(parent, name string) bool {
	mapping := d.member(d.root, parent, 0)
	return mapping != nil && d.member(mapping, name, 0) != nil
}

// IsScalar reports whether a top-level field is neither a list nor a mapping, without checking anything.
func (d *Document) IsScalar(name string) bool {
	node := d.member(d.root, name, 0)
	return node != nil && node.Kind == yaml.ScalarNode
}

// FieldProblem returns a problem with the value of a top-level field, which the document must have. It need not have been decoded.
func (d *Document) FieldProblem(name, message string) Problem {
	return Problem{d.at(d.member(d.root, name, 0)), name + ": " + message}
}

// Items returns the items of a top-level list, each as a document of its own, or nil if there is no such list.
// It reports every top-level field except key and the others.
func (d *Document) Items(key string, others ...string) []*Document {
	list := d.member(d.root, key, 0)
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil
	}
	known := append([]string{key}, others...)
	for _, entry := range (&converter{Document: d}).entries(d.root, "", 0) {
		if name := entry.key.Value; !slices.Contains(known, name) {
			d.report(d.at(entry.key), "", fmt.Sprintf("unknown field%s; %s", d.named(name), Suggest(name, known...)))
		}
	}
	items := []*Document{}
	for _, item := range list.Content {
		items = append(items, newDocument(d.file, item, d.allowance))
	}
	return items
}

// member returns a mapping's value for a key, its own or a merged one, or nil.
func (d *Document) member(mapping *yaml.Node, key string, depth int) *yaml.Node {
	var merged []*yaml.Node
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		name, value := mapping.Content[i], follow(mapping.Content[i+1])
		if name.Value == key {
			return value
		}
		if name.ShortTag() == "!!merge" {
			merged = append(merged, mergeSources(value)...)
		}
	}
	for _, source := range merged {
		if depth > maxDepth || !d.allowance.spend(allowance{values: 1 + len(follow(source).Content)}) {
			break
		}
		if value := d.member(follow(source), key, depth+1); value != nil {
			return value
		}
	}
	return nil
}

func mergeSources(value *yaml.Node) []*yaml.Node {
	if value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}

// Has reports whether the document sets a path, such as spec.nodeGroups[0].name.
func (d *Document) Has(path string) bool {
	_, ok := d.find(path)
	return ok
}

// A placedNode is the node at a path.
type placedNode struct {
	path string
	node *yaml.Node
}

func (d *Document) find(path string) (Position, bool) {
	for _, p := range slices.Backward(d.places) {
		if p.path == path {
			return d.at(p.node), true
		}
	}
	position, ok := d.positions[path]
	return position, ok
}

// Position returns where a path is, or else its nearest parent.
func (d *Document) Position(path string) Position {
	if d.origins != nil {
		origin := d.Origin(path)
		return origin.Document.Position(origin.Path)
	}
	for path != "" {
		if position, ok := d.find(path); ok {
			return position
		}
		path = parent(path)
	}
	return d.at(d.root)
}

// LineFrom says where a path is, for a message about another. It names the file only if the two are in different ones.
func (d *Document) LineFrom(subject, path string) string {
	position := d.Position(path)
	if position.File == d.Position(subject).File {
		return fmt.Sprintf("line %d", position.Line)
	}
	return fmt.Sprintf("line %d of %s", position.Line, position.File)
}

// Broken reports whether a path, or something that holds it, could not be read.
func (d *Document) Broken(path string) bool {
	for _, broken := range d.broken {
		rest, hasPrefix := strings.CutPrefix(path, broken)
		if hasPrefix && (broken == "" || rest == "" || rest[0] == '.' || rest[0] == '[') {
			return true
		}
	}
	return false
}

// Errorf records a problem with a path, unless it only follows from one that has been reported.
func (d *Document) Errorf(path, format string, args ...any) {
	if !d.Broken(path) && len(d.problems) <= maxProblems {
		d.report(d.Position(path), path, fmt.Sprintf(format, args...))
	}
}

// Problems returns what has been found so far.
func (d *Document) Problems() Problems { return d.problems }

// Warnings returns what has been read as YAML says, and may not be what was meant.
func (d *Document) Warnings() []string { return d.warnings }

func (d *Document) report(position Position, path, message string) {
	if d.origins != nil {
		position = d.Position(path)
		path = d.Origin(path).Path
	}
	if len(d.problems) > maxProblems {
		return
	}
	path = d.printablePath(path)
	if path != "" {
		message = path + ": " + message
	}
	d.problems = append(d.problems, Problem{position, message})
}

func (d *Document) at(node *yaml.Node) Position { return Position{d.file, node.Line, node.Column} }

// follow returns the node that an alias stands for, and any other node as it is.
func follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }
