//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apiv1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestController(t *testing.T) {
	t.Parallel()
	plane := startManagementPlane(t)
	for name, test := range map[string]func(*tenant){
		"approvals":    checkApprovals,
		"autoApply":    checkAutoApply,
		"dependencies": checkDependencies,
		"sources":      checkFluxSources,
		"tenants":      checkTenants,
		"kill":         checkKillInMidApply,
		"replicas":     checkReplicas,
		"charts":       checkChartsAfterAKill,
		"shards":       checkShards,
		"bounds":       checkBounds,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newTenant(t, plane))
		})
	}
}

func checkApprovals(n *tenant) {
	r := n.startReplica()
	n.setInput("shop", n.setting("a", "1"))
	n.add("shop", "")
	var plan *apiv1.Plan
	metric := func(name string, value int) string {
		return fmt.Sprintf("planner_cluster_%s{name=\"shop\",namespace=%q} %d\n", name, n.name, value)
	}

	n.step("by default it only plans", func(t *testing.T) {
		plan = n.awaitNewPlan("shop", "")
		testrig.Equal(t, "the summary", plan.Summary, "1 to create")
		testrig.Contains(t, plan.Text, "ConfigMap/"+n.name+"/a", "data.value")
		testrig.Contains(t, n.kubectl("get", "plc", "-n", n.name), "READY", "DRIFTED", "AwaitingApproval", plan.ID, plan.Summary)
		testrig.Contains(t, r.awaitMetric(metric("drifted", 1)), metric("ready", 0), metric("planned_changes", 1))
		testrig.Equal(t, "the next plan", n.replan("shop").Status.Plan, plan)
		n.expectValue("a", "")
	})

	n.step("the approval of an earlier plan applies nothing, even when that plan comes back", func(t *testing.T) {
		first := plan
		n.setInput("shop", n.setting("a", "2"))
		plan = n.awaitNewPlan("shop", first.ID)
		n.approve("shop", first.ID)
		testrig.Equal(t, "Approved", n.replan("shop").condition(apiv1.ApprovedCondition).Reason, apiv1.ApprovalStaleReason)
		n.setInput("shop", n.setting("a", "1"))
		plan = n.awaitNewPlan("shop", plan.ID)
		testrig.Equal(t, "the plan", plan.Text, first.Text)
		testrig.Equal(t, "whether the ID came back", plan.ID == first.ID, false)
		n.expectValue("a", "")
	})

	n.step("an approved plan is applied", func(t *testing.T) {
		n.approve("shop", plan.ID)
		seen := n.await("shop", apiv1.NoDriftReason)
		n.expectValue("a", "1")
		testrig.Equal(t, "the applied plan", seen.Status.LastAppliedPlan, plan.ID)
		testrig.Equal(t, "Drifted", seen.condition(apiv1.DriftedCondition).Status, metav1.ConditionFalse)
		testrig.Equal(t, "Reconciling", seen.condition(apiv1.ReconcilingCondition), metav1.Condition{})
		testrig.Equal(t, "Approved", seen.condition(apiv1.ApprovedCondition).Reason, apiv1.ApprovalUsedReason)
		n.awaitEvents(apiv1.DriftDetectedReason, apiv1.ApprovalStaleReason, apiv1.ApplyingReason, apiv1.AppliedReason)
		testrig.Contains(t, r.awaitMetric(metric("ready", 1)), metric("drifted", 0))
	})

	n.step("drift is found at the interval, and an approval repairs it only once", func(t *testing.T) {
		n.change("shop", "spec: {interval: 1s}")
		n.await("shop", apiv1.NoDriftReason)
		n.tamper("a")
		repair := n.awaitNewPlan("shop", "")
		testrig.Contains(t, repair.Text, `"tampered" -> "1"`)
		n.approve("shop", repair.ID)
		n.await("shop", apiv1.NoDriftReason)
		n.expectValue("a", "1")

		n.tamper("a")
		plan = n.awaitNewPlan("shop", repair.ID)
		testrig.Equal(t, "the plan", plan.Text, repair.Text)
		testrig.Equal(t, "the state", n.replan("shop").ready().Reason, apiv1.AwaitingApprovalReason)
		n.expectValue("a", "tampered")
	})

	n.step("plans that find nothing new write no status", func(t *testing.T) {
		before := n.see("shop").ResourceVersion
		lastPlan := func() string {
			_, rest, _ := strings.Cut(r.awaitMetric(""), "planner_cluster_last_plan_timestamp_seconds{")
			line, _, _ := strings.Cut(rest, "\n")
			return line
		}
		plans := map[string]bool{}
		waitFor(t, "three more plans", func() (string, bool) {
			plans[lastPlan()] = true
			return fmt.Sprint(plans), len(plans) > 3
		})
		testrig.Equal(t, "the resource's version", n.see("shop").ResourceVersion, before)
	})

	n.step("the ID covers a secret that the plan does not show", func(t *testing.T) {
		n.setSecret("app", map[string]string{"PASSWORD": "first-password"})
		n.change("shop", "spec: {credentials: {secretRefs: [{name: login}, {name: app}]}}")
		n.setInput("shop", n.setting("a", "1"),
			"{apiVersion: v1, kind: Secret, metadata: {name: made, namespace: "+n.name+"}, stringData: {password: {fromEnv: PASSWORD}}}")
		first := n.awaitNewPlan("shop", plan.ID)
		n.setSecret("app", map[string]string{"PASSWORD": "second-password"})
		plan = n.awaitNewPlan("shop", first.ID)
		testrig.Equal(t, "the plan", plan.Text, first.Text)
		n.approve("shop", plan.ID)
		n.await("shop", apiv1.NoDriftReason)
		testrig.Equal(t, "the password", n.get("{.data.password}", "-n", n.name, "secret/made"), "c2Vjb25kLXBhc3N3b3Jk")
		testrig.Lacks(t, n.published()+r.log(), "-password", "c2Vjb25kLXBhc3N3b3Jk", n.plane.Config.BearerToken)
	})

	n.step("deleting the resource leaves the cluster, and takes its metrics", func(t *testing.T) {
		n.remove("shop")
		waitFor(t, "the metrics to go", func() (string, bool) {
			page := r.awaitMetric("")
			return page, !strings.Contains(page, `name="shop"`)
		})
		n.expectGone("-n", n.name, "plc/shop")
		n.expectValue("a", "1")
	})
}

