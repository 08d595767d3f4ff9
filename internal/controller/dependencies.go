package controller

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/planner/planner/internal/controller/api/v1"
)

func dependencyNames(resource *v1.PlannedCluster) (names []string) {
	for _, reference := range resource.Spec.DependsOn {
		names = append(names, reference.Name)
	}
	return names
}

// isReady reports whether a cluster has been seen to match the resource's present spec.
func isReady(resource *v1.PlannedCluster) bool {
	status := resource.Status
	return status.ObservedGeneration == resource.Generation && meta.IsStatusConditionTrue(status.Conditions, v1.ReadyCondition)
}

// neighbour returns a resource in another's namespace, whichever shard it is in, or nil.
func (s *shard) neighbour(ctx context.Context, of *v1.PlannedCluster, name string) *v1.PlannedCluster {
	found := &v1.PlannedCluster{}
	if err := s.client.Get(ctx, client.ObjectKey{Namespace: of.Namespace, Name: name}, found); err != nil {
		return nil
	}
	return found
}

// checkDependencies returns an error unless each is ready. As in Flux, one with the same source must be ready
// at the same revision, or a new commit would reach a cluster before its canary had been planned.
func (s *shard) checkDependencies(ctx context.Context, resource *v1.PlannedCluster) error {
	for _, name := range dependencyNames(resource) {
		dependency := s.neighbour(ctx, resource, name)
		switch {
		case dependency == nil:
			return fmt.Errorf("its dependency %s does not exist", name)
		case !isReady(dependency):
			return fmt.Errorf("its dependency %s is not ready", name)
		case dependency.Spec.SourceRef != resource.Spec.SourceRef:
			continue
		case dependency.Status.LastPlannedRevision != resource.Status.LastPlannedRevision:
			return fmt.Errorf("its dependency %s is at another revision of their source", name)
		}
	}
	return nil
}

// findCycle returns a chain of dependencies that leads from a resource back to itself, or nil.
func (s *shard) findCycle(ctx context.Context, start *v1.PlannedCluster) []string {
	visited := map[string]bool{}
	var follow func(from *v1.PlannedCluster) []string
	follow = func(from *v1.PlannedCluster) []string {
		for _, name := range dependencyNames(from) {
			if name == start.Name {
				return []string{from.Name, name}
			}
			if visited[name] {
				continue
			}
			visited[name] = true
			next := s.neighbour(ctx, start, name)
			if next == nil {
				continue
			}
			if rest := follow(next); rest != nil {
				return append([]string{from.Name}, rest...)
			}
		}
		return nil
	}
	return follow(start)
}
