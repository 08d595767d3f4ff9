package models

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/planner/planner/internal/text/decode"
)

// A Loader reads a cluster's input. It keeps nothing between calls, so it may be used for many clusters at once.
type Loader struct {
	// Providers are the ones that a spec may name under spec.provider. Any other is refused.
	Providers []Rules
	// Translators turn other tools' files into a spec. They run in order.
	Translators []Translator
	// FS has the files that a spec names. If it is nil, there are none.
	FS afero.Fs

	// named reads them. Load sets it on its own copy of the Loader.
	named *namedFiles
}

// A Translator finds another tool's files among the documents. It reports their mistakes on those documents.
type Translator func([]*decode.Document) Translation

// A Translation is what a Translator made. It is zero if the Translator found none of its files.
type Translation struct {
	// Spec is nil if the files say too little to make a spec from.
	Spec *decode.Document
	// Used are the documents that Spec takes the place of.
	Used        []*decode.Document
	Warnings    []string
	Corrections []Correction
}

// Load returns the one Cluster in the sources, with every other document as its
// manifests. Its error lists every mistake, each with its file and line.
func (l Loader) Load(sources []Source) (*Cluster, error) {
	l.named = newNamedFiles(l.FS)
	documents, problems := splitSources(sources)
	documents, inBases := l.extend(documents)
	problems = append(problems, inBases...)
	// Mistakes are recorded on the documents, so those that a translation replaces are kept too.
	everything := slices.Clone(documents)
	var warnings []string
	var corrections []Correction
	for _, translate := range l.Translators {
		var translation Translation
		documents, translation = translate.apply(documents)
		everything = append(everything, documents...)
		warnings = append(warnings, translation.Warnings...)
		corrections = append(corrections, translation.Corrections...)
	}
	documents, additions := takeAdditions(documents)

	specIndex := findSpec(documents)
	if specIndex >= 0 && additions.Document != nil {
		documents[specIndex] = documents[specIndex].with(additions)
		everything = append(everything, documents[specIndex])
	}
	var cluster *Cluster
	var manifests []manifest
	var beside []*decode.Document
	for i, document := range documents {
		switch {
		case i == specIndex:
			var generated []manifest
			cluster, generated = l.loadSpec(document)
			manifests = append(manifests, generated...)
		case document.isSpec() && document.Text("kind") != clusterKind:
			kind := document.Text("kind")
			document.Errorf("kind", "planner has no kind %q; %s", kind, decode.Suggest(kind, additionsKind, clusterKind))
		case document.isSpec():
			document.Errorf("", "a second %s; the first is at %s, and an input holds one", clusterKind, cluster.Locate(""))
		default:
			beside = append(beside, document.Document)
			if m, ok := readManifest(document); ok {
				manifests = append(manifests, m)
			}
		}
		warnings = append(warnings, document.Warnings()...)
	}
	if cluster != nil {
		cluster.corrections = corrections
		cluster.beside = beside
		manifests = append(manifests, l.readManifestPaths(documents[specIndex], cluster, sources, manifests)...)
		cluster.addManifests(manifests)
		cluster.Warnings = slices.Concat(cluster.Unread(sources), warnings, l.named.allWarnings(), cluster.Warnings)
	}

	for _, document := range everything {
		problems = append(problems, document.Problems()...)
	}
	problems = append(problems, l.named.allProblems()...)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	if cluster == nil {
		return nil, noClusterError(sources)
	}
	return cluster, nil
}

// splitSources returns the sources' documents, with each List replaced by its items.
func splitSources(sources []Source) ([]sourced, decode.Problems) {
	var all []sourced
	var problems decode.Problems
	for _, source := range sources {
		documents, syntax := decode.Split(source.Name, source.Data)
		problems = append(problems, syntax...)
		for _, document := range documents {
			for _, item := range itemsOf(document) {
				all = append(all, sourced{item, source})
			}
			problems = append(problems, document.Problems()...) // So far, only a List can have any.
		}
	}
	return all, problems
}

// findSpec returns the index of the first spec, or else of a document that may be a spec with a mistake in its first lines, or else -1.
func findSpec(documents []sourced) int {
	if i := slices.IndexFunc(documents, sourced.isSpec); i >= 0 {
		return i
	}
	i := slices.IndexFunc(documents, sourced.mayBeSpec)
	if i >= 0 && !documents[i].HasField("spec") {
		documents[i].Conceal() // It may as well be the end of a Secret, cut off by a --- in a value.
	}
	return i
}

func noClusterError(sources []Source) error {
	names := make([]string, len(sources))
	for i, source := range sources {
		names[i] = source.Name
	}
	return errors.New(strings.Join(names, ", ") + ": there is no Cluster in the input; `planner init` writes one")
}

// apply returns the documents with the spec in place of those that it was made from.
func (translate Translator) apply(all []sourced) (rest []sourced, _ Translation) {
	documents := make([]*decode.Document, len(all))
	for i, d := range all {
		documents[i] = d.Document
	}
	translation := translate(documents)
	used := sets.New(translation.Used...)
	for _, d := range all {
		switch {
		case !used.Has(d.Document):
			rest = append(rest, d)
		case translation.Spec != nil && translation.Spec.Origin("").Document == d.Document:
			rest = append(rest, sourced{translation.Spec, d.source})
		}
	}
	return rest, translation
}

// sourced is a document with the file that it came from.
type sourced struct {
	*decode.Document
	source Source
}

// isSpec reports whether the document is a spec. Another API's kind Cluster is not one: its group has a dot.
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

// loadSpec returns the cluster, with its defaults, and the objects that its spec generates. Mistakes are recorded on the document.
func (l Loader) loadSpec(document sourced) (*Cluster, []manifest) {
	cluster := l.decodeCluster(document.Document)
	cluster.Dir = document.source.Dir
	cluster.document = document.Document
	cluster.Locate = func(path string) string { return document.Position(path).String() }
	cluster.named = l.named
	l.readValuesFiles(document, cluster)
	cluster.Digest = l.named.digest(cluster)

	rules := l.rulesFor(cluster.ProviderName())
	cluster.Spec.setDefaults(rules)
	v := Validator{Document: document.Document, Cluster: cluster, ProviderPath: providerPath + "." + rules.Name(), rules: rules}
	v.validate(l.providerKeys())
	return cluster, v.flux(document)
}

// ErrorAt prefixes an error with the file, line and path of a place in the spec. It returns nil for nil.
func (c *Cluster) ErrorAt(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", c.Locate(path), c.document.Origin(path).Path, err)
}

// Sets reports whether the spec sets a path itself, and does not leave it to a default.
func (c *Cluster) Sets(path string) bool { return c.document.Has(path) }

// Path resolves the value of a field with the tag `path:"true"`. Loading has rewritten such a value to start at Dir,
// if a file in another folder has set it.
func (c *Cluster) Path(path string) string { return resolve(c.Dir, path) }

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
