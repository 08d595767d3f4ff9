package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// tokenPrefix starts the text that stands for a value from outside during a build.
// As text, such a value is patched and merged like any other, and a path in it keeps the folder of its own file.
const tokenPrefix = "plannerValueFromOutside"

// secrets are the values that a tree has for its Secrets.
type secrets struct {
	// names are those of the Secrets, as their files and generators give them.
	names []string
	// texts are those that are written out, which no error may quote.
	texts []string
	// outside has each {fromEnv: NAME} and {fromFile: PATH}, by its token.
	outside map[string]yaml.Node
}

func (s *secrets) add(text string) {
	for line := range strings.Lines(text) {
		s.texts = append(s.texts, strings.Trim(line, " \t\r\n\"'"))
	}
}

var (
	mayHoldSecret = regexp.MustCompile(`Secret|stringData|/data`)
	pathOfValues  = regexp.MustCompile(`^/(data|stringData)(/|$)`)
)

// take notes the Secrets' values in a file of objects or patches, and returns it with a token for each value from outside.
func (s *secrets) take(text []byte, dir string) []byte {
	if !mayHoldSecret.Match(text) {
		return text
	}
	tokens := len(s.outside)
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		document := &yaml.Node{}
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			s.add(string(text)) // The library reports it, and nothing says which part is secret.
			return text
		}
		s.find(document, dir)
		documents = append(documents, document)
	}
	if len(s.outside) == tokens {
		return text
	}
	var parts [][]byte
	for _, document := range documents {
		document.Content[0].Style = 0     // The library takes a patch that starts with a bracket for JSON.
		part, _ := yaml.Marshal(document) // It has just been parsed.
		parts = append(parts, part)
	}
	return bytes.Join(parts, []byte("---\n"))
}

// find looks for Secrets and for JSON patches of their values, among some documents or the items of a List.
func (s *secrets) find(node *yaml.Node, dir string) {
	switch {
	case node.Kind != yaml.MappingNode:
		for _, child := range node.Content {
			s.find(child, dir)
		}
	case member(node, "kind").Value == "Secret":
		s.names = append(s.names, member(member(node, "metadata"), "name").Value)
		s.takeValues(member(node, "data"), dir)
		s.takeValues(member(node, "stringData"), dir)
	case pathOfValues.MatchString(member(node, "path").Value):
		s.takeValues(member(node, "value"), dir)
	default:
		s.find(member(node, "items"), dir)
	}
}

// takeValues takes a value, or a mapping of them.
func (s *secrets) takeValues(node *yaml.Node, dir string) {
	variable, file := member(node, "fromEnv"), member(node, "fromFile")
	if len(node.Content) != 2 || variable.Value+file.Value == "" {
		s.add(node.Value)
		for i, child := range node.Content {
			if node.Kind != yaml.MappingNode || i%2 == 1 {
				s.takeValues(child, dir)
			}
		}
		return
	}
	if file.Value != "" {
		file.SetString(place{dir: dir}.resolve(file.Value))
	}
	if s.outside == nil {
		s.outside = map[string]yaml.Node{}
	}
	token := fmt.Sprint(tokenPrefix, len(s.outside))
	s.outside[token] = *node
	*node = yaml.Node{Kind: yaml.ScalarNode, Value: token, Anchor: node.Anchor}
}

// restore puts back what the tokens in a Secret stand for. It reports false if the object has one anywhere else.
func (s *secrets) restore(object *yaml.Node) bool {
	if member(object, "kind").Value == "Secret" {
		for _, field := range []string{"data", "stringData"} {
			for _, value := range member(object, field).Content {
				if reference, isToken := s.outside[value.Value]; isToken {
					*value = reference
				}
			}
		}
	}
	clean := true
	eachScalar(object, func(scalar *yaml.Node) { clean = clean && !strings.Contains(scalar.Value, tokenPrefix) })
	return clean
}

// member returns a mapping's value for a key, or an empty node.
func member(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}

func eachScalar(node *yaml.Node, visit func(*yaml.Node)) {
	if node.Kind == yaml.ScalarNode {
		visit(node)
	}
	for _, child := range node.Content {
		eachScalar(child, visit)
	}
}
