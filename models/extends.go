package models

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/planner/planner/internal/text/decode"
)

const extendsField = "extends"

// Schema returns the JSON Schema of a spec, which may extend another.
func Schema() *decode.Schema { return decode.LayeredSchemaOf[Cluster](extendsField) }

// A chain is a spec, followed by the specs that it extends in turn.
type chain struct {
	specs []sourced
	// others are the documents beside those specs, in the files that are not among the sources.
	others   []sourced
	problems decode.Problems
	// isCut says that a base could not be read, which has been reported.
	isCut bool
}

// extend returns the documents with one merged spec in place of an overlay and its bases, and with the other documents of the bases' files.
func (l Loader) extend(documents []sourced) ([]sourced, decode.Problems) {
	// A folder may hold a base beside its overlay. The spec that reaches furthest is the one that nothing extends.
	var longest chain
	for _, document := range documents {
		if !document.isOverlay() {
			continue
		}
		if c := l.follow(document, documents); len(c.specs) > len(longest.specs) {
			longest = c
		}
	}
	if len(longest.specs) == 0 {
		return documents, nil
	}

	spec := sourced{l.merge(longest), longest.specs[0].source}
	rest := slices.DeleteFunc(documents, func(d sourced) bool { return slices.ContainsFunc(longest.specs, d.is) })
	return slices.Concat([]sourced{spec}, longest.others, rest), longest.problems
}

func (d sourced) is(other sourced) bool { return d.Document == other.Document }

// isOverlay allows for an overlay whose first lines are missing, so that it gets an error about those.
func (d sourced) isOverlay() bool {
	return d.HasField(extendsField) && (d.isSpec() || d.mayBeSpec()) && !IsAdditions(d.Document)
}

// follow finds the bases of an overlay, among the input's documents or in further files.
func (l Loader) follow(overlay sourced, input []sourced) chain {
	c := chain{specs: []sourced{overlay}}
	for last := overlay; last.HasField(extendsField); last = c.specs[len(c.specs)-1] {
		if err := l.addBase(&c, last, input); err != nil {
			// The document has not been decoded yet, so it does not know where its fields are.
			c.problems = append(c.problems, last.FieldProblem(extendsField, err.Error()))
			c.isCut = true
		}
		if c.isCut {
			break
		}
	}
	return c
}

// addBase adds the spec that the last one of the chain extends.
func (l Loader) addBase(c *chain, last sourced, input []sourced) error {
	path := last.Text(extendsField)
	switch {
	case !last.IsScalar(extendsField):
		c.isCut = true // Decoding reports this.
		return nil
	case path == "":
		return errors.New("expected the path of one spec's file; fill it in, or remove the line")
	case strings.Contains(path, "://"):
		return errors.New("a base is a file, and planner downloads none; give its path")
	}
	location := decode.Absolute(resolve(last.source.Dir, path))
	if i := slices.IndexFunc(c.specs, func(spec sourced) bool { return l.isFile(spec.source, location) }); i >= 0 {
		return cycleError(c.specs[i:], last.source.nameOf(path))
	}

	documents := slices.DeleteFunc(slices.Clone(input), func(d sourced) bool { return d.source.location() != location })
	isInput := len(documents) > 0
	if !isInput {
		source, err := l.named.read(last.source, path)
		if err != nil {
			return err
		}
		var problems decode.Problems
		documents, problems = splitSources([]Source{source})
		c.problems = append(c.problems, problems...)
		if len(problems) > 0 {
			c.isCut = true
			return nil
		}
	}

	i := findSpec(documents)
	if i < 0 || IsAdditions(documents[i].Document) {
		return fmt.Errorf("%s has no %s of %s to extend; for another tool's file, use %s, or make a spec of it with `planner import`",
			last.source.nameOf(path), clusterKind, apiVersion, additionsKind)
	}
	c.specs = append(c.specs, documents[i])
	if !isInput {
		c.others = slices.Concat(documents[:i], documents[i+1:], c.others)
	}
	return nil
}

// location returns the absolute path of the source's file.
func (s Source) location() string {
	return decode.Absolute(filepath.Join(s.Dir, filepath.Base(s.Name)))
}

// isFile reports whether a source is the file at an absolute path, be it through a link.
func (l Loader) isFile(source Source, location string) bool {
	one, oneErr := l.named.fs.Stat(source.location())
	other, otherErr := l.named.fs.Stat(location)
	return source.location() == location || (oneErr == nil && otherErr == nil && os.SameFile(one, other))
}

func cycleError(specs []sourced, again string) error {
	var names []string
	for _, spec := range specs {
		names = append(names, spec.source.Name)
	}
	if again != filepath.ToSlash(filepath.Clean(names[0])) {
		again += ", which is " + names[0]
	}
	return fmt.Errorf("the specs extend each other in a cycle: %s -> %s; remove one extends", strings.Join(names, " -> "), again)
}

// merge lays each spec of a chain over the next.
func (l Loader) merge(c chain) *decode.Document {
	var merged decode.Layer
	for i, spec := range slices.Backward(c.specs) {
		layer := l.readLayer(spec)
		// Without the rest of the chain, nobody can tell what an overlay may remove.
		if i == len(c.specs)-1 || c.isCut {
			merged = layer.After(merged)
			continue
		}
		merged = layer.Over(merged)
	}
	document := merged.Document(c.specs[0].source.Dir)
	if c.isCut {
		document.Abandon()
	}
	return document
}

// readLayer checks the fields of one spec by itself. Only the merged spec has to be whole and valid.
func (l Loader) readLayer(spec sourced) decode.Layer {
	var read Cluster
	layer := decode.ReadLayer(spec.Document, &read, decode.LayerOptions{
		Dir:       spec.source.Dir,
		IsOverlay: spec.HasField(extendsField),
		Omit:      []string{extendsField},
		Extras:    l.extraProviders(),
	})
	OneOf(spec, "apiVersion", read.APIVersion, apiVersion)
	OneOf(spec, "kind", read.Kind, clusterKind)
	return layer
}
