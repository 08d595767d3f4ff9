//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	apiv1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/testing/testrig"
)

// checkKillInMidApply kills one controller in two applies. The cluster of one drifts while nothing is running.
func checkKillInMidApply(n *tenant) {
	t := n.t
	first := n.startReplica()
	names := []string{"calm", "drifts"}
	for _, name := range names {
		n.setInput(name, n.setting(name+"-kept", "1"), n.setting(name+"-old", "1"))
		n.add(name, "")
	}
	for _, name := range names {
		n.approve(name, n.awaitNewPlan(name, "").ID)
	}
	approved := map[string]string{}
	var releases []func()
	for _, name := range names {
		n.await(name, apiv1.NoDriftReason)
		releases = append(releases, n.gate.hold(name+"-slow"))
		n.setInput(name, n.setting(name+"-kept", "1"), n.setting(name+"-quick", "1"), n.setting(name+"-slow", "1"))
		approved[name] = n.awaitNewPlan(name, "").ID
		n.approve(name, approved[name])
	}
	for _, name := range names {
		n.awaitValue(name+"-quick", "1")
		n.gate.awaitWaiting(t, name+"-slow", 1)
	}
	first.kill()
	for i, name := range names {
		n.gate.awaitWaiting(t, name+"-slow", 0)
		releases[i]()
		n.expectValue(name+"-slow", "")
	}
	n.tamper("drifts-kept")
	n.startReplica()

	n.step("the successor finishes the approved plan, with its losses", func(t *testing.T) {
		testrig.Equal(t, "the applied plan", n.await("calm", apiv1.NoDriftReason).Status.LastAppliedPlan, approved["calm"])
		n.expectValue("calm-slow", "1")
		n.expectValue("calm-old", "")
		for _, name := range []string{"calm-kept", "calm-quick", "calm-slow"} {
			testrig.Equal(t, "the writes to "+name, n.gate.writesTo(name), 1)
		}
	})

	n.step("it does nothing beyond that plan", func(t *testing.T) {
		plan := n.awaitNewPlan("drifts", approved["drifts"])
		testrig.Contains(t, n.see("drifts").ready().Message, "did not finish", "drifts-kept")
		n.expectValue("drifts-kept", "tampered")
		n.expectValue("drifts-old", "1")
		n.approve("drifts", plan.ID)
		n.await("drifts", apiv1.NoDriftReason)
	})
}

func checkReplicas(n *tenant) {
	n.setInput("shop", n.setting("slow", "1"))

	n.step("even with no election, two replicas and the command line write one at a time", func(t *testing.T) {
		release := n.gate.hold("slow")
		n.startReplica()
		n.add("shop", "{autoApply: true, retryInterval: 1s}")
		n.gate.awaitWaiting(t, "slow", 1)
		n.startReplica()
		testrig.Contains(t, n.await("shop", apiv1.WaitingForLockReason).ready().Message, "locked by `planner controller`")
		n.write("cluster.yaml", n.specOf("shop", n.setting("slow", "by hand")))
		testrig.Contains(t, n.refused("apply", "--yes"), "locked by `planner controller`")
		n.gate.awaitWaiting(t, "slow", 1)
		release()
		n.await("shop", apiv1.NoDriftReason)
		testrig.Equal(t, "the writes", n.gate.writesTo("slow"), 1)
	})

	n.step("the controller waits for the command line", func(t *testing.T) {
		release := n.gate.hold("by-hand")
		n.write("through-the-gate", n.loginTo(n.gate.server))
		n.write("cluster.yaml", n.specOf("shop", n.setting("slow", "1"), n.setting("by-hand", "1")))
		n.edit("kubeconfig: kubeconfig", "kubeconfig: through-the-gate")
		byHand, _ := n.applyUntil("by-hand")
		n.gate.awaitWaiting(t, "by-hand", 1)
		n.setInput("shop", n.setting("slow", "2"), n.setting("by-hand", "1"))
		n.startReplica()
		n.await("shop", apiv1.WaitingForLockReason)
		n.expectValue("slow", "1")
		release()
		testrig.Must(t, byHand.Wait())
		n.await("shop", apiv1.NoDriftReason)
		n.expectValue("slow", "2")
		testrig.Equal(t, "the writes", n.gate.writesTo("by-hand"), 1)
	})

	n.step("one replica leads, and another takes over", func(t *testing.T) {
		flags := []string{"--leader-elect", "--leader-election-namespace=" + n.name}
		leader := n.startReplica(flags...)
		leader.awaitMetric("planner_cluster_last_plan_timestamp_seconds{")
		standby := n.startReplica(flags...)
		n.replan("shop")
		standby.awaitPage(standby.health+"/healthz", "ok")
		testrig.Lacks(t, standby.awaitMetric(""), "planner_cluster_")

		testrig.Must(t, leader.cmd.Process.Signal(syscall.SIGTERM))
		testrig.Must(t, leader.cmd.Wait())
		n.setInput("shop", n.setting("slow", "3"), n.setting("by-hand", "1"))
		n.awaitValue("slow", "3")
		standby.awaitMetric("planner_cluster_ready{")
	})
}

