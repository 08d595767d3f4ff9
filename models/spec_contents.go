package models

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Manifest is an object for the cluster.
type Manifest struct {
	Object *unstructured.Unstructured
	// Position is file:line:column.
	Position string
	// Source is the name of the file that it is in.
	Source string
}

// Objects says how to treat what is in the cluster.
type Objects struct {
	Adopt bool `json:"adopt"`
	// Cascade holds addresses, as a plan shows them.
	Cascade []string        `json:"cascade"`
	Timeout metav1.Duration `json:"timeout"`
}

// Kustomizations says how to treat Flux's.
type Kustomizations struct {
	Wait      bool `json:"wait"`
	Exclusive bool `json:"exclusive"`
}

// An Addon is a Helm release.
type Addon struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Chart is a name in Repository, an oci:// reference, or a path.
	Chart      string  `json:"chart"`
	Repository string  `json:"repository"`
	Version    string  `json:"version"`
	Username   string  `json:"username"`
	Password   *Secret `json:"password"`
	PlainHTTP  bool    `json:"plainHTTP"`

	Values json.RawMessage `json:"values"`
	// SecretValues are by dotted path.
	SecretValues map[string]Secret `json:"secretValues"`

	DependsOn []string `json:"dependsOn"`
	Bootstrap bool     `json:"bootstrap"`
	Wait      *bool    `json:"wait"`

	// Path is its place in the spec, such as spec.addons[0].
	Path string `json:"-"`
	// HasDefaultVersion says that a preset chose the version.
	HasDefaultVersion bool `json:"-"`
}

// Flux installs Flux, and points it at some paths of one source.
type Flux struct {
	Install   *bool           `json:"install"`
	Namespace string          `json:"namespace"`
	Interval  metav1.Duration `json:"interval"`
	Source    FluxSource      `json:"source"`
	Paths     []FluxPath      `json:"paths"`
}

// A FluxSource has exactly one of Git, OCI and Bucket.
type FluxSource struct {
	Git    *GitSource    `json:"git"`
	OCI    *OCISource    `json:"oci"`
	Bucket *BucketSource `json:"bucket"`
	// SecretRef names a Secret in Flux's namespace.
	SecretRef string `json:"secretRef"`
}

// A GitSource is a repository at a branch or a tag.
type GitSource struct {
	URL    string `json:"url"`
	Branch string `json:"branch"`
	Tag    string `json:"tag"`
}

// An OCISource is an artifact in a registry.
type OCISource struct {
	URL      string `json:"url"`
	Tag      string `json:"tag"`
	Provider string `json:"provider"`
	Insecure bool   `json:"insecure"`
}

// A BucketSource is a bucket of an object store.
type BucketSource struct {
	Name     string `json:"name"`
	Endpoint string `json:"endpoint"`
	Region   string `json:"region"`
	Provider string `json:"provider"`
	Insecure bool   `json:"insecure"`
}

// A FluxPath becomes a Kustomization.
type FluxPath struct {
	Path      string   `json:"path"`
	Name      string   `json:"name"`
	DependsOn []string `json:"dependsOn"`
	Prune     *bool    `json:"prune"`
}

// Shorthand lets a path stand alone.
func (FluxPath) Shorthand() string { return "path" }
