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
	Adopt   bool            `json:"adopt" doc:"Takes over a declared object or release that exists and has no owner." default:"false"`
	Cascade []string        `json:"cascade" doc:"The addresses, as a plan prints them, of what may be deleted with all that it holds."`
	Timeout metav1.Duration `json:"timeout" doc:"Bounds each wait." default:"5m"`

	Wait        bool     `json:"wait" doc:"apply waits until the input's workloads are ready, and removes nothing before that." default:"false"`
	Controllers []string `json:"controllers" doc:"More field managers whose changes to declared fields are no drift."`
}

// Kustomizations says how to treat Flux's.
type Kustomizations struct {
	Wait      bool `json:"wait" doc:"apply waits until Flux reports each Ready, and removes nothing before that." default:"false"`
	Exclusive bool `json:"exclusive" doc:"Also removes those that planner did not make." default:"false"`
}

// An Addon is a Helm release.
type Addon struct {
	Name       string  `json:"name" doc:"The release's. A preset's name adjusts that preset." default:"required"`
	Namespace  string  `json:"namespace" doc:"Made if it is missing, and never deleted." default:"default"`
	Chart      string  `json:"chart" doc:"A name in repository, an oci:// reference, or the path of a folder or an archive. Only a preset can do without."`
	Repository string  `json:"repository" doc:"A chart repository's URL."`
	Version    string  `json:"version" doc:"An exact one." default:"a path's own"`
	Username   string  `json:"username" doc:"For the repository." default:"Helm's registry logins"`
	Password   *Secret `json:"password" doc:"A secret, for that user."`
	PlainHTTP  bool    `json:"plainHTTP" doc:"For a registry without TLS." default:"false"`

	Values       json.RawMessage   `json:"values" doc:"As in a values file. They appear in plans."`
	SecretValues map[string]Secret `json:"secretValues" doc:"Secrets, by dotted path. They never appear."`

	SkipCRDs     bool     `json:"skipCRDs" doc:"Leaves all in the chart's crds/ folders alone." default:"false"`
	SkipCRDNames []string `json:"skipCRDNames" doc:"Leaves only these alone. A * in a name matches anything."`

	DependsOn []string `json:"dependsOn" doc:"Add-ons that come first, and go last."`
	Bootstrap bool     `json:"bootstrap" doc:"Installs it as soon as the API server answers, ahead of the workers." default:"false"`
	Wait      *bool    `json:"wait" doc:"Waits until its objects are ready." default:"true, unless bootstrap"`

	// Path is its place in the spec, such as spec.addons[0].
	Path string `json:"-"`
	// HasDefaultVersion says that a preset chose the version.
	HasDefaultVersion bool `json:"-"`
}

// Flux installs Flux, and points it at some paths of one source.
type Flux struct {
	Install   *bool           `json:"install" doc:"false if the cluster has Flux already." default:"true"`
	Namespace string          `json:"namespace" doc:"Flux's, and that of what is generated." default:"flux-system"`
	Interval  metav1.Duration `json:"interval" doc:"Of the source, and of each Kustomization." default:"10m"`
	Source    FluxSource      `json:"source" doc:"It has one of git, oci and bucket."`
	Paths     []FluxPath      `json:"paths" doc:"Each becomes a Kustomization, and may be its path alone."`
}

// A FluxSource has exactly one of Git, OCI and Bucket.
type FluxSource struct {
	Git       *GitSource    `json:"git" doc:"A Git repository."`
	OCI       *OCISource    `json:"oci" doc:"An artifact in a registry."`
	Bucket    *BucketSource `json:"bucket" doc:"A bucket of an object store."`
	SecretRef string        `json:"secretRef" doc:"A Secret in Flux's namespace, which may be in the input."`
}

// A GitSource is a repository at a branch or a tag.
type GitSource struct {
	URL    string `json:"url" doc:"Its URL." default:"required"`
	Branch string `json:"branch" doc:"The branch to follow." default:"main"`
	Tag    string `json:"tag" doc:"In place of a branch."`
}

// An OCISource is an artifact in a registry.
type OCISource struct {
	URL      string `json:"url" doc:"Its oci:// URL." default:"required"`
	Tag      string `json:"tag" doc:"Its tag." default:"latest"`
	Provider string `json:"provider" doc:"How Flux logs in."`
	Insecure bool   `json:"insecure" doc:"Without TLS." default:"false"`
}

// A BucketSource is a bucket of an object store.
type BucketSource struct {
	Name     string `json:"name" doc:"The bucket's." default:"required"`
	Endpoint string `json:"endpoint" doc:"The service's host." default:"required"`
	Region   string `json:"region" doc:"Its region."`
	Provider string `json:"provider" doc:"How Flux logs in."`
	Insecure bool   `json:"insecure" doc:"Without TLS." default:"false"`
}

// A FluxPath becomes a Kustomization.
type FluxPath struct {
	Path      string   `json:"path" doc:"In the source. It can hold $(cluster), $(version) and $(minor)." default:"required"`
	Name      string   `json:"name" doc:"The Kustomization's." default:"from the path"`
	DependsOn []string `json:"dependsOn" doc:"The names of those that come first."`
	Prune     *bool    `json:"prune" doc:"Lets Flux delete what leaves the path." default:"true"`
}

// Shorthand lets a path stand alone.
func (FluxPath) Shorthand() string { return "path" }