func checkAutoApply(n *tenant) {
	r := n.startReplica()
	n.setInput("shop", n.setting("a", "1"), n.setting("b", "1"))
	n.add("shop", "{autoApply: true, retryInterval: 2s}")

	n.step("it applies what destroys nothing", func(*testing.T) {
		n.await("shop", apiv1.NoDriftReason)
		n.expectValue("b", "1")
		n.tamper("a")
		n.replan("shop")
		n.awaitValue("a", "1")
		n.await("shop", apiv1.NoDriftReason)
	})

	n.step("a destructive plan needs its own approval", func(t *testing.T) {
		n.setInput("shop", n.setting("a", "2"))
		plan := n.awaitNewPlan("shop", "")
		testrig.Equal(t, "the summary", plan.Summary, "1 to update, 1 to delete, 1 destructive")
		testrig.Equal(t, "the losses", plan.Losses, []string{"ConfigMap/" + n.name + "/b"})
		n.replan("shop")
		n.expectValue("a", "1")
		n.expectValue("b", "1")
		n.approve("shop", plan.ID)
		n.await("shop", apiv1.NoDriftReason)
		n.expectValue("b", "")
	})

	n.step("suspend stops plans and applies", func(t *testing.T) {
		n.change("shop", "spec: {suspend: true}")
		before := n.await("shop", apiv1.SuspendedReason)
		n.setInput("shop", n.setting("a", "3"))
		testrig.Equal(t, "the revision", n.replan("shop").Status.LastPlannedRevision, before.Status.LastPlannedRevision)
		n.expectValue("a", "2")
		n.change("shop", "spec: {suspend: false}")
		n.await("shop", apiv1.NoDriftReason)
		n.expectValue("a", "3")
	})

	n.step("bad input is reported with its line, and mending it is enough", func(t *testing.T) {
		n.setSpec("shop", n.specOf("shop")+"  adons: []\n")
		seen := n.await("shop", apiv1.InvalidInputReason)
		testrig.Contains(t, seen.condition(apiv1.StalledCondition).Message, "cluster.yaml:6", "adons")
		r.awaitMetric(`planner_cluster_failures_total{name="shop",namespace="` + n.name + `",reason="InvalidInput"}`)
		n.setInput("shop", n.setting("a", "3"))
		testrig.Equal(t, "Stalled", n.await("shop", apiv1.NoDriftReason).condition(apiv1.StalledCondition), metav1.Condition{})
	})

	n.step("a cluster whose apply failed is not ready, although it has no changes left", func(t *testing.T) {
		pod := "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: " + n.name + "}, spec: {containers: [{name: a, image: a}]}}"
		const waits = "spec:\n  objects: {wait: true, timeout: 1s}\n"
		n.create(&corev1.ServiceAccount{ObjectMeta: n.meta("default")})
		n.setSpec("shop", strings.Replace(n.specOf("shop", n.setting("a", "3"), pod), "spec:\n", waits, 1))
		seen := n.awaitThat("shop", "to have failed twice", func(seen seenResource) bool {
			return seen.Status.LastAttempt != nil && seen.Status.LastAttempt.Count > 1 && seen.Status.Plan != nil
		})
		testrig.Equal(t, "the changes", seen.Status.Plan.Changes, 0)
		testrig.Contains(t, seen.Status.LastAttempt.Failure, "Pod/"+n.name+"/web")
		testrig.Equal(t, "whether it is ready", seen.ready().Status == metav1.ConditionTrue, false)
		n.kubectl("patch", "-n", n.name, "pod/web", "--subresource=status", "--type=merge", "--patch", "status: {phase: Succeeded}")
		n.await("shop", apiv1.NoDriftReason)
		testrig.Equal(t, "the writes to the pod", n.gate.writesTo("web"), 1)
	})
}

