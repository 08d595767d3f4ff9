package models

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/planner/planner/internal/decode"
)

// Load returns the one Cluster in the sources, with every other document as its
// manifests. Its error lists every mistake, each with its file and line.
func Load(sources []Source) (*Cluster, error) {
	var all []sourced
	var problems decode.Problems
	for _, source := range sources {
		documents, syntax := decode.Split(source.Name, source.Data)
		problems = append(problems, syntax...)
		for _, document := range documents {
			all = append(all, expandList(sourced{document, source})...)
		}
	}
	spec := slices.IndexFunc(all, sourced.isSpec)
	if spec < 0 { // it may have a mistake in its first lines
		spec = slices.IndexFunc(all, func(d sourced) bool { return d.Text("kind") == "" && !strings.Contains(d.Text("apiVersion"), "v1") })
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
	}
	if cluster != nil {
		cluster.addManifests(manifests)
	}
	for _, document := range all {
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

type sourced struct {
	*decode.Document
	source Source
}

// isSpec leaves out another API's kind of the same name, whose group has a dot.
func (d sourced) isSpec() bool {
	version := d.Text("apiVersion")
	return strings.HasPrefix(version, "planner/") || (d.Text("kind") == clusterKind && !strings.Contains(version, "."))
}

// expandList returns the items of a List, as `kubectl get -o yaml` prints one.
func expandList(d sourced) (items []sourced) {
	if !strings.HasSuffix(d.Text("kind"), "List") || d.Items("items") == nil {
		return []sourced{d}
	}
	for _, item := range d.Items("items") {
		items = append(items, sourced{item, d.source})
	}
	return items
}

func load(document sourced) (*Cluster, []manifest) {
	cluster := &Cluster{}
	decode.Into(document.Document, cluster)
	cluster.Dir = document.source.Dir
	cluster.Locate = func(path string) string { return document.Position(path).String() }
	cluster.Spec.setDefaults()
	v := validator{document.Document, cluster}
	v.validate()
	return cluster, v.flux(document)
}

// Blame adds a place in the spec to an error. It leaves nil alone.
func (c *Cluster) Blame(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", c.Locate(path), path, err)
}

// Path resolves a path in the spec.
func (c *Cluster) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

func (c *Cluster) warnf(path, format string, args ...any) {
	c.Warnings = append(c.Warnings, path+": "+fmt.Sprintf(format, args...))
}
