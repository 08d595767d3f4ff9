package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/planner/planner/internal/controller/api/v1"
)

// maxNote is what the API server allows an Event.
const maxNote = 1024

// A state is what a reason of the Ready condition means.
type state struct {
	ready metav1.ConditionStatus
	// also is the condition that is true beside it, if any.
	also      string
	eventType string
}

func stateOf(reason string) state {
	switch reason {
	case v1.NoDriftReason:
		return state{metav1.ConditionTrue, "", corev1.EventTypeNormal}
	case v1.SuspendedReason:
		return state{metav1.ConditionUnknown, "", corev1.EventTypeNormal}
	case v1.AwaitingApprovalReason:
		return state{metav1.ConditionFalse, "", corev1.EventTypeNormal}
	case v1.ApplyPendingReason, v1.ApplyingReason, v1.AppliedReason, v1.PlanStaleReason:
		return state{metav1.ConditionUnknown, v1.ReconcilingCondition, corev1.EventTypeNormal}
	case v1.DependencyNotReadyReason, v1.WaitingForLockReason:
		return state{metav1.ConditionFalse, v1.ReconcilingCondition, corev1.EventTypeNormal}
	case v1.InvalidInputReason, v1.RoleNotAllowedReason, v1.DependencyCycleReason, v1.PlanRefusedReason, v1.DuplicateClusterReason:
		return state{metav1.ConditionFalse, v1.StalledCondition, corev1.EventTypeWarning}
	}
	return state{metav1.ConditionFalse, v1.ReconcilingCondition, corev1.EventTypeWarning}
}

// setState sets Ready, Reconciling and Stalled. The last two are there only while they are true.
func setState(resource *v1.PlannedCluster, reason, message string) {
	state := stateOf(reason)
	setCondition(resource, v1.ReadyCondition, state.ready, reason, message)
	for _, conditionType := range []string{v1.ReconcilingCondition, v1.StalledCondition} {
		if conditionType == state.also {
			setCondition(resource, conditionType, metav1.ConditionTrue, reason, message)
		} else {
			meta.RemoveStatusCondition(&resource.Status.Conditions, conditionType)
		}
	}
}

func setCondition(resource *v1.PlannedCluster, conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&resource.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message, ObservedGeneration: resource.Status.ObservedGeneration,
	})
}

// refreshConditions says what has become of the spec's approval, and has every condition speak of the observed generation.
func refreshConditions(resource *v1.PlannedCluster) {
	status := &resource.Status
	approved := resource.Spec.ApprovedPlan
	wasUsed := reasonOf(resource, v1.ApprovedCondition) == v1.ApprovalUsedReason &&
		meta.FindStatusCondition(status.Conditions, v1.ApprovedCondition).Message == usedMessage(approved)
	switch {
	case approved == "":
		meta.RemoveStatusCondition(&status.Conditions, v1.ApprovedCondition)
	case status.Plan != nil && status.Plan.ID == approved:
		setCondition(resource, v1.ApprovedCondition, metav1.ConditionTrue, v1.ApprovalMatchesReason, "The plan "+approved+" is approved.")
	case wasUsed || status.LastAppliedPlan == approved:
		noteApprovalUsed(resource, approved)
	default:
		message := fmt.Sprintf("spec.approvedPlan is %q, which is not the current plan.", approved)
		setCondition(resource, v1.ApprovedCondition, metav1.ConditionFalse, v1.ApprovalStaleReason, message)
	}
	for i := range status.Conditions {
		status.Conditions[i].ObservedGeneration = status.ObservedGeneration
	}
}

func noteApprovalUsed(resource *v1.PlannedCluster, id string) {
	setCondition(resource, v1.ApprovedCondition, metav1.ConditionFalse, v1.ApprovalUsedReason, usedMessage(id))
}

func usedMessage(id string) string { return "The approval of " + id + " has been used." }

// writeStatus fails with a conflict if the resource is no longer as old has it. Once the write has landed, it tells of what is new.
func (s *shard) writeStatus(ctx context.Context, old, resource *v1.PlannedCluster) error {
	patch := client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{})
	if err := s.client.Status().Patch(ctx, resource, patch); err != nil {
		return err
	}
	if plan := resource.Status.Plan; plan != nil && old.Status.PlanSerial != resource.Status.PlanSerial {
		s.announce(ctx, resource, corev1.EventTypeWarning, v1.DriftDetectedReason, "The plan "+plan.ID+" has "+plan.Summary+".")
	}
	if approval := changed(old, resource, v1.ApprovedCondition); approval != nil && approval.Reason == v1.ApprovalStaleReason {
		s.announce(ctx, resource, corev1.EventTypeWarning, approval.Reason, approval.Message)
	}
	if ready := changed(old, resource, v1.ReadyCondition); ready != nil {
		s.announce(ctx, resource, stateOf(ready.Reason).eventType, ready.Reason, ready.Message)
	}
	return nil
}

// changed returns a condition if it says something else than it did, or nil.
func changed(old, resource *v1.PlannedCluster, conditionType string) *metav1.Condition {
	before := meta.FindStatusCondition(old.Status.Conditions, conditionType)
	now := meta.FindStatusCondition(resource.Status.Conditions, conditionType)
	if before != nil && now != nil && before.Reason == now.Reason && before.Message == now.Message {
		return nil
	}
	return now
}

// announce makes an Event and a line in the log.
func (s *shard) announce(ctx context.Context, resource *v1.PlannedCluster, eventType, reason, message string) {
	s.events.Eventf(resource, nil, eventType, reason, "Reconcile", "%s", cut(message, maxNote))
	log.FromContext(ctx).Info(message, "reason", reason)
}
