package models

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/text/decode"
)

const fluxPath = "spec.flux"

var (
	placeholderPattern = regexp.MustCompile(`\$\([^)]*\)?|\$\{[^}]*\}?|\{\{[^}]*\}*`)
	notInName          = regexp.MustCompile(`[^a-z0-9]+`)
)

// fluxSpec holds what is generated of the specs of Flux's sources and its Kustomization.
type fluxSpec struct {
	Interval string `json:"interval"`

	URL        string         `json:"url,omitempty"`
	Ref        *fluxRevision  `json:"ref,omitempty"`
	BucketName string         `json:"bucketName,omitempty"`
	Endpoint   string         `json:"endpoint,omitempty"`
	Region     string         `json:"region,omitempty"`
	Provider   string         `json:"provider,omitempty"`
	Insecure   bool           `json:"insecure,omitempty"`
	SecretRef  *fluxReference `json:"secretRef,omitempty"`

	Path      string          `json:"path,omitempty"`
	Prune     *bool           `json:"prune,omitempty"`
	SourceRef *fluxReference  `json:"sourceRef,omitempty"`
	DependsOn []fluxReference `json:"dependsOn,omitempty"`
}

type fluxRevision struct {
	Branch string `json:"branch,omitempty"`
	Tag    string `json:"tag,omitempty"`
}

