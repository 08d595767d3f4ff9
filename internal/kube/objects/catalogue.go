package objects

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/planner/planner/internal/kube/kubeapi"
)

// ErrNoKind marks a kind, or a version of one, that the server does not have.
var ErrNoKind = errors.New("the cluster has no such kind")

// A catalogue is what one run has learnt of the server's kinds.
type catalogue struct {
	found  sync.Map // of resource, by schema.GroupVersionKind
	groups answers[*metav1.APIGroupList]
	kinds  answers[*metav1.APIResourceList]
}

// answers has the last answer to each of some requests. Those who ask at the same time share one request.
type answers[T any] struct {
	last     sync.Map // of T
	inFlight singleflight.Group
}

// get returns an answer that tells of a group. An earlier one does only for a built-in group, since a run can change any other.
func (a *answers[T]) get(request, group string, ask func() (T, error)) (T, error) {
	if earlier, asked := a.last.Load(request); asked && IsBuiltIn(group) {
		return earlier.(T), nil
	}
	answer, err, _ := a.inFlight.Do(request, func() (any, error) {
		answer, err := ask()
		if err == nil {
			a.last.Store(request, answer)
		}
		return answer, err
	})
	return answer.(T), err
}

type resource struct {
	dynamic.NamespaceableResourceInterface
	name       schema.GroupVersionResource
	namespaced bool
}

// resource finds a kind in a version, or if that is empty in the server's preferred one. Only what is found is remembered.
func (c *Client) resource(kind schema.GroupVersionKind) (resource, error) {
	if found, ok := c.catalogue.found.Load(kind); ok {
		return found.(resource), nil
	}
	versions, err := c.versionsToTry(kind)
	if err != nil {
		return resource{}, kubeapi.Classify(err)
	}
	for _, version := range versions {
		groupVersion := schema.GroupVersion{Group: kind.Group, Version: version.Version}
		served, err := c.findKind(groupVersion.WithKind(kind.Kind))
		if err != nil {
			return resource{}, kubeapi.Classify(fmt.Errorf("%s: %w", groupVersion, err))
		}
		if served != nil {
			name := groupVersion.WithResource(served.Name)
			found := resource{c.dynamic.Resource(name), name, served.Namespaced}
			c.catalogue.found.Store(kind, found)
			c.catalogue.found.Store(groupVersion.WithKind(kind.Kind), found)
			return found, nil
		}
	}
	return resource{}, fmt.Errorf("%w as %s in %s", ErrNoKind, kind.Kind, kind.GroupVersion())
}

// versionsToTry returns the kind's own version, or if it has none those of its group, the preferred one first.
func (c *Client) versionsToTry(kind schema.GroupVersionKind) ([]metav1.GroupVersionForDiscovery, error) {
	if kind.Version != "" {
		return []metav1.GroupVersionForDiscovery{{Version: kind.Version}}, nil
	}
	groups, err := c.catalogue.groups.get("groups", kind.Group, c.Typed.Discovery().ServerGroups)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == kind.Group })
	if i < 0 {
		return nil, nil
	}
	return groups.Groups[i].Versions, nil
}

// findKind returns nil if the server does not have a kind in that version.
func (c *Client) findKind(kind schema.GroupVersionKind) (*metav1.APIResource, error) {
	groupVersion := kind.GroupVersion().String()
	ask := func() (*metav1.APIResourceList, error) {
		return c.Typed.Discovery().ServerResourcesForGroupVersion(groupVersion)
	}
	served, err := c.catalogue.kinds.get(groupVersion, kind.Group, ask)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool {
		return r.Kind == kind.Kind && !strings.Contains(r.Name, "/")
	})
	if i < 0 {
		return nil, nil
	}
	return &served.APIResources[i], nil
}

// IsNamespaced reports whether objects of a kind have a namespace.
func (c *Client) IsNamespaced(kind schema.GroupVersionKind) (bool, error) {
	r, err := c.resource(kind)
	return r.namespaced, err
}
