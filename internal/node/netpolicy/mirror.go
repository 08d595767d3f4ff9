package netpolicy

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// A mirror is a copy of all the cluster's objects of one kind. It signals each change.
type mirror[T metav1.Object] struct {
	cache.Store
	changed func()
	// filled is set once it has had a whole list.
	filled atomic.Bool
}

// startMirror keeps a mirror up to date until ctx ends. An informer would do, but it waits up to a minute after an API server's restart.
// objects returns the objects sorted, so that the same state always gives the same rules.
func startMirror[T metav1.Object](ctx context.Context, client cache.Getter, resource string, changed func()) *mirror[T] {
	m := &mirror[T]{Store: cache.NewStore(cache.MetaNamespaceKeyFunc, cache.WithTransformer(trim)), changed: changed}
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	backoff := &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 5, Cap: 2 * time.Second}
	var kind T
	go cache.NewReflectorWithOptions(source, kind, m, cache.ReflectorOptions{Name: resource, Backoff: backoff}).RunWithContext(ctx)
	return m
}

// trim keeps only what policies need of a Pod, since every machine holds them all.
func trim(object any) (any, error) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return object, nil
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels},
		Spec:       corev1.PodSpec{HostNetwork: pod.Spec.HostNetwork, Containers: []corev1.Container{{Ports: portsOf(pod)}}},
		Status:     corev1.PodStatus{Phase: pod.Status.Phase, PodIP: pod.Status.PodIP},
	}, nil
}

// Add implements cache.ReflectorStore.
func (m *mirror[T]) Add(object any) error {
	defer m.changed()
	return m.Store.Add(object)
}

// Update implements cache.ReflectorStore.
func (m *mirror[T]) Update(object any) error {
	defer m.changed()
	return m.Store.Update(object)
}

// Delete implements cache.ReflectorStore.
func (m *mirror[T]) Delete(object any) error {
	defer m.changed()
	return m.Store.Delete(object)
}

// Replace implements cache.ReflectorStore.
func (m *mirror[T]) Replace(objects []any, version string) error {
	if err := m.Store.Replace(objects, version); err != nil {
		return err
	}
	m.filled.Store(true)
	m.changed()
	return nil
}

// objects are sorted, so that the same state always gives the same rules.
func (m *mirror[T]) objects() []T {
	var objects []T
	for _, object := range m.List() {
		objects = append(objects, object.(T))
	}
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}