func checkDependencies(n *tenant) {
	n.startReplica()
	both := func(value string) {
		n.put(&corev1.ConfigMap{ObjectMeta: n.meta("fleet"), Data: map[string]string{
			"canary.yaml": n.specOf("canary", n.setting("canary", value)),
			"prod.yaml":   n.specOf("prod", n.setting("prod", value)),
		}})
	}
	both("1")

	n.step("an apply waits for its dependency", func(t *testing.T) {
		n.add("prod", "{sourceRef: {name: fleet}, path: prod.yaml, autoApply: true, dependsOn: [{name: canary}]}")
		testrig.Contains(t, n.await("prod", apiv1.DependencyNotReadyReason).ready().Message, "canary does not exist")
		n.add("canary", "{sourceRef: {name: fleet}, path: canary.yaml}")
		plan := n.awaitNewPlan("canary", "")
		testrig.Contains(t, n.replan("prod").ready().Message, "canary is not ready")
		n.expectValue("prod", "")
		n.approve("canary", plan.ID)
		n.await("prod", apiv1.NoDriftReason)
		n.expectValue("prod", "1")
	})

	n.step("a new revision reaches the dependency first", func(*testing.T) {
		both("2")
		plan := n.awaitNewPlan("canary", "")
		n.await("prod", apiv1.DependencyNotReadyReason)
		n.expectValue("prod", "1")
		n.approve("canary", plan.ID)
		n.awaitValue("prod", "2")
		n.await("prod", apiv1.NoDriftReason)
	})

	n.step("a cycle is reported with its path", func(t *testing.T) {
		n.change("canary", "spec: {dependsOn: [{name: prod}]}")
		testrig.Contains(t, n.await("canary", apiv1.DependencyCycleReason).ready().Message, "canary -> prod -> canary")
		testrig.Contains(t, n.await("prod", apiv1.DependencyCycleReason).ready().Message, "prod -> canary -> prod")
		n.change("canary", "spec: {dependsOn: null}")
		n.await("prod", apiv1.NoDriftReason)
	})
}

