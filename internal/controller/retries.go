package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/planner/planner/internal/controller/api/v1"
)

const (
	firstRetry = 2 * time.Second
	// jitter is the part of a wait that is random, so that resources that were made together drift apart.
	jitter = 0.05
	// catchUp is how long the cache is given to learn of a write that another has made.
	catchUp = 100 * time.Millisecond
)

// retries counts each resource's failures in a row. The queue's own count cannot be capped for each resource.
type retries struct {
	workqueue.TypedRateLimiter[reconcile.Request]
}

func newRetries() retries {
	return retries{workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, 24*time.Hour)}
}

// next counts a failure, and returns the wait after it.
func (r retries) next(resource *v1.PlannedCluster) time.Duration {
	return wait.Jitter(min(r.When(requestFor(resource)), resource.Spec.GetRetryInterval()), jitter)
}

// untilNextAttempt returns how long an apply that nobody has approved must still wait.
// Without that, something that undoes each change at once would keep the controller applying without a pause.
func untilNextAttempt(resource *v1.PlannedCluster) time.Duration {
	last := resource.Status.LastAttempt
	if last == nil || last.Count == 0 {
		return 0
	}
	pause := min(firstRetry<<min(last.Count, 20), resource.Spec.GetRetryInterval())
	return time.Until(last.EndedAt.Add(pause))
}
