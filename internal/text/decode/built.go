package decode

import "go.yaml.in/yaml/v3"

// PlainText returns a file as UTF-8 with plain line breaks, for a library that parses YAML itself.
func PlainText(file string, data []byte) ([]byte, Problems) { return asYAML(file, data) }

// Built returns the document of an object that a tool has made from a source document.
// Each field takes the place of the source's own, or else of the nearest one that holds it.
func Built(root *yaml.Node, source *Document) *Document {
	size := place(root, source.root, source.root)
	return newDocument(source.file, root, newAllowance(size))
}

// BuiltAt is Built for an object that has no source, so that all of it is at one position.
func BuiltAt(root *yaml.Node, position Position) *Document {
	return Built(root, &Document{file: position.File, root: &yaml.Node{Line: position.Line, Column: position.Column}})
}

// place moves a node to where its counterpart is, and returns about how large it is as text.
// A node that has no counterpart goes to where near is.
func place(node, counterpart, near *yaml.Node) (size int) {
	const punctuation = 4
	if counterpart != nil {
		near = counterpart
	}
	node.Line, node.Column = near.Line, near.Column
	size = len(node.Value) + punctuation
	for i, child := range node.Content {
		var match *yaml.Node
		switch {
		case counterpart == nil:
		case node.Kind == yaml.MappingNode:
			match = sameEntry(follow(counterpart), node.Content[i-i%2].Value, i%2)
		default:
			match = sameItem(follow(counterpart), child, i)
		}
		size += place(child, match, near)
	}
	return size
}

// sameEntry returns the key of a mapping's entry, or with an offset of 1 its value, or nil.
func sameEntry(mapping *yaml.Node, key string, offset int) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+offset]
		}
	}
	return nil
}

// sameItem returns the item of a list that has another item's name, or its index if that has no name, or nil.
func sameItem(list, item *yaml.Node, index int) *yaml.Node {
	if list.Kind != yaml.SequenceNode {
		return nil
	}
	name := sameEntry(item, "name", 1)
	for i, other := range list.Content {
		otherName := sameEntry(follow(other), "name", 1)
		if (name == nil && i == index) || (name != nil && otherName != nil && name.Value == otherName.Value) {
			return other
		}
	}
	return nil
}
