package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/controller/sandbox"
)

var fluxSources = schema.GroupVersion{Group: "source.toolkit.fluxcd.io", Version: "v1"}

// content is what a source holds at one revision.
type content struct {
	files    sandbox.Files
	revision string
	// uid is the source's.
	uid types.UID
}

// sources reads the input of resources.
type sources struct {
	live      client.Reader
	artifacts *artifacts
}

func newSources(live client.Reader) *sources { return &sources{live: live, artifacts: newArtifacts()} }

// read looks only in the resource's own namespace.
func (s *sources) read(ctx context.Context, resource *v1.PlannedCluster) (found content, err error) {
	reference := resource.Spec.SourceRef
	key := client.ObjectKey{Namespace: resource.Namespace, Name: reference.Name}
	if reference.Kind == v1.ConfigMap {
		found, err = s.readConfigMap(ctx, key)
	} else {
		found, err = s.readArtifact(ctx, reference.Kind, key)
	}
	if err != nil {
		return found, fmt.Errorf("%s: %w", reference, err)
	}
	return found, nil
}

func (s *sources) readConfigMap(ctx context.Context, key client.ObjectKey) (content, error) {
	var configMap corev1.ConfigMap
	if err := s.live.Get(ctx, key, &configMap); err != nil {
		return content{}, err
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for name, text := range configMap.Data {
		data[name] = []byte(text)
	}
	files, err := sandbox.FromMap(data)
	// The revision is no hash of the content, against which guesses at a secret in it could be tested.
	return content{files: files, revision: configMap.ResourceVersion, uid: configMap.UID}, err
}

func (s *sources) readArtifact(ctx context.Context, kind v1.SourceKind, key client.ObjectKey) (content, error) {
	source := newFluxSource(kind)
	err := s.live.Get(ctx, key, source)
	if meta.IsNoMatchError(err) {
		return content{}, fmt.Errorf("this cluster has no %s in %s; install Flux's source-controller", kind, fluxSources)
	}
	if err != nil {
		return content{}, err
	}
	artifact := artifactOf(source)
	if artifact.URL == "" {
		return content{}, errors.New("it has no artifact yet")
	}
	if err := checkArtifactURL(artifact.URL, kind, key); err != nil {
		return content{}, err
	}
	files, err := s.artifacts.get(ctx, source.GetUID(), artifact)
	return content{files: files, revision: artifact.Revision, uid: source.GetUID()}, err
}

// checkArtifactURL keeps whoever can write one source's status from reading another's artifact, which is served to anyone.
func checkArtifactURL(address string, kind v1.SourceKind, key client.ObjectKey) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return errors.New("its artifact's URL cannot be read")
	}
	folder := "/" + path.Join(strings.ToLower(string(kind)), key.Namespace, key.Name)
	if path.Clean(parsed.Path) != parsed.Path || path.Dir(parsed.Path) != folder {
		return fmt.Errorf("its artifact is not in %s, where source-controller serves this source's own", folder)
	}
	return nil
}

func newFluxSource(kind v1.SourceKind) *unstructured.Unstructured {
	source := &unstructured.Unstructured{}
	source.SetGroupVersionKind(fluxSources.WithKind(string(kind)))
	return source
}

// artifactOf returns the zero artifact if the source has none.
func artifactOf(source *unstructured.Unstructured) fluxmeta.Artifact {
	field := func(name string) string {
		value, _, _ := unstructured.NestedString(source.Object, "status", "artifact", name) // The definition has checked its type.
		return value
	}
	return fluxmeta.Artifact{URL: field("url"), Revision: field("revision"), Digest: field("digest")}
}
