package controller

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/planner/planner/internal/controller/api/v1"
)

// conclude records how an attempt went. One that failed before it could write is tried again. Any other ends the apply.
func (a *attempt) conclude(ctx context.Context, failed *failure) (mustRetry bool, _ error) {
	wasCalledOff := failed != nil && (failed.reason == v1.PlanStaleReason || failed.reason == v1.ApplyStoppedReason)
	mustRetry = failed != nil && !wasCalledOff && !a.isWriting
	err := a.update(ctx, func(resource *v1.PlannedCluster) error {
		switch {
		case mustRetry:
			setState(resource, failed.reason, failed.message)
		case failed == nil:
			a.noteSuccess(resource)
		default:
			noteUnfinished(resource, failed)
		}
		return nil
	})
	switch {
	case err != nil || wasCalledOff:
	case failed == nil && a.ended.NotReady:
		a.metrics.countFailure(a.resource, v1.ApplyFailedReason)
	case failed != nil && failed.reason != v1.WaitingForLockReason:
		a.metrics.countFailure(a.resource, failed.reason)
	}
	return mustRetry, err
}

func (a *attempt) noteSuccess(resource *v1.PlannedCluster) {
	status := &resource.Status
	// A later check that the cluster is ready has the same ID.
	if status.LastAppliedPlan != status.Applying.ID {
		status.LastAppliedPlan = status.Applying.ID
		status.LastAppliedAt = new(metav1.Now())
		status.LastAppliedRevision = a.input.revision
	}
	message := fmt.Sprintf("%s (plan %s).", a.input.clean(a.ended.Outcome, maxMessage), status.Applying.ID)
	// A canary that this apply has broken must hold back those that depend on it.
	if a.ended.NotReady {
		setState(resource, v1.ApplyFailedReason, message)
		endApply(resource, message)
		return
	}
	setState(resource, v1.AppliedReason, message)
	endApply(resource, "")
}

func noteUnfinished(resource *v1.PlannedCluster, failed *failure) {
	id := resource.Status.Applying.ID
	if !hasStarted(resource) {
		setState(resource, failed.reason, fmt.Sprintf("The plan %s was not applied: %s", id, failed.message))
		earlier := resource.Status.LastAttempt
		endApply(resource, lastFailure(resource))
		// The cluster is still as the earlier apply left it.
		if lastFailure(resource) != "" {
			resource.Status.LastAttempt.ID = earlier.ID
		}
		return
	}
	message := fmt.Sprintf("The apply of %s did not finish: %s", id, failed.message)
	setState(resource, failed.reason, message)
	endApply(resource, message)
}

// endApply hands the resource back to the planner. The plan goes with the apply, so the next has a new ID
// even if it makes the same changes. That is how an approval is used up.
func endApply(resource *v1.PlannedCluster, failure string) {
	status := &resource.Status
	ended := &v1.Attempt{ID: status.Applying.ID, EndedAt: metav1.Now(), Count: 1, Failure: failure}
	if status.LastAttempt != nil {
		ended.Count += status.LastAttempt.Count
	}
	if hasStarted(resource) && resource.Spec.ApprovedPlan == ended.ID {
		noteApprovalUsed(resource, ended.ID)
	}
	status.LastAttempt = ended
	status.Applying = nil
	status.Plan = nil
	setCondition(resource, v1.DriftedCondition, metav1.ConditionUnknown, reasonOf(resource, v1.ReadyCondition), "A new plan is due.")
	refreshConditions(resource)
}
