package decode

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// secretFields are the only names that a message about a concealed document may print. Any other may be a misplaced value.
var secretFields = strings.Fields("apiVersion kind metadata name namespace generateName labels annotations finalizers " +
	"type immutable data stringData items sops")

// Conceal keeps the document's text out of its problems and warnings. Split does that to whatever may be a Secret.
func (d *Document) Conceal() { d.concealed = true }

// Concealed reports whether no message may quote the document.
func (d *Document) Concealed() bool { return d.concealed }

// Quote returns a text of the document for a message, or a stand-in if the document is concealed.
func (d *Document) Quote(text string) string {
	const maxQuoted = 80
	switch {
	case d.concealed:
		return "this"
	case len(text) > maxQuoted:
		return strconv.Quote(text[:maxQuoted]) + "..."
	}
	return strconv.Quote(text)
}

// ResemblesSecret reports whether a kind is Secret, or a misspelling of it.
func ResemblesSecret(kind string) bool { return Closest(kind, []string{"Secret"}) != "" }

// mayBeSecret allows for mistakes: a wrong or missing kind, a wrong indent, or a missing --- that has joined two documents.
func (d *Document) mayBeSecret() bool {
	if ResemblesSecret(d.Text("kind")) {
		return true
	}
	if d.Text("apiVersion") == "planner/v1" && !d.HasField("stringData") && !d.HasField("data") {
		return false // A Secret deep in a chart's values must not cost the whole spec its messages.
	}
	isConfigMap := d.Text("kind") == "ConfigMap" && !isJoined(d.root)
	return (!isConfigMap && d.HasField("data")) || holdsSecret(d.root, secretDepth) || d.hasSecretItem()
}

// hasSecretItem is for a List whose own kind may be wrong, so that its items are not judged as documents.
func (d *Document) hasSecretItem() bool {
	items := d.member(d.root, "items", 0)
	return items != nil && slices.ContainsFunc(items.Content, func(item *yaml.Node) bool {
		return d.member(follow(item), "data", 0) != nil
	})
}

// isJoined reports whether a mapping has a second metadata, as it does where a --- is missing.
func isJoined(root *yaml.Node) bool {
	count := 0
	for i := 0; i < len(root.Content); i += 2 {
		if root.Content[i].Value == "metadata" {
			count++
		}
	}
	return count > 1
}

// secretDepth reaches the metadata of an item of a List within a List.
const secretDepth = 6

// holdsSecret looks for a Secret's own field, or its kind in more than a reference.
// It follows no alias, so its work is bounded by the file's size.
func holdsSecret(node *yaml.Node, depth int) bool {
	var hasKind, hasData, hasMetadata bool
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		name, value := node.Content[i].Value, node.Content[i+1]
		switch {
		case strings.EqualFold(name, "stringData"):
			return true
		case name == "kind":
			hasKind = hasKind || ResemblesSecret(value.Value)
		case name == "data":
			hasData = true
		case name == "metadata":
			hasMetadata = true
		}
	}
	if hasKind && (hasData || hasMetadata) {
		return true
	}
	return depth > 0 && slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return holdsSecret(child, depth-1) })
}

// printablePath cuts a concealed document's path short, at the first name that is not one of a Secret's fields.
func (d *Document) printablePath(path string) string {
	if !d.concealed {
		return path
	}
	names := strings.Split(path, ".")
	if i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(secretFields, name) }); i >= 0 {
		names = names[:i]
	}
	return strings.Join(names, ".")
}

// named returns a field's name with a space ahead of it, or nothing if the document is concealed.
func (d *Document) named(name string) string {
	if d.concealed && !slices.Contains(secretFields, name) {
		return ""
	}
	return " " + strconv.Quote(name)
}
