package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/planner/planner/internal/cluster"
	v1 "github.com/planner/planner/internal/controller/api/v1"
)

// recordEvery is how often a plan that finds nothing new is written to the status.
const recordEvery = time.Hour

// A planner plans resources, and decides which plans are to be applied. It writes nothing to their clusters.
type planner struct {
	*shard
	// forUnreachable says which of the two planners this is.
	forUnreachable bool
	retries        retries
	flux           *fluxWatches
}

// takes reports whether a resource is this planner's, and not the other's.
func (p *planner) takes(resource *v1.PlannedCluster) bool {
	return p.forUnreachable == (reasonOf(resource, v1.DriftedCondition) == v1.UnreachableReason)
}

// Reconcile implements reconcile.Reconciler.
func (p *planner) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	old, err := p.find(ctx, p.client, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if old == nil {
		p.retries.Forget(request)
		p.metrics.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	if !p.takes(old) || hasStarted(old) {
		return reconcile.Result{}, nil
	}
	if err := p.flux.ensure(old.Spec.SourceRef.Kind); err != nil {
		return reconcile.Result{}, err
	}

	resource := old.DeepCopy()
	next := p.assess(ctx, resource)
	if ctx.Err() != nil {
		return reconcile.Result{}, nil
	}
	err = p.record(ctx, old, resource)
	if apierrors.IsConflict(err) || errors.Is(err, errOutdated) {
		return reconcile.Result{RequeueAfter: catchUp}, nil
	}
	// What someone has asked for comes before the plans that are merely due.
	return reconcile.Result{RequeueAfter: next, Priority: new(handler.LowPriority)}, client.IgnoreNotFound(err)
}

// assess brings a resource's status up to date in memory, and returns when to do so again. Zero is never.
func (p *planner) assess(ctx context.Context, resource *v1.PlannedCluster) time.Duration {
	status := &resource.Status
	if status.ObservedGeneration != resource.Generation {
		resetAttempts(status)
	}
	status.ObservedGeneration = resource.Generation
	if request, given := fluxmeta.ReconcileAnnotationValue(resource.Annotations); given {
		status.LastHandledReconcileAt = request
	}
	defer refreshConditions(resource)

	if resource.Spec.Suspend {
		const message = "Nothing is planned or applied while spec.suspend is set."
		status.Applying = nil
		setState(resource, v1.SuspendedReason, message)
		setCondition(resource, v1.DriftedCondition, metav1.ConditionUnknown, v1.SuspendedReason, message)
		return 0
	}
	found, failed := p.plan(ctx, resource)
	if failed != nil {
		status.Applying = nil
		setState(resource, failed.reason, failed.message)
		setCondition(resource, v1.DriftedCondition, metav1.ConditionUnknown, failed.reason, "No plan could be made.")
		p.metrics.countFailure(resource, failed.reason)
		return p.retries.next(resource)
	}

	p.metrics.notePlan(resource)
	found.describe(resource)
	next := wait.Jitter(resource.Spec.GetInterval(), jitter)
	if found.plan.Plan.Incomplete() {
		p.metrics.countFailure(resource, v1.UnreachableReason)
		next = p.retries.next(resource)
	} else {
		p.retries.Forget(requestFor(resource))
	}
	if pause := p.decide(ctx, resource, found); pause > 0 {
		return min(next, pause)
	}
	return next
}

// plan also notes in the status what it learns of the cluster itself.
func (p *planner) plan(ctx context.Context, resource *v1.PlannedCluster) (*finding, *failure) {
	ctx, cancel := context.WithTimeout(withoutLogger(ctx), p.PlanTimeout)
	defer cancel()
	in, failed := p.open(ctx, resource, nil)
	if failed != nil {
		return nil, failed
	}
	plan, err := in.cluster.Plan(ctx)
	if err == nil {
		err = noteClusterKeys(ctx, resource, plan)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, in.fail(v1.UnreachableReason, fmt.Errorf("there was no plan after %s: %w", p.PlanTimeout, err))
	case err != nil:
		return nil, in.fail(v1.PlanFailedReason, err)
	}
	if plan.Location().Store != "" {
		p.readDates(ctx, resource, in.cluster)
	}
	if plan.Plan.Incomplete() && len(plan.Plan.Changes) == 0 {
		return nil, in.fail(v1.UnreachableReason, errors.New(strings.Join(plan.Plan.Unreachable, "\n")))
	}
	return &finding{input: in, plan: plan, sealed: plan.Seal(in.key)}, nil
}

// withoutLogger keeps the libraries that work on a cluster from logging, since nothing would redact what they say.
func withoutLogger(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }

// readDates leaves the dates as they were if it fails, which it does for a cluster that has not been made yet.
func (p *planner) readDates(ctx context.Context, resource *v1.PlannedCluster, c *cluster.Cluster) {
	if status, err := c.Status(ctx); err == nil {
		noteDates(resource, status)
	}
}

// errOutdated says that a resource changed while it was being planned.
var errOutdated = errors.New("the resource has changed")

// record writes the status only if it has news, so that a fleet at rest costs its API server next to no writes.
func (p *planner) record(ctx context.Context, old, resource *v1.PlannedCluster) error {
	isRecent := old.Status.LastPlannedAt != nil && time.Since(old.Status.LastPlannedAt.Time) < recordEvery
	rest := resource.Status
	if isRecent {
		rest.LastPlannedAt = old.Status.LastPlannedAt
	}
	if !equality.Semantic.DeepEqual(old.Status, rest) {
		return p.writeStatus(ctx, old, resource)
	}
	// The cache may not have had the last write yet, in which case this plan was compared with the wrong status.
	latest, err := p.find(ctx, p.client, client.ObjectKeyFromObject(old))
	if latest != nil && latest.ResourceVersion != old.ResourceVersion {
		return errOutdated
	}
	return err
}

func reasonOf(resource *v1.PlannedCluster, conditionType string) string {
	if condition := meta.FindStatusCondition(resource.Status.Conditions, conditionType); condition != nil {
		return condition.Reason
	}
	return ""
}

func resetAttempts(status *v1.PlannedClusterStatus) {
	if status.LastAttempt != nil {
		status.LastAttempt.Count = 0
	}
}
