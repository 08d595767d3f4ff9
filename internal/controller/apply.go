package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/targets/cloud"
)

const (
	// consentCheck is how often a running apply looks at its resource in the cache.
	consentCheck = 200 * time.Millisecond
	// lockAllowance is longer than any dead holder's lock lasts.
	lockAllowance = 2 * time.Minute
	statusLimit   = 20 * time.Second
)

var (
	// errStale marks a plan, made under the lock, that does more than the one that was consented to.
	errStale = errors.New("the cluster or the input has changed since the plan was made")
	// errWithdrawn marks an apply that the spec no longer consents to.
	errWithdrawn = errors.New("it was stopped")
	// errNotOurs says that the resource has gone, is another shard's, or has another apply by now.
	errNotOurs = errors.New("the apply is no longer this replica's")
)

// An applier carries out what status.applying says.
type applier struct {
	*shard
	retries retries
}

func hasStarted(resource *v1.PlannedCluster) bool {
	return resource.Status.Applying != nil && resource.Status.Applying.StartedAt != nil
}

// Reconcile implements reconcile.Reconciler.
func (a *applier) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	resource, err := a.find(ctx, a.client, request.NamespacedName)
	if err == nil && resource != nil && resource.Status.Applying != nil {
		// The cache may still have an apply that has just ended.
		resource, err = a.find(ctx, a.live, request.NamespacedName)
	}
	if err != nil || resource == nil || resource.Status.Applying == nil {
		a.retries.Forget(request)
		return reconcile.Result{}, err
	}

	work := &attempt{shard: a.shard, resource: resource}
	failed := work.run(ctx)
	if failed != nil && ctx.Err() != nil {
		// The process is ending, and its successor goes on from the status.
		return reconcile.Result{}, nil
	}
	mustRetry, err := work.conclude(ctx, failed)
	if errors.Is(err, errNotOurs) {
		return reconcile.Result{}, nil
	}
	if mustRetry && err == nil {
		return reconcile.Result{RequeueAfter: a.retries.next(resource)}, nil
	}
	a.retries.Forget(request)
	return reconcile.Result{}, err
}

// An attempt is one try, in one process, at an apply.
type attempt struct {
	*shard
	// resource is as it was when the attempt began.
	resource *v1.PlannedCluster
	input    *input
	// isWriting is set once this attempt's first plan has passed.
	isWriting bool
	// ended tells of the last plan that it has applied.
	ended cluster.Ended
}

func (a *attempt) run(ctx context.Context) *failure {
	applying := a.resource.Status.Applying
	work, stop := context.WithCancelCause(withoutLogger(ctx))
	defer stop(nil)
	a.input = &input{}
	if why := withdrawal(a.resource.Spec, applying); why != "" {
		return a.explain(fmt.Errorf("%w, since %s", errWithdrawn, why))
	}
	approved, err := unpack(applying.Record)
	if err != nil {
		return a.explain(fmt.Errorf("%w: %w", errStale, err))
	}
	go a.watchConsent(work, stop)
	limit := a.PlanTimeout + lockAllowance
	tooSlow := time.AfterFunc(limit, func() { stop(fmt.Errorf("there was no plan after %s", limit)) })
	defer tooSlow.Stop()

	var failed *failure
	if a.input, failed = a.open(work, a.resource, func(event cluster.Event) { a.follow(ctx, event) }); failed != nil {
		return failed
	}
	admit := func(fresh *cluster.Plan) error {
		tooSlow.Stop()
		return a.admit(ctx, approved, fresh)
	}
	err = a.input.cluster.Apply(work, cluster.Approval{Show: admit, AllowDestructive: applying.Consent == v1.ByApproval})
	if err != nil && work.Err() != nil {
		err = context.Cause(work)
	}
	return a.explain(err)
}

// admit is given each plan that the apply makes under the lock. The first write comes only after the status has said so.
func (a *attempt) admit(ctx context.Context, approved cloud.Sealed, plan *cluster.Plan) error {
	fresh := plan.Seal(a.input.key)
	hasBegun := a.isWriting || hasStarted(a.resource)
	if !approved.Is(fresh) {
		if !hasBegun {
			return errStale
		}
		if err := approved.Covers(fresh); err != nil {
			return fmt.Errorf("%w:\n%w", errStale, err)
		}
	}
	if a.isWriting {
		return nil
	}
	err := a.update(ctx, func(resource *v1.PlannedCluster) error {
		applying := resource.Status.Applying
		if why := withdrawal(resource.Spec, applying); why != "" {
			return fmt.Errorf("%w, since %s", errWithdrawn, why)
		}
		verb := "Resuming"
		if applying.StartedAt == nil {
			verb = "Applying"
			applying.StartedAt = new(metav1.Now())
		}
		summary := summarize(plan.Plan, len(plan.Losses()))
		setState(resource, v1.ApplyingReason, fmt.Sprintf("%s the plan %s: %s.", verb, applying.ID, summary))
		return nil
	})
	a.isWriting = err == nil
	return err
}

// watchConsent stops the apply as an interrupt would: the writes in flight finish, and the lock is freed.
func (a *attempt) watchConsent(ctx context.Context, stop context.CancelCauseFunc) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var latest v1.PlannedCluster
		err := a.client.Get(ctx, client.ObjectKeyFromObject(a.resource), &latest, client.UnsafeDisableDeepCopy)
		if err != nil || latest.UID != a.resource.UID || !a.owns(&latest) {
			stop(errNotOurs)
			return
		}
		// The cache may be behind the version that this attempt began with.
		if latest.Generation <= a.resource.Generation {
			return
		}
		if why := withdrawal(latest.Spec, a.resource.Status.Applying); why != "" {
			stop(fmt.Errorf("%w, since %s", errWithdrawn, why))
		}
	}, consentCheck)
}

// follow logs the apply's course.
func (a *attempt) follow(ctx context.Context, event cluster.Event) {
	logger := log.FromContext(ctx)
	switch event := event.(type) {
	case cluster.Notice:
		logger.Info(a.input.clean(string(event), maxMessage))
	case cluster.Progress:
		if event.Type == engine.Done {
			return
		}
		if event.Type != engine.Finished && event.Type != engine.Progress {
			logger = logger.V(1)
		}
		step := strings.TrimSpace(fmt.Sprint(event.Action, " ", event.Type, " ", event.Message))
		logger.Info(a.input.clean(string(event.Address)+": "+step, maxMessage))
	case cluster.Ended:
		a.ended = event
	}
}

func (a *attempt) explain(err error) *failure {
	reason := v1.ApplyFailedReason
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errStale):
		reason = v1.PlanStaleReason
	case errors.Is(err, errWithdrawn):
		reason = v1.ApplyStoppedReason
	case errors.Is(err, lease.ErrLocked):
		reason = v1.WaitingForLockReason
	}
	return a.input.fail(reason, err)
}

// update changes the status of the resource as it is now, as long as that still has this apply.
func (a *attempt) update(ctx context.Context, change func(*v1.PlannedCluster) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statusLimit)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		old, err := a.find(ctx, a.live, client.ObjectKeyFromObject(a.resource))
		if err != nil {
			return err
		}
		if old == nil || old.UID != a.resource.UID || applyingID(old) != applyingID(a.resource) {
			return errNotOurs
		}
		resource := old.DeepCopy()
		if err := change(resource); err != nil {
			return err
		}
		return a.writeStatus(ctx, old, resource)
	})
}
