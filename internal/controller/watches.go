package controller

import (
	"context"
	"errors"
	"sync"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/planner/planner/internal/controller/api/v1"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

func requestFor(resource client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(resource)}
}

// updates passes the updates of a resource that a function picks, and every other event.
func updates(picks func(old, now *v1.PlannedCluster) bool) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return picks(e.ObjectOld.(*v1.PlannedCluster), e.ObjectNew.(*v1.PlannedCluster))
	}})
}

// wasEdited reports whether someone has changed a resource's spec or its shard, or has asked for a run.
func (s *shard) wasEdited(old, now *v1.PlannedCluster) bool {
	isRequested := old.Annotations[fluxmeta.ReconcileRequestAnnotation] != now.Annotations[fluxmeta.ReconcileRequestAnnotation]
	return old.UID != now.UID || old.Generation != now.Generation || s.owns(old) != s.owns(now) || isRequested
}

func applyingID(resource *v1.PlannedCluster) string {
	if resource.Status.Applying == nil {
		return ""
	}
	return resource.Status.Applying.ID
}

// workers returns a controller's options. Its log names a resource once, where the default would also repeat its kind.
func (s *shard) workers(name string, count int) controller.Options {
	logger := s.Logger.WithValues("controller", name)
	return controller.Options{MaxConcurrentReconciles: count, LogConstructor: func(request *reconcile.Request) logr.Logger {
		if request == nil {
			return logger
		}
		return logger.WithValues("namespace", request.Namespace, "name", request.Name)
	}}
}

func (s *shard) addApplier(m manager.Manager) error {
	isDue := func(old, now *v1.PlannedCluster) bool {
		return now.Status.Applying != nil && (applyingID(old) != applyingID(now) || s.wasEdited(old, now))
	}
	return builder.ControllerManagedBy(m).
		Named("apply").
		WithOptions(s.workers("apply", s.ConcurrentApplies)).
		For(&v1.PlannedCluster{}, updates(isDue)).
		Complete(&applier{shard: s, retries: newRetries()})
}

// addPlanners gives the clusters that could not be reached their own workers, so that waiting for them delays no other.
func (s *shard) addPlanners(m manager.Manager) error {
	retries := newRetries()
	usual := &planner{shard: s, retries: retries}
	unreachable := &planner{shard: s, retries: retries, forUnreachable: true}
	return errors.Join(usual.register(m, "plan"), unreachable.register(m, "plan-unreachable"))
}

func (p *planner) register(m manager.Manager, name string) error {
	needsPlan := func(old, now *v1.PlannedCluster) bool {
		applyHasEnded := old.Status.Applying != nil && now.Status.Applying == nil
		return p.wasEdited(old, now) || applyHasEnded
	}
	configMap := &metav1.PartialObjectMetadata{}
	configMap.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(string(v1.ConfigMap)))
	built, err := builder.ControllerManagedBy(m).
		Named(name).
		WithOptions(p.workers(name, p.ConcurrentPlans)).
		For(&v1.PlannedCluster{}, updates(needsPlan)).
		Watches(&v1.PlannedCluster{}, handler.Funcs{UpdateFunc: p.onUpdate, DeleteFunc: p.onDelete}).
		Watches(configMap, p.usersOf(v1.ConfigMap), builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		Build(p)
	if err != nil {
		return err
	}
	p.flux = &fluxWatches{manager: m, controller: built, usersOf: p.usersOf, watched: map[v1.SourceKind]bool{}}
	return errors.Join(p.flux.ensure(v1.GitRepository), p.flux.ensure(v1.OCIRepository), p.flux.ensure(v1.Bucket))
}

// usersOf leads from a source to the resources that name it.
func (p *planner) usersOf(kind v1.SourceKind) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) (requests []reconcile.Request) {
		reference := v1.SourceReference{Kind: kind, Name: object.GetName()}
		for _, user := range p.lookUp(ctx, object.GetNamespace(), bySource, reference.String()) {
			requests = append(requests, requestFor(&user))
		}
		return requests
	})
}

// onUpdate takes a resource over from the other planner, and wakes those that wait for it.
func (p *planner) onUpdate(ctx context.Context, e event.UpdateEvent, q queue) {
	old, now := e.ObjectOld.(*v1.PlannedCluster), e.ObjectNew.(*v1.PlannedCluster)
	if p.takes(now) && !p.takes(old) {
		q.AddAfter(requestFor(now), min(firstRetry, now.Spec.GetRetryInterval()))
	}
	isNews := isReady(old) != isReady(now) || old.Status.LastPlannedRevision != now.Status.LastPlannedRevision
	if isNews || old.Generation != now.Generation {
		p.wakeDependants(ctx, now, q)
	}
}

func (p *planner) onDelete(ctx context.Context, e event.DeleteEvent, q queue) {
	gone := e.Object.(*v1.PlannedCluster)
	p.wakeDependants(ctx, gone, q)
	for _, key := range gone.Status.ClusterKeys {
		for _, duplicate := range p.lookUp(ctx, metav1.NamespaceAll, byCluster, key) {
			q.Add(requestFor(&duplicate))
		}
	}
}

// wakeDependants passes over those that are ready, since a dependency holds back only an apply.
func (p *planner) wakeDependants(ctx context.Context, dependency *v1.PlannedCluster, q queue) {
	for _, dependant := range p.lookUp(ctx, dependency.Namespace, byDependency, dependency.Name) {
		if !isReady(&dependant) || p.findCycle(ctx, &dependant) != nil {
			q.Add(requestFor(&dependant))
		}
	}
}

// fluxWatches watches each of Flux's kinds from when the cluster has it. A watch of a kind that is absent would never start.
type fluxWatches struct {
	manager    manager.Manager
	controller controller.Controller
	usersOf    func(v1.SourceKind) handler.EventHandler

	mutex   sync.Mutex
	watched map[v1.SourceKind]bool
}

func (w *fluxWatches) ensure(kind v1.SourceKind) error {
	if kind == v1.ConfigMap {
		return nil
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.watched[kind] {
		return nil
	}
	object := newFluxSource(kind)
	_, err := w.manager.GetRESTMapper().RESTMapping(object.GroupVersionKind().GroupKind(), fluxSources.Version)
	if meta.IsNoMatchError(err) {
		return nil
	}
	if err != nil {
		return err
	}
	changes := predicate.Funcs{UpdateFunc: hasNewArtifact}
	err = w.controller.Watch(source.Kind[client.Object](w.manager.GetCache(), object, w.usersOf(kind), changes))
	w.watched[kind] = err == nil
	return err
}

func hasNewArtifact(e event.UpdateEvent) bool {
	old, now := artifactOf(e.ObjectOld.(*unstructured.Unstructured)), artifactOf(e.ObjectNew.(*unstructured.Unstructured))
	return old.Digest != now.Digest || old.Revision != now.Revision || old.URL != now.URL
}