// TestTheControllerStopsAtACanaryThatIsNotReady has an API server of its own, since every cluster on one sees its Nodes.
func TestTheControllerStopsAtACanaryThatIsNotReady(t *testing.T) {
	t.Parallel()
	n := newTenant(t, startManagementPlane(t))
	n.startReplica()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "broken"}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	n.create(node)
	n.setInput("canary", n.setting("canary", "1"))
	n.setInput("prod", n.setting("prod", "1"))
	n.add("canary", "retryInterval: 2s")
	n.add("prod", "{autoApply: true, dependsOn: [{name: canary}]}")
	plan := n.awaitNewPlan("canary", "")
	n.approve("canary", plan.ID)

	seen := n.awaitThat("canary", "to be checked again", func(seen seenResource) bool {
		return seen.Status.LastAttempt != nil && seen.Status.LastAttempt.Count > 1
	})
	testrig.Contains(t, seen.Status.LastAttempt.Failure, "is not ready", "broken")
	testrig.Equal(t, "the applied plan", seen.Status.LastAppliedPlan, plan.ID)
	testrig.Equal(t, "the dependant's state", n.replan("prod").ready().Reason, apiv1.DependencyNotReadyReason)
	n.expectValue("prod", "")
	testrig.Must(t, n.kube.Delete(t.Context(), node))
	n.awaitValue("prod", "1")
}

func checkBounds(n *tenant) {
	n.startReplica("--concurrent-plans=1", "--concurrent-applies=1")

	n.step("a long apply holds up other applies, and no plan", func(t *testing.T) {
		release := n.gate.hold("slow")
		n.setInput("first", n.setting("slow", "1"))
		n.add("first", "autoApply: true")
		n.gate.awaitWaiting(t, "slow", 1)
		n.setInput("second", n.setting("quick", "1"))
		n.add("second", "autoApply: true")
		n.await("second", apiv1.ApplyPendingReason)
		testrig.Equal(t, "the second's state", n.replan("second").ready().Reason, apiv1.ApplyPendingReason)
		testrig.Equal(t, "the first's state", n.see("first").ready().Reason, apiv1.ApplyingReason)
		n.expectValue("quick", "")
		release()
		n.await("second", apiv1.NoDriftReason)
	})

	n.step("a plan that has gone stale while it waited is not applied", func(t *testing.T) {
		n.change("second", "spec: {autoApply: false}")
		n.await("second", apiv1.NoDriftReason)
		n.setInput("second", n.setting("quick", "1"), n.setting("new", "1"))
		plan := n.awaitNewPlan("second", "")
		release := n.gate.hold("slow")
		n.setInput("first", n.setting("slow", "2"))
		n.gate.awaitWaiting(t, "slow", 1)
		n.approve("second", plan.ID)
		n.await("second", apiv1.ApplyPendingReason)
		n.tamper("quick")
		release()
		testrig.Equal(t, "the new plan", n.awaitNewPlan("second", plan.ID).Summary, "1 to create, 1 to update")
		n.awaitEvents(apiv1.PlanStaleReason)
		n.expectValue("new", "")
		n.expectValue("quick", "tampered")
	})

	n.step("suspend stops an apply that is running, and uses up its approval", func(t *testing.T) {
		release := n.gate.hold("new")
		n.setInput("second", n.setting("new", "1"))
		plan := n.awaitThat("second", "to plan a loss", func(seen seenResource) bool { return seen.Status.Plan.Destructive }).Status.Plan
		n.approve("second", plan.ID)
		n.gate.awaitWaiting(t, "new", 1)
		n.change("second", "spec: {suspend: true}")
		time.Sleep(2 * time.Second) // Nothing shows that the apply has noticed, until its write in flight has ended.
		release()
		n.await("second", apiv1.SuspendedReason)
		n.awaitEvents(apiv1.ApplyStoppedReason)
		n.change("second", "spec: {suspend: false}")
		testrig.Equal(t, "what is left", n.awaitNewPlan("second", plan.ID).Summary, "1 to delete, 1 destructive")
		n.expectValue("quick", "tampered")
	})

	n.step("clusters that do not answer are cut short, and then delay no other", func(*testing.T) { checkUnreachable(n) })
}
