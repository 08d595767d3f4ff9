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
	// Outside are the values that a Secret lacks until they are read, by their keys. See Cluster.WholeObject.
	Outside map[string]OutsideValue
	// Generated says that one of kustomize's generators made it.
	Generated bool
	// BringsNamespace says that spec.manifests names its namespace, which is then made if it is missing.
	BringsNamespace bool
}

// A ManifestPath is an item of spec.manifests.
type ManifestPath struct {
	Path      string `json:"path" path:"true" doc:"The path of a file, or of a folder, which is read with its subfolders. A folder that has a kustomization.yaml is built as kustomize would." default:"required"`
	Namespace string `json:"namespace" doc:"The namespace of the objects there that name none. planner creates it if it is missing, and never deletes it." default:"default"`
}

// Shorthand lets a path stand alone.
func (ManifestPath) Shorthand() string { return "path" }

// Objects says how to treat what is in the cluster.
type Objects struct {
	Adopt   bool            `json:"adopt" doc:"Lets planner take over a declared object or Helm release that already exists and has no owner." default:"false"`
	Cascade []string        `json:"cascade" doc:"Lists what planner may delete together with everything that it holds. Give each address as a plan prints it, such as Object/Namespace/web."`
	Timeout metav1.Duration `json:"timeout" doc:"The longest that planner waits for any one object or add-on." default:"5m"`

	Wait        bool     `json:"wait" doc:"Makes apply wait until the workloads in the input are ready. It removes nothing until they are." default:"false"`
	Controllers []string `json:"controllers" doc:"The names of more field managers to treat as controllers. Their changes to fields that you declare do not count as drift."`
}

// Kustomizations says how to treat Flux's Kustomizations.
type Kustomizations struct {
	Wait      bool `json:"wait" doc:"Makes apply wait until Flux reports each Kustomization as Ready. It removes nothing until then." default:"false"`
	Exclusive bool `json:"exclusive" doc:"Makes planner also remove the Kustomizations that it did not create." default:"false"`
}

// An Addon is a Helm release.
type Addon struct {
	Name       string  `json:"name" doc:"The name of the Helm release. If it is the name of a preset, which is an add-on that planner brings itself, this entry adjusts that preset, or asks for it." default:"required"`
	Namespace  string  `json:"namespace" doc:"The release's namespace. planner creates it if it is missing, and never deletes it." default:"default, or a preset's own"`
	Chart      string  `json:"chart" path:"true" pathUnless:"repository" doc:"The chart: a name in the repository, an oci:// reference, or the path of a folder or an archive. It is required, except for a preset."`
	Preset     bool    `json:"preset,omitempty" doc:"Asks for the preset of this name, though chart names another copy of its chart." default:"true without chart"`
	Repository string  `json:"repository" doc:"The URL of the chart repository."`
	Version    string  `json:"version" doc:"The chart's exact version. It is required, except for a preset or a chart at a path." default:"the version of the preset, or of the chart at the path"`
	Username   string  `json:"username" doc:"The user name with which to log in to the repository or registry." default:"the logins of helm registry login"`
	Password   *Secret `json:"password" doc:"Says where to read that user's password."`
	PlainHTTP  bool    `json:"plainHTTP" doc:"Reaches an oci:// registry without TLS." default:"false"`

	Values       json.RawMessage   `json:"values" doc:"The chart's values, as in a values file. They appear in plans."`
	ValuesFiles  []string          `json:"valuesFiles,omitempty" path:"true" doc:"The paths of values files. Each is laid over those before it, and values over them all. They appear in plans."`
	SecretValues map[string]Secret `json:"secretValues" doc:"Maps the path of a value, written as for helm --set, such as auth.password or env[0].value, to where its secret is read from. These values never appear in plans."`

	SkipCRDs     bool     `json:"skipCRDs" doc:"Makes planner leave alone every CustomResourceDefinition in the chart's crds/ folders." default:"false"`
	SkipCRDNames []string `json:"skipCRDNames" doc:"Makes planner leave alone only the CustomResourceDefinitions with these names. A * in a name matches any text."`

	DependsOn []string `json:"dependsOn" doc:"The names of add-ons that are installed before this one, and removed after it."`
	Bootstrap bool     `json:"bootstrap" doc:"Installs the add-on as soon as the API server answers, without waiting for the workers." default:"false"`
	Wait      *bool    `json:"wait" doc:"Makes apply wait until the add-on's objects are ready." default:"true; false for a bootstrap add-on, and for a preset on a cloud with cni none"`

	// Path is its place in the spec, such as spec.addons[0].
	Path string `json:"-"`
	// HasPresetChart says that a preset chose the chart, and HasDefaultVersion that it chose the version too.
	HasPresetChart    bool `json:"-"`
	HasDefaultVersion bool `json:"-"`
}

