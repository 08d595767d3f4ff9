package models

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/planner/planner/internal/text/decode"
)

// A Translator finds another tool's files among the documents. It reports their mistakes on them.
type Translator func([]*decode.Document) Translation

// A Translation is zero if there were no such files.
type Translation struct {
	// Spec is nil if they have too little to make one from.
	Spec     *decode.Document
	Used     []*decode.Document
	Warnings []string
}

// Load returns the one Cluster in the sources, with every other document as its
// manifests. Its error lists every mistake, each with its file and line.
func Load(sources []Source, translators ...Translator) (*Cluster, error) {
	var all []sourced
	var problems decode.Problems
	for _, source := range sources {
		documents, syntax := decode.Split(source.Name, source.Data)
		problems = append(problems, syntax...)
		for _, document := range documents {
			for _, item := range itemsOf(document) {
				all = append(all, sourced{item, source})
			}
			problems = append(problems, document.Problems()...) // so far, only a List's own
		}
	}
	everything := slices.Clone(all)
	var warnings []string
	for _, translate := range translators {
		var more []string
		all, more = translate.apply(all)
		everything, warnings = append(everything, all...), append(warnings, more...)
	}
	spec := slices.IndexFunc(all, sourced.isSpec)
	if spec < 0 { // it may have a mistake in its first lines
		spec = slices.IndexFunc(all, sourced.mayBeSpec)
	}
	if spec >= 0 && !all[spec].isSpec() && !all[spec].HasField("spec") {
		all[spec].Conceal() // It may as well be the end of a Secret, cut off by a --- in a value.
	}
	var cluster *Cluster
	var manifests []manifest
	for i, document := range all {
		switch {
		case i == spec:
			var generated []manifest
			cluster, generated = load(document)
			manifests = append(manifests, generated...)
		case document.isSpec():
			document.Errorf("", "a second %s; the first is at %s, and an input holds one", clusterKind, cluster.Locate(""))
		default:
			if m, ok := readManifest(document); ok {
				manifests = append(manifests, m)
			}
		}
		warnings = append(warnings, document.Warnings()...)
	}
	if cluster != nil {
		cluster.addManifests(manifests)
		cluster.Warnings = slices.Concat(cluster.Unread(sources), warnings, cluster.Warnings)
	}
	for _, document := range everything {
		problems = append(problems, document.Problems()...)
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	if cluster == nil {
		names := make([]string, len(sources))
		for i, source := range sources {
			names[i] = source.Name
		}
		return nil, errors.New(strings.Join(names, ", ") + ": there is no Cluster in the input; `planner init` writes one")
	}
	return cluster, nil
}

// apply returns the documents with the spec in place of those that it was made from.
func (translate Translator) apply(all []sourced) (rest []sourced, warnings []string) {
	documents := make([]*decode.Document, len(all))
	for i, d := range all {
		documents[i] = d.Document
	}
	translation := translate(documents)
	used := sets.New(translation.Used...)
	for _, d := range all {
		if !used.Has(d.Document) {
			rest = append(rest, d)
		} else if translation.Spec != nil && translation.Spec.Origin("").Document == d.Document {
			rest = append(rest, sourced{translation.Spec, d.source})
		}
	}
	return rest, translation.Warnings
}

type sourced struct {
	*decode.Document
	source Source
}

// isSpec leaves out another API's kind of the same name, whose group has a dot.
func (d sourced) isSpec() bool {
	version := d.Text("apiVersion")
	return strings.HasPrefix(version, "planner/") || (d.Text("kind") == clusterKind && !strings.Contains(version, "."))
}

func (d sourced) mayBeSpec() bool {
	return d.Text("kind") == "" && !strings.Contains(d.Text("apiVersion"), "v1") && !d.Concealed()
}

// itemsOf returns the items of a List, as `kubectl get -o yaml` prints one, or else the document.
// A custom kind that has a name is an object, whatever its kind ends in.
func itemsOf(d *decode.Document) []*decode.Document {
	kind := schema.FromAPIVersionAndKind(d.Text("apiVersion"), d.Text("kind"))
	if strings.HasSuffix(kind.Kind, "List") && (d.Text("metadata", "name") == "" || !isCustom(kind.Group)) {
		if items := d.Items("items", "apiVersion", "kind", "metadata"); items != nil {
			return items
		}
	}
	return []*decode.Document{d}
}

func load(document sourced) (*Cluster, []manifest) {
	cluster := &Cluster{}
	decode.Into(document.Document, cluster)
	cluster.Dir, cluster.document = document.source.Dir, document.Document
	cluster.Locate = func(path string) string { return document.Position(path).String() }
	cluster.Spec.setDefaults()
	v := validator{document.Document, cluster, map[string]bool{}}
	v.validate()
	return cluster, v.flux(document)
}

// Blame adds a place in the spec to an error. It leaves nil alone.
func (c *Cluster) Blame(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", c.Locate(path), c.document.Origin(path).Path, err)
}

// Sets reports whether the spec has a path, which may otherwise hold a default.
func (c *Cluster) Sets(path string) bool { return c.document.Has(path) }

// Path resolves a path in the spec.
func (c *Cluster) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

func (c *Cluster) warnf(path, format string, args ...any) {
	c.Warnings = append(c.Warnings, cmp.Or(c.document.Origin(path).Path, path)+": "+fmt.Sprintf(format, args...))
}
