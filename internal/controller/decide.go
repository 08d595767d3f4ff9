package controller

import (
	"context"
	"fmt"
	"strings"
	"time"

	v1 "github.com/planner/planner/internal/controller/api/v1"
)

// decide says in the status what becomes of the plan there. It returns how long an automatic apply must still wait, if one does.
func (p *planner) decide(ctx context.Context, resource *v1.PlannedCluster, found *finding) (pause time.Duration) {
	status := &resource.Status
	pending := status.Applying
	status.Applying = nil
	if obstacle := p.findObstacle(ctx, resource, found); obstacle != nil {
		setState(resource, obstacle.reason, obstacle.message)
		return 0
	}
	if status.Plan.Changes == 0 && lastFailure(resource) == "" {
		status.LastAttempt = nil
		setState(resource, v1.NoDriftReason, "The cluster matches its spec.")
		return 0
	}

	due := dueApply(resource)
	if due == nil {
		setState(resource, v1.AwaitingApprovalReason, askForApproval(resource))
		return 0
	}
	if err := p.checkDependencies(ctx, resource); err != nil {
		setState(resource, v1.DependencyNotReadyReason, fmt.Sprintf("The plan %s waits: %v.", due.ID, err))
		return 0
	}
	if pause := untilNextAttempt(resource); pause > 0 && due.Consent != v1.ByApproval {
		explainPause(resource)
		return pause
	}
	// The applier may have said why this one has not started yet.
	if pending != nil && pending.ID == due.ID && pending.Consent == due.Consent {
		status.Applying = pending
		return 0
	}
	due.Record = pack(found.sealed)
	status.Applying = due
	setState(resource, v1.ApplyPendingReason, fmt.Sprintf("The plan %s is next to be applied: %s.", due.ID, status.Plan.Summary))
	return 0
}

// findObstacle returns what keeps every plan of the resource from being applied, or nil.
func (p *planner) findObstacle(ctx context.Context, resource *v1.PlannedCluster, found *finding) *failure {
	if cycle := p.findCycle(ctx, resource); cycle != nil {
		return found.fail(v1.DependencyCycleReason, fmt.Errorf("dependsOn has a cycle: %s", strings.Join(cycle, " -> ")))
	}
	if rival := p.findRival(ctx, resource); rival != nil {
		const message = "the PlannedCluster %s/%s names the same cluster and came first, so this one only plans"
		return found.fail(v1.DuplicateClusterReason, fmt.Errorf(message, rival.Namespace, rival.Name))
	}
	if err := found.obstacles(); err != nil {
		return found.fail(v1.PlanRefusedReason, err)
	}
	return nil
}

// dueApply returns the apply that the spec consents to, without its record, or nil.
func dueApply(resource *v1.PlannedCluster) *v1.Applying {
	plan := resource.Status.Plan
	switch {
	case plan.Changes == 0:
		return &v1.Applying{ID: resource.Status.LastAttempt.ID, Consent: v1.NoChanges}
	case resource.Spec.ApprovedPlan == plan.ID:
		return &v1.Applying{ID: plan.ID, Consent: v1.ByApproval}
	case resource.Spec.AutoApply && !plan.Destructive:
		return &v1.Applying{ID: plan.ID, Consent: v1.ByAutoApply}
	}
	return nil
}

// withdrawal returns why the spec no longer consents to an apply, or "" if it still does.
func withdrawal(spec v1.PlannedClusterSpec, applying *v1.Applying) string {
	isApproved := spec.ApprovedPlan == applying.ID
	switch {
	case spec.Suspend:
		return "spec.suspend was set"
	case applying.Consent == v1.ByApproval && !isApproved:
		return "spec.approvedPlan was changed"
	case applying.Consent == v1.ByAutoApply && !isApproved && !spec.AutoApply:
		return "spec.autoApply was turned off"
	}
	return ""
}

// lastFailure returns why the last apply did not finish, or "".
func lastFailure(resource *v1.PlannedCluster) string {
	if resource.Status.LastAttempt == nil {
		return ""
	}
	return resource.Status.LastAttempt.Failure
}

func askForApproval(resource *v1.PlannedCluster) string {
	plan := resource.Status.Plan
	message := fmt.Sprintf("%s. To apply it, set spec.approvedPlan to %s.", plan.Summary, plan.ID)
	if plan.Destructive && resource.Spec.AutoApply {
		message += " autoApply leaves a plan that destroys something."
	}
	if failure := lastFailure(resource); failure != "" {
		message += "\n" + failure
	}
	return message
}

func explainPause(resource *v1.PlannedCluster) {
	if failure := lastFailure(resource); failure != "" {
		setState(resource, v1.ApplyFailedReason, failure)
		return
	}
	setState(resource, v1.ApplyPendingReason, "The cluster differs again just after an apply, so the next one waits a while.")
}
