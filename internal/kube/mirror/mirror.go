// Package mirror keeps copies of a cluster's objects up to date, for a process that follows the cluster.
package mirror

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// A Mirror is a copy of all the cluster's objects of one kind. It signals each change.
type Mirror[T metav1.Object] struct {
	cache.Store
	changed func()
	filled  atomic.Bool
}

// Start keeps a mirror up to date until ctx ends. An informer would do, but it waits up to a minute after an API server's restart.
func Start[T metav1.Object](
	ctx context.Context, client cache.Getter, resource string, changed func(), with ...cache.StoreOption,
) *Mirror[T] {
	m := &Mirror[T]{Store: cache.NewStore(cache.MetaNamespaceKeyFunc, with...), changed: changed}
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	backoff := &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 5, Cap: 2 * time.Second}
	var kind T
	go cache.NewReflectorWithOptions(source, kind, m, cache.ReflectorOptions{Name: resource, Backoff: backoff}).RunWithContext(ctx)
	return m
}

// Add implements cache.ReflectorStore.
func (m *Mirror[T]) Add(object any) error {
	defer m.changed()
	return m.Store.Add(object)
}

// Update implements cache.ReflectorStore.
func (m *Mirror[T]) Update(object any) error {
	defer m.changed()
	return m.Store.Update(object)
}

// Delete implements cache.ReflectorStore.
func (m *Mirror[T]) Delete(object any) error {
	defer m.changed()
	return m.Store.Delete(object)
}

// Replace implements cache.ReflectorStore.
func (m *Mirror[T]) Replace(objects []any, version string) error {
	if err := m.Store.Replace(objects, version); err != nil {
		return err
	}
	m.filled.Store(true)
	m.changed()
	return nil
}

// Filled reports whether the mirror has had a whole list. Until then, having no objects does not mean that there are none.
func (m *Mirror[T]) Filled() bool { return m.filled.Load() }

// Objects returns the objects, which must not be changed. They are sorted, so that the same state always has the same effect.
func (m *Mirror[T]) Objects() []T {
	var objects []T
	for _, object := range m.List() {
		objects = append(objects, object.(T))
	}
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

// Changes is where mirrors signal. One signal stands for any number of changes.
type Changes chan struct{}

// NewChanges returns a channel that has no signal yet.
func NewChanges() Changes { return make(Changes, 1) }

// Signal reports a change, and never blocks.
func (c Changes) Signal() {
	select {
	case c <- struct{}{}:
	default: // A signal that is already waiting covers this change too.
	}
}