// Flux installs Flux, and points it at some paths of one source.
type Flux struct {
	Install   *bool           `json:"install" doc:"Installs Flux. Set it to false if the cluster already has Flux." default:"true"`
	Namespace string          `json:"namespace" doc:"The namespace of Flux, and of the source and Kustomizations that planner generates." default:"flux-system"`
	Interval  metav1.Duration `json:"interval" doc:"How often Flux reconciles the source and each Kustomization." default:"10m"`
	Source    FluxSource      `json:"source" doc:"Says where Flux gets the manifests. Set exactly one of git, oci and bucket."`
	Paths     []FluxPath      `json:"paths" doc:"The folders of the source to apply. Each becomes a Kustomization. An item may be just the path."`
}

// A FluxSource has exactly one of Git, OCI and Bucket.
type FluxSource struct {
	Git       *GitSource    `json:"git" oneOf:"source" doc:"Takes the manifests from a Git repository."`
	OCI       *OCISource    `json:"oci" oneOf:"source" doc:"Takes the manifests from an artifact in an OCI registry."`
	Bucket    *BucketSource `json:"bucket" oneOf:"source" doc:"Takes the manifests from a bucket in an object store."`
	SecretRef string        `json:"secretRef" doc:"The name of a Secret in Flux's namespace that holds the source's credentials. The Secret may be part of the input."`
}

// A GitSource is a repository at a branch or a tag.
type GitSource struct {
	URL    string `json:"url" doc:"The repository's URL, which starts with https://, http:// or ssh://." default:"required"`
	Branch string `json:"branch" oneOf:"revision" doc:"The branch to follow." default:"main"`
	Tag    string `json:"tag" oneOf:"revision" doc:"The tag to use instead of a branch."`
}

// An OCISource is an artifact in a registry.
type OCISource struct {
	URL      string `json:"url" doc:"The artifact's oci:// URL." default:"required"`
	Tag      string `json:"tag" doc:"The artifact's tag." default:"latest"`
	Provider string `json:"provider" doc:"How Flux logs in to the registry: generic, aws, azure or gcp."`
	Insecure bool   `json:"insecure" doc:"Lets Flux reach the registry without TLS." default:"false"`
}

// A BucketSource is a bucket of an object store.
type BucketSource struct {
	Name     string `json:"name" doc:"The bucket's name." default:"required"`
	Endpoint string `json:"endpoint" doc:"The host of the object store, such as s3.amazonaws.com." default:"required"`
	Region   string `json:"region" doc:"The bucket's region."`
	Provider string `json:"provider" doc:"How Flux logs in to the object store: generic, aws, azure or gcp."`
	Insecure bool   `json:"insecure" doc:"Lets Flux reach the object store without TLS." default:"false"`
}

// A FluxPath becomes a Kustomization.
type FluxPath struct {
	Path      string   `json:"path" doc:"The folder's path in the source. planner replaces $(cluster) with the cluster's name, and $(version) and $(minor) with its full and minor version of Kubernetes." default:"required"`
	Name      string   `json:"name" doc:"The name of the Kustomization." default:"made from the path"`
	DependsOn []string `json:"dependsOn" doc:"The names of Kustomizations that Flux must apply first."`
	Prune     *bool    `json:"prune" doc:"Lets Flux delete the objects that are removed from the folder." default:"true"`
}

// Shorthand lets a path stand alone.
func (FluxPath) Shorthand() string { return "path" }
