package helm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
)

const (
	// originAnnotation is added to the chart that a revision stores, so that the two are written together.
	originAnnotation = "planner/origin"
	originFormat     = 1
	// indexedFormat has secret paths with indexes or escapes. A planner that took those for plain keys would show their values.
	indexedFormat = 2
)

// An Origin is what a revision was installed from. It is a stored format.
type Origin struct {
	Chart   string `json:"chart"`
	Version string `json:"version"`
	Digest  string `json:"digest,omitempty"`
	// SecretPaths are the paths of the values that must never be shown.
	SecretPaths []string `json:"secretPaths,omitempty"`
	// Needs are the releases that must outlive this one.
	Needs []string `json:"needs,omitempty"`
	// Patches were laid over the rendered objects.
	Patches Patches `json:"patches,omitempty"`

	// Withheld are the places in the revision's objects that came from a secret, or that the chart generated.
	// Definitions are the objects of its crds/ folders. Each is nil if it is not known, and empty if there are none.
	Withheld    []string           `json:"withheld,omitzero"`
	Definitions []definitionRecord `json:"definitions,omitzero"`
	// WithheldNames are the names of its objects, and of their keys, that came from a secret.
	WithheldNames []string `json:"withheldNames,omitempty"`
}

// A storedOrigin is an Origin in its annotation.
type storedOrigin struct {
	FormatVersion int `json:"formatVersion"`
	Origin
}

// isPlanners is false for a revision that was made with the helm command.
func isPlanners(revision *release.Release) bool {
	return revision.Chart.Metadata.Annotations[originAnnotation] != ""
}

// originOf returns a revision's origin. It refuses one that it cannot read, since nothing else says which values are secret.
func originOf(revision *release.Release) (Origin, error) {
	metadata := revision.Chart.Metadata
	if !isPlanners(revision) {
		return Origin{Chart: metadata.Name, Version: metadata.Version}, nil
	}
	var stored storedOrigin
	err := json.Unmarshal([]byte(metadata.Annotations[originAnnotation]), &stored)
	if err != nil || (stored.FormatVersion != originFormat && stored.FormatVersion != indexedFormat) {
		return Origin{}, fmt.Errorf("revision %d of the release %s has a %s annotation that is damaged, or from a newer planner",
			revision.Version, revision.Name, originAnnotation)
	}
	if stored.FormatVersion == originFormat {
		for i, path := range stored.SecretPaths {
			stored.SecretPaths[i] = strings.ReplaceAll(path, `\.`, finalBackslash+".")
		}
	}
	return stored.Origin, nil
}

func setOrigin(revision *release.Release, origin Origin) error {
	stored := storedOrigin{originFormat, origin}
	if slices.ContainsFunc(origin.SecretPaths, func(path string) bool { return !isDotted(path) }) {
		stored.FormatVersion = indexedFormat
	}
	text, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	metadata := revision.Chart.Metadata
	if metadata.Annotations == nil {
		metadata.Annotations = map[string]string{}
	}
	metadata.Annotations[originAnnotation] = string(text)
	return nil
}
