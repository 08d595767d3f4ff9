package objects

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SourceGroup is the API group of Flux's sources.
const SourceGroup = "source.toolkit.fluxcd.io"

// AsKustomization returns the typed form of a Kustomization. What does not fit the type is left zero.
func AsKustomization(o *Object) (typed kustomizev1.Kustomization) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &typed)
	return typed
}

// KustomizationNeeds returns what a Kustomization's dependsOn and sourceRef name.
func KustomizationNeeds(o *Object) (dependencies []Key, source Key) {
	spec := AsKustomization(o).Spec
	for _, dependency := range spec.DependsOn {
		dependencies = append(dependencies, Key{Kustomization, cmp.Or(dependency.Namespace, o.GetNamespace()), dependency.Name})
	}
	source = Key{
		GroupKind: schema.GroupKind{Group: SourceGroup, Kind: spec.SourceRef.Kind},
		Namespace: cmp.Or(spec.SourceRef.Namespace, o.GetNamespace()),
		Name:      spec.SourceRef.Name,
	}
	return dependencies, source
}

// DecideWorkloads settles whether deleting a Kustomization deletes its workloads, and returns the version of it that is sure to do that.
func (c *Client) DecideWorkloads(ctx context.Context, live *Object, cascade bool) (*Object, error) {
	policy := kustomizev1.DeletionPolicyOrphan
	if cascade {
		policy = kustomizev1.DeletionPolicyDelete
	}
	patched, err := c.Apply(ctx, withDeletionPolicy(live, cascade, policy))
	if isUnknownField(err, "deletionPolicy") { // before Flux 2.5, prune alone decides
		policy = ""
		patched, err = c.Apply(ctx, withDeletionPolicy(live, cascade, policy))
	}
	if err != nil {
		return nil, err
	}
	spec := AsKustomization(patched).Spec
	if spec.Prune != cascade || spec.DeletionPolicy != policy || (cascade && spec.Suspend) {
		const overruled = "%s was not deleted, because something in the cluster keeps prune at %t and deletionPolicy at %q; " +
			"look for a mutating webhook or policy"
		return nil, fmt.Errorf(overruled, KeyOf(live).Path(), spec.Prune, spec.DeletionPolicy)
	}
	return patched, nil
}

// withDeletionPolicy returns an apply, and not a merge patch, so that declaring the Kustomization again after a crash undoes all of it.
func withDeletionPolicy(live *Object, cascade bool, policy string) *Object {
	patch := Named(live.GroupVersionKind(), live.GetNamespace(), live.GetName())
	patch.SetResourceVersion(live.GetResourceVersion())
	patch.SetLabels(live.GetLabels())
	patch.SetAnnotations(live.GetAnnotations())
	spec, _, _ := unstructured.NestedMap(live.Object, "spec") // the schema requires it
	spec["prune"] = cascade
	if policy != "" {
		spec["deletionPolicy"] = policy
	}
	if cascade {
		spec["suspend"] = false // a suspended one orphans
	}
	patch.Object["spec"] = spec
	return patch
}

func isUnknownField(err error, name string) bool {
	return err != nil && strings.Contains(err.Error(), name+": field not declared in schema")
}
