package models

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/planner/planner/internal/decode"
)

// Load returns the one Cluster in the sources. Its error lists every mistake, each with its file and line.
func Load(sources []Source) (*Cluster, error) {
	var cluster *Cluster
	var problems decode.Problems
	for _, source := range sources {
		documents, syntax := decode.Split(source.Name, source.Data)
		problems = append(problems, syntax...)
		for _, document := range documents {
			switch kind := document.Text("kind"); {
			case !isSpec(document):
				document.Errorf("", "this planner cannot apply a %s to a cluster; the input must be one %s with apiVersion %s", kind, clusterKind, apiVersion)
			case cluster != nil:
				document.Errorf("", "a second %s; the first is at %s, and an input holds one", clusterKind, cluster.Locate(""))
			default:
				cluster = load(document, source.Dir)
			}
			problems = append(problems, document.Problems()...)
		}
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

// isSpec is generous, so that a spec with a mistake in its first lines is told of that mistake.
func isSpec(document *decode.Document) bool {
	version, kind := document.Text("apiVersion"), document.Text("kind")
	return strings.HasPrefix(version, "planner/") || kind == "" || (kind == clusterKind && !strings.Contains(version, "."))
}

func load(document *decode.Document, dir string) *Cluster {
	cluster := &Cluster{}
	decode.Into(document, cluster)
	cluster.Dir = dir
	cluster.Locate = func(path string) string { return document.Position(path).String() }
	cluster.Spec.setDefaults()
	validator{document, cluster}.validate()
	return cluster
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
