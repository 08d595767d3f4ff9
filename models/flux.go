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
func (v Validator) flux(document sourced) (generated []manifest) {
	flux := v.Cluster.Spec.Flux
	if flux == nil {
		return nil
	}
	v.CheckNamespace(fluxPath+".namespace", flux.Namespace)
	v.duration(fluxPath+".interval", flux.Interval)
	if !v.Has(fluxPath+".source") && len(flux.Paths) == 0 && *flux.Install {
		return nil
	} else if len(flux.Paths) == 0 {
		v.Errorf(fluxPath+".paths", "at least one path of the source is required")
	}
	add := func(origin, group, kind, name string, spec fluxSpec) {
		spec.Interval = flux.Interval.Duration.String()
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&struct { // plain data cannot fail
			Spec fluxSpec `json:"spec"`
		}{spec})
		m := manifest{&objects.Object{Object: fields}, document, origin}
		m.SetGroupVersionKind(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind})
		m.SetNamespace(flux.Namespace)
		m.SetName(name)
		generated = append(generated, m)
	}
	sourceKind, source := v.fluxSource(flux.Source)
	if sourceKind == "" {
		return nil
	}
	add(fluxPath+".source", objects.SourceGroup, sourceKind, v.Cluster.ShortName(), source)
	for i, p := range flux.Paths {
		origin := fmt.Sprintf("%s.paths[%d]", fluxPath, i)
		spec := fluxSpec{Path: v.expand(origin, p.Path), Prune: cmp.Or(p.Prune, new(true)), SourceRef: &fluxReference{sourceKind, v.Cluster.ShortName()}}
		for _, name := range p.DependsOn {
			spec.DependsOn = append(spec.DependsOn, fluxReference{Name: name})
		}
		name := cmp.Or(p.Name, nameOfPath(p.Path, v.Cluster.Metadata.Name))
		if p.Path == "" || slices.Contains(strings.Split(p.Path, "/"), "..") {
			v.Errorf(origin, "a path within the source is required, such as ./apps")
		} else if !isLabel(name) {
			v.Errorf(origin+".name", "%q cannot name a Kustomization; set name to up to 63 lower-case letters, digits and inner dashes", name)
		}
		add(origin, objects.Kustomization.Group, objects.Kustomization.Kind, name, spec)
	}
	return generated
}

// nameOfPath leaves the version out, so that a new one repoints the same Kustomization.
func nameOfPath(path, cluster string) string {
	path = strings.NewReplacer("$(cluster)", cluster, "v$(version)", "", "v$(minor)", "", "$(version)", "", "$(minor)", "").Replace(path)
	return cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(path), "-"), "-"), "root")
}

func (v Validator) expand(origin, text string) string {
	version := v.Cluster.Spec.Kubernetes.Version
	values := map[string]string{"$(cluster)": v.Cluster.Metadata.Name, "$(version)": version, "$(minor)": ""}
	if match := versionPattern.FindStringSubmatch(version); match != nil {
		values["$(minor)"] = "1." + match[1]
	}
	return placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		value, known := values[placeholder]
		if !known {
			v.Errorf(origin, "unknown placeholder %s; %s", placeholder, decode.Suggest(placeholder, slices.Sorted(maps.Keys(values))...))
		} else if version == "" && placeholder != "$(cluster)" {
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

// fluxSource returns no kind unless exactly one is chosen.
func (v Validator) fluxSource(source FluxSource) (kind string, spec fluxSpec) {
	const path = fluxPath + ".source"
	provider := func(path, name string) {
		OneOf(v, path+".provider", cmp.Or(name, "generic"), "generic", "aws", "azure", "gcp")
	}
	switch git, oci, bucket := source.Git, source.OCI, source.Bucket; {
	case git != nil && oci == nil && bucket == nil:
		v.url(path+".git.url", git.URL, "https", "http", "ssh")
		if git.Tag == "" {
			git.Branch = cmp.Or(git.Branch, "main")
		} else if git.Branch != "" {
			v.Errorf(path+".git.tag", "Flux would ignore the branch; keep either it or the tag")
		}
		kind, spec = "GitRepository", fluxSpec{URL: git.URL, Ref: &fluxRevision{git.Branch, git.Tag}}
	case oci != nil && git == nil && bucket == nil:
		v.url(path+".oci.url", oci.URL, "oci")
		provider(path+".oci", oci.Provider)
		kind, spec = "OCIRepository", fluxSpec{URL: oci.URL, Ref: &fluxRevision{Tag: cmp.Or(oci.Tag, "latest")}, Provider: oci.Provider, Insecure: oci.Insecure}
	case bucket != nil && git == nil && oci == nil:
		if bucket.Name == "" {
			v.Errorf(path+".bucket.name", "the bucket's name is required")
		}
		if bucket.Endpoint == "" {
			v.Errorf(path+".bucket.endpoint", "an endpoint is required, such as s3.amazonaws.com")
		}
		provider(path+".bucket", bucket.Provider)
		kind, spec = "Bucket", fluxSpec{BucketName: bucket.Name, Endpoint: bucket.Endpoint, Region: bucket.Region, Provider: bucket.Provider, Insecure: bucket.Insecure}
	case !v.Broken(path+".git") && !v.Broken(path+".oci") && !v.Broken(path+".bucket"):
		v.Errorf(path, "exactly one of git, oci and bucket is required")
	}
	if source.SecretRef != "" {
		spec.SecretRef = &fluxReference{Name: source.SecretRef}
	}
	return kind, spec
}