type fluxReference struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`
}

// flux checks spec.flux, and returns the source and the Kustomizations that it stands for.
func (v Validator) flux(document sourced) []manifest {
	flux := v.Cluster.Spec.Flux
	if flux == nil {
		return nil
	}
	v.CheckNamespace(fluxPath+".namespace", flux.Namespace)
	v.duration(fluxPath+".interval", flux.Interval)
	if len(flux.Paths) == 0 {
		if *flux.Install && !v.Has(fluxPath+".source") {
			return nil // The spec asks only for Flux to be installed.
		}
		v.Errorf(fluxPath+".paths", "at least one path of the source is required")
	}
	kind, sourceSpec := v.fluxSource(flux.Source)
	if kind == "" {
		return nil
	}

	source := fluxReference{Kind: kind, Name: v.Cluster.ShortName()}
	sourceObject := flux.object(schema.GroupKind{Group: objects.SourceGroup, Kind: kind}, source.Name, sourceSpec)
	generated := []manifest{{Object: sourceObject, from: document, origin: fluxPath + ".source"}}
	for i, p := range flux.Paths {
		origin := fmt.Sprintf("%s.paths[%d]", fluxPath, i)
		generated = append(generated, manifest{Object: v.kustomization(origin, p, source), from: document, origin: origin})
	}
	return generated
}

// object returns one of Flux's objects, in its namespace and with its interval.
func (f *Flux) object(kind schema.GroupKind, name string, spec fluxSpec) *objects.Object {
	spec.Interval = f.Interval.Duration.String()
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec) // Plain data cannot fail.
	object := &objects.Object{Object: map[string]any{"spec": fields}}
	object.SetGroupVersionKind(kind.WithVersion("v1"))
	object.SetNamespace(f.Namespace)
	object.SetName(name)
	return object
}

// kustomization checks one of the paths, and returns its Kustomization.
func (v Validator) kustomization(origin string, p FluxPath, source fluxReference) *objects.Object {
	spec := fluxSpec{Path: v.expand(origin, p.Path), Prune: cmp.Or(p.Prune, new(true)), SourceRef: &source}
	for _, name := range p.DependsOn {
		spec.DependsOn = append(spec.DependsOn, fluxReference{Name: name})
	}
	name := cmp.Or(p.Name, nameOfPath(p.Path, v.Cluster.Metadata.Name))
	switch {
	case p.Path == "" || slices.Contains(strings.Split(p.Path, "/"), ".."):
		v.Errorf(origin, "a path within the source is required, such as ./apps")
	case !isLabel(name):
		v.Errorf(origin+".name", "%q cannot name a Kustomization; set name to up to 63 lower-case letters, digits and inner dashes", name)
	}
	return v.Cluster.Spec.Flux.object(objects.Kustomization, name, spec)
}

// nameOfPath leaves the version out, so that a new one repoints the same Kustomization.
func nameOfPath(path, cluster string) string {
	path = strings.NewReplacer("$(cluster)", cluster, "v$(version)", "", "v$(minor)", "", "$(version)", "", "$(minor)", "").Replace(path)
	return cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(path), "-"), "-"), "root")
}

// expand fills in the placeholders of a path.
func (v Validator) expand(origin, text string) string {
	version := v.Cluster.Spec.Kubernetes.Version
	values := map[string]string{"$(cluster)": v.Cluster.Metadata.Name, "$(version)": version, "$(minor)": ""}
	if match := versionPattern.FindStringSubmatch(version); match != nil {
		values["$(minor)"] = "1." + match[1]
	}
	return placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		value, known := values[placeholder]
		switch {
		case !known:
			choices := slices.Sorted(maps.Keys(values))
			v.Errorf(origin, "unknown placeholder %s; %s", placeholder, decode.Suggest(placeholder, choices...))
		case version == "" && placeholder != "$(cluster)":
			v.Errorf(origin, "%s needs spec.kubernetes.version", placeholder)
		}
		return value
	})
}

// UsesVersion reports whether a path has a placeholder for the version of Kubernetes. The receiver may be nil.
func (f *Flux) UsesVersion() bool {
	return f != nil && slices.ContainsFunc(f.Paths, func(p FluxPath) bool {
		return strings.Contains(p.Path, "$(version)") || strings.Contains(p.Path, "$(minor)")
	})
}

// fluxSource checks the source, and returns its kind and its spec. The kind is empty unless exactly one is chosen.
func (v Validator) fluxSource(source FluxSource) (kind string, spec fluxSpec) {
	const path = fluxPath + ".source"
	git, oci, bucket := source.Git, source.OCI, source.Bucket
	switch {
	case git != nil && oci == nil && bucket == nil:
		kind, spec = "GitRepository", v.gitSource(path+".git", git)
	case oci != nil && git == nil && bucket == nil:
		kind, spec = "OCIRepository", v.ociSource(path+".oci", oci)
	case bucket != nil && git == nil && oci == nil:
		kind, spec = "Bucket", v.bucketSource(path+".bucket", bucket)
	case !v.Broken(path+".git") && !v.Broken(path+".oci") && !v.Broken(path+".bucket"):
		v.Errorf(path, "exactly one of git, oci and bucket is required")
	}
	if source.SecretRef != "" {
		spec.SecretRef = &fluxReference{Name: source.SecretRef}
	}
	return kind, spec
}

// gitSource also fills in the default branch.
func (v Validator) gitSource(path string, git *GitSource) fluxSpec {
	v.url(path+".url", git.URL, "https", "http", "ssh")
	switch {
	case git.Tag == "":
		git.Branch = cmp.Or(git.Branch, "main")
	case git.Branch != "":
		v.Errorf(path+".tag", "Flux would ignore the branch; keep either it or the tag")
	}
	return fluxSpec{URL: git.URL, Ref: &fluxRevision{Branch: git.Branch, Tag: git.Tag}}
}

func (v Validator) ociSource(path string, oci *OCISource) fluxSpec {
	v.url(path+".url", oci.URL, "oci")
	v.fluxLogin(path+".provider", oci.Provider)
	return fluxSpec{URL: oci.URL, Ref: &fluxRevision{Tag: cmp.Or(oci.Tag, "latest")}, Provider: oci.Provider, Insecure: oci.Insecure}
}

func (v Validator) bucketSource(path string, bucket *BucketSource) fluxSpec {
	if bucket.Name == "" {
		v.Errorf(path+".name", "the bucket's name is required")
	}
	if bucket.Endpoint == "" {
		v.Errorf(path+".endpoint", "an endpoint is required, such as s3.amazonaws.com")
	}
	v.fluxLogin(path+".provider", bucket.Provider)
	return fluxSpec{
		BucketName: bucket.Name,
		Endpoint:   bucket.Endpoint,
		Region:     bucket.Region,
		Provider:   bucket.Provider,
		Insecure:   bucket.Insecure,
	}
}

// fluxLogin checks the way in which Flux logs in to a source. The choices are Flux's own, and not planner's providers.
func (v Validator) fluxLogin(path, method string) {
	if method != "" {
		OneOf(v, path, method, "generic", "aws", "azure", "gcp")
	}
}