func checkShards(n *tenant) {
	shards := map[string]*replica{}
	for _, shard := range []string{"a", "b"} {
		selector := fmt.Sprintf("--watch-label-selector=tenant=%s,shard=%s", n.name, shard)
		shards[shard] = n.startReplica(selector, "--leader-elect", "--leader-election-namespace="+n.name)
	}
	assign := func(name, shard string) { n.change(name, "metadata: {labels: {shard: "+shard+"}}") }
	for _, name := range []string{"one", "two", "nobodys"} {
		n.setInput(name, n.setting(name, "1"))
		n.add(name, "autoApply: true")
	}

	n.step("two shards split the fleet, and a dependency may be in the other", func(t *testing.T) {
		n.change("two", "spec: {dependsOn: [{name: one}]}")
		assign("two", "b")
		n.await("two", apiv1.DependencyNotReadyReason)
		assign("one", "a")
		n.await("two", apiv1.NoDriftReason)
		testrig.Lacks(t, shards["a"].awaitMetric(`name="one"`)+shards["a"].log(), `"two"`, `"nobodys"`)
		testrig.Lacks(t, shards["b"].awaitMetric(`name="two"`)+shards["b"].log(), `"one"`, `"nobodys"`)
		testrig.Equal(t, "the conditions of a resource in no shard", n.see("nobodys").Status.Conditions, nil)
	})

	n.step("a resource that moves in mid-apply is finished by its new shard", func(t *testing.T) {
		release := n.gate.hold("two")
		n.setInput("two", n.setting("two", "2"))
		n.gate.awaitWaiting(t, "two", 1)
		assign("two", "a")
		n.await("two", apiv1.WaitingForLockReason)
		release()
		n.await("two", apiv1.NoDriftReason)
		testrig.Equal(t, "the writes", n.gate.writesTo("two"), 2)
	})

	n.step("of two resources for one cluster only the older applies, whatever their shards, namespaces and addresses", func(t *testing.T) {
		other := newTenant(t, n.plane)
		waitFor(t, "a later second", func() (string, bool) {
			other.add("probe", "")
			defer other.remove("probe")
			return "", other.see("probe").CreationTimestamp.After(n.see("one").CreationTimestamp.Time)
		})
		other.setSpec("twin", n.specOf("one", n.setting("one", "2")))
		other.add("twin", "autoApply: true")
		other.change("twin", "metadata: {labels: {shard: b, tenant: "+n.name+"}}")
		seen := other.await("twin", apiv1.DuplicateClusterReason)
		testrig.Contains(t, seen.ready().Message, n.name+"/one")
		other.approve("twin", seen.Status.Plan.ID)
		testrig.Equal(t, "the younger's state", other.replan("twin").ready().Reason, apiv1.DuplicateClusterReason)
		testrig.Equal(t, "the older's state", n.replan("one").ready().Reason, apiv1.NoDriftReason)
		n.expectValue("one", "1")
		n.remove("one")
		other.await("twin", apiv1.NoDriftReason)
		n.expectValue("one", "2")
	})
}

// checkUnreachable has one worker for plans, so a silent cluster that took it would hold up every other.
func checkUnreachable(parent *tenant) {
	t := parent.t
	n := newTenant(t, parent.plane)
	var isSilent atomic.Bool
	isSilent.Store(true)
	next := proxyTo(t, n.plane)
	server := startHTTP2(t, func(w http.ResponseWriter, r *http.Request) {
		if isSilent.Load() {
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
	n.setSecret("silent", map[string]string{"kubeconfig": n.loginTo(server)})
	r := n.startReplica("--concurrent-plans=1", "--plan-timeout=2s")
	names := []string{"x", "y", "z"}
	for _, name := range names {
		n.setInput(name)
		n.add(name, "{retryInterval: 1s, credentials: {secretRefs: [{name: silent}]}}")
	}
	for _, name := range names {
		testrig.Contains(t, n.await(name, apiv1.UnreachableReason).ready().Message, "no plan after 2s")
	}

	// The usual worker has waited once for each, and does not do so again.
	page := r.awaitMetric(`planner_cluster_failures_total{name="z",namespace="` + n.name + `",reason="Unreachable"} 2`)
	quick := func(limit string) int {
		_, rest, _ := strings.Cut(page, `controller_runtime_reconcile_time_seconds_bucket{controller="plan",le="`+limit+`"} `)
		line, _, _ := strings.Cut(rest, "\n")
		count, err := strconv.Atoi(line)
		testrig.Must(t, err)
		return count
	}
	testrig.Equal(t, "the usual worker's long waits", quick("+Inf")-quick("2"), len(names))

	isSilent.Store(false)
	for _, name := range names {
		n.await(name, apiv1.NoDriftReason)
	}
}
