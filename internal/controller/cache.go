package controller

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/planner/planner/internal/controller/api/v1"
)

// These are the indexes of the cached resources.
const (
	bySource     = "source"
	byDependency = "dependency"
	byCluster    = "cluster"
)

func addIndexes(ctx context.Context, m manager.Manager) error {
	add := func(index string, keys func(*v1.PlannedCluster) []string) error {
		extract := func(object client.Object) []string { return keys(object.(*v1.PlannedCluster)) }
		return m.GetFieldIndexer().IndexField(ctx, &v1.PlannedCluster{}, index, extract)
	}
	err := add(bySource, func(resource *v1.PlannedCluster) []string { return []string{resource.Spec.SourceRef.String()} })
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%w; install the definition in charts/planner/crds first", err)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		add(byDependency, dependencyNames),
		add(byCluster, func(resource *v1.PlannedCluster) []string { return resource.Status.ClusterKeys }),
	)
}

// lookUp returns the resources of every shard that have a key in an index. The empty namespace stands for all.
// They are the cache's own, and must not be changed.
func (s *shard) lookUp(ctx context.Context, namespace, index, key string) []v1.PlannedCluster {
	var list v1.PlannedClusterList
	err := s.client.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "the cache cannot be read")
	}
	return list.Items
}

// trim keeps the cache small. It holds the resources of other shards too, since one may be a dependency or name the same cluster.
func (s *shard) trim(object any) (any, error) {
	switch object := object.(type) {
	case *v1.PlannedCluster:
		object.ManagedFields = nil
		if !s.owns(object) {
			object.Annotations = nil
			object.Status.Plan = nil
			object.Status.Applying = nil
		}
	case *metav1.PartialObjectMetadata:
		// kubectl keeps a copy of a whole ConfigMap in an annotation.
		object.Annotations = nil
		object.ManagedFields = nil
	case *unstructured.Unstructured:
		object.SetAnnotations(nil)
		object.SetManagedFields(nil)
		unstructured.RemoveNestedField(object.Object, "spec")
		unstructured.RemoveNestedField(object.Object, "status", "conditions")
	}
	return object, nil
}
