package models

import (
	"strings"

	"github.com/planner/planner/internal/text/decode"
)

const additionsKind = "Additions"

// additions is a document that goes beside another tool's files, with the fields of a spec that those have no place for.
type additions struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Store          string         `json:"store" path:"true"`
		Credentials    Credentials    `json:"credentials"`
		Manifests      []ManifestPath `json:"manifests"`
		Objects        Objects        `json:"objects"`
		Kustomizations Kustomizations `json:"kustomizations"`
		Addons         []Addon        `json:"addons"`
		Flux           *Flux          `json:"flux"`
	} `json:"spec"`
}

// IsAdditions reports whether a document adds to another tool's files. A Loader makes it a part of the spec.
func IsAdditions(d *decode.Document) bool {
	return d.Text("kind") == additionsKind && strings.HasPrefix(d.Text("apiVersion"), "planner/")
}

// takeAdditions returns the input's Additions, if it has any, apart from the other documents.
func takeAdditions(documents []sourced) (rest []sourced, found sourced) {
	for _, document := range documents {
		switch {
		case !IsAdditions(document.Document):
			rest = append(rest, document)
		case found.Document != nil:
			document.Errorf("", "a second %s; the first is at %s, and an input holds one", additionsKind, found.Position(""))
		default:
			found = document
		}
	}
	return rest, found
}

// with returns this spec with the fields of an Additions document. Its paths then start at the folder of that document.
func (d sourced) with(other sourced) sourced {
	if !d.IsDerived() {
		other.Errorf("", "%s go beside another tool's files; put these fields in the spec at %s", additionsKind, d.Position(""))
		return d
	}
	spec := decode.ReadLayer(d.Document, &Cluster{}, decode.LayerOptions{Dir: d.source.Dir})
	var read additions
	more := decode.ReadLayer(other.Document, &read, decode.LayerOptions{Dir: other.source.Dir, Omit: []string{"apiVersion", "kind"}})
	OneOf(other, "apiVersion", read.APIVersion, apiVersion)
	return sourced{more.Beside(spec).Document(other.source.Dir), other.source}
}
