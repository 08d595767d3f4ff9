package models

import (
	"bytes"
	"fmt"

	"github.com/planner/planner/internal/kube/objects"
)

// YAML returns the spec as one document, without its defaults. Its relative paths start at Dir.
func (c *Cluster) YAML() ([]byte, error) { return c.document.PlainYAML() }

// InputYAML returns the spec followed by the objects of the input and of the spec's bases, so that one file can take the place of all.
// It leaves out each Secret, with a warning.
func (c *Cluster) InputYAML() (text []byte, warnings []string, _ error) {
	spec, err := c.YAML()
	if err != nil {
		return nil, nil, err
	}
	texts := [][]byte{spec}
	for _, document := range c.beside {
		if document.Text("kind") == objects.Secret.Kind {
			warnings = append(warnings, fmt.Sprintf("the Secret at %s is left out, since it is not safe to print", document.Position("")))
			continue
		}
		object, err := document.PlainYAML()
		if err != nil {
			return nil, nil, err
		}
		texts = append(texts, object)
	}
	return bytes.Join(texts, []byte("---\n")), warnings, nil
}
