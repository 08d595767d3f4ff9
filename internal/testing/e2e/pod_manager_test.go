//go:build e2e && linux

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/testing/testrig"
)

const (
	controllerNamespace = "planner-system"
	controllerUser      = "system:serviceaccount:" + controllerNamespace + ":planner"
	// restrictedNamespace admits only pods that meet the strictest of the Pod Security Standards.
	restrictedNamespace = `{apiVersion: v1, kind: Namespace,
  metadata: {name: ` + controllerNamespace + `, labels: {pod-security.kubernetes.io/enforce: restricted}}}`
)

// A manager is a local cluster of one machine, in which the controller runs as a pod.
type manager struct {
	*cluster
}

// newManager takes more fields of the local provider. The cluster logs each request that the controller makes.
func newManager(t *testing.T, provider string) manager {
	return manager{newCluster(t, `
  provider:
    local: {egress: false, `+provider+`}
  kubernetes:
    version: 1.34.3
    apiServer: {audit: {rules: [{level: Metadata, users: ["`+controllerUser+`"]}]}}
  nodeGroups:
    - {name: control, role: control-plane}
`)}
}

// router returns the path of the network namespace that the cluster's machine and pods send everything else to.
func (m manager) router() string { return m.path("local", m.name, "netns") }

// install does what docs/controller-install.md says for a local cluster. It takes the chart's values, and more objects for the input.
func (m manager) install(values string, objects ...string) {
	m.t.Helper()
	m.converge()
	m.kubectl("apply", "--server-side", "--filename", testrig.Tool(m.t, ".tools/flux-crds"))
	testrig.Equal(m.t, "the image", m.ok("image", "load", testrig.Tool(m.t, "bin/planner-host-image.tar")), "localhost/planner:dev\n")
	const addon = "  addons:\n    - {name: planner, namespace: %s, chart: %q, values: {%s}}"
	spec := m.read("cluster.yaml") + fmt.Sprintf(addon, controllerNamespace, testrig.Root("charts", "planner"), values)
	m.write("cluster.yaml", strings.Join(append([]string{spec, restrictedNamespace}, objects...), "\n---\n")+"\n")
	m.converge()
}

// explainFailure prints what the controller has said, if the test has failed. Defer it, so that it runs while the cluster is there.
func (m manager) explainFailure() {
	if !m.t.Failed() {
		return
	}
	kubectl := testrig.NewKubectl(m.t, m.path("kubeconfig"))
	for _, command := range []string{
		"describe plannedclusters --all-namespaces",
		"get pods,events --namespace " + controllerNamespace,
		"logs --selector app.kubernetes.io/name=planner --prefix --tail 60 --namespace " + controllerNamespace,
	} {
		output, _ := kubectl.Try(strings.Fields(command)...)
		m.t.Logf("kubectl %s:\n%s", command, output)
	}
}

func (m manager) status(name string) v1.PlannedClusterStatus {
	m.t.Helper()
	var resource v1.PlannedCluster
	testrig.Must(m.t, json.Unmarshal([]byte(m.kubectl("get", "plannedcluster", name, "--output=json")), &resource))
	return resource.Status
}

// awaitReason waits until a resource's condition Ready has a reason, and returns the status. Any other failure fails the test at once.
func (m manager) awaitReason(name, reason string, limit time.Duration) v1.PlannedClusterStatus {
	m.t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(time.Second) {
		status := m.status(name)
		ready := cmp.Or(meta.FindStatusCondition(status.Conditions, v1.ReadyCondition), &metav1.Condition{})
		if ready.Reason == reason {
			return status
		}
		isStalled := meta.IsStatusConditionTrue(status.Conditions, v1.StalledCondition)
		if isStalled || strings.HasSuffix(ready.Reason, "Failed") || time.Now().After(deadline) {
			m.t.Fatalf("want the reason %s for %s, got %q: %s", reason, name, ready.Reason, ready.Message)
		}
	}
}

// awaitPlan returns the plan that waits for approval.
func (m manager) awaitPlan(name string) v1.Plan {
	m.t.Helper()
	return *m.awaitReason(name, v1.AwaitingApprovalReason, 3*time.Minute).Plan
}

// expectStillWaiting lets the controller plan again, and checks that it has left the same plan unapplied.
func (m manager) expectStillWaiting(name string, plan v1.Plan) {
	m.t.Helper()
	request := fmt.Sprint(time.Now().UnixNano())
	m.kubectl("annotate", "--overwrite", "plannedcluster", name, "reconcile.fluxcd.io/requestedAt="+request)
	m.kubectl("wait", "plannedcluster/"+name, "--for=jsonpath={.status.lastHandledReconcileAt}="+request, "--timeout=2m")
	testrig.Equal(m.t, "the plan that waits", m.awaitPlan(name), plan)
}

func (m manager) approve(name string, plan v1.Plan) {
	m.t.Helper()
	m.kubectl("patch", "plannedcluster", name, "--type=merge", "--patch", fmt.Sprintf("spec: {approvedPlan: %q}", plan.ID))
}

// awaitApplied waits until a plan has been applied, and the cluster matches its spec.
func (m manager) awaitApplied(name string, plan v1.Plan, limit time.Duration) {
	m.t.Helper()
	status := m.awaitReason(name, v1.NoDriftReason, limit)
	testrig.Equal(m.t, "the plan that was applied", status.LastAppliedPlan, plan.ID)
	testrig.Equal(m.t, "the changes that are left", status.Plan.Changes, 0)
}

// leaders returns the pod that holds each of the controller's Leases.
func (m manager) leaders() (pods []string) {
	m.t.Helper()
	for holder := range strings.FieldsSeq(m.get("{.items[*].spec.holderIdentity}", "--namespace", controllerNamespace, "leases")) {
		pod, _, _ := strings.Cut(holder, "_")
		pods = append(pods, pod)
	}
	return pods
}

func (m manager) metrics(pod string) string {
	m.t.Helper()
	return m.kubectl("get", "--raw", "/api/v1/namespaces/"+controllerNamespace+"/pods/"+pod+":8080/proxy/metrics")
}

// published is all that the controller has written for people to read.
func (m manager) published() string {
	m.t.Helper()
	return m.kubectl("get", "plannedclusters,events", "--all-namespaces", "--output=yaml") +
		m.kubectl("logs", "--selector=app.kubernetes.io/name=planner", "--tail=-1", "--namespace", controllerNamespace)
}

// A right is a verb on a resource, such as "get secrets" or "patch events.events.k8s.io".
type right string

func newRight(verb, resource, group string) right {
	return right(strings.TrimSuffix(verb+" "+resource+"."+group, "."))
}

// grantedRights returns what the chart's roles for the controller allow.
func (m manager) grantedRights() map[right]bool {
	m.t.Helper()
	var roles rbacv1.ClusterRoleList
	names := []string{"clusterrole/planner-controller", "clusterrole/planner-secrets", "role/planner-leader-election"}
	listing := m.kubectl(append([]string{"get", "--output=json", "--namespace", controllerNamespace}, names...)...)
	testrig.Must(m.t, json.Unmarshal([]byte(listing), &roles))
	granted := map[right]bool{}
	for _, role := range roles.Items {
		for _, rule := range role.Rules {
			testrig.Equal(m.t, "the groups of a rule", len(rule.APIGroups), 1)
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					granted[newRight(verb, resource, rule.APIGroups[0])] = true
				}
			}
		}
	}
	return granted
}

// unusedRights returns the rights that the audit log shows no use of. It fails the test if the server has refused the controller anything.
func (m manager) unusedRights() []right {
	m.t.Helper()
	unused := m.grantedRights()
	for line := range strings.Lines(m.ssh("control-1", "cat /var/log/kubernetes/audit.log")) {
		var event auditv1.Event
		testrig.Must(m.t, json.Unmarshal([]byte(line), &event))
		if event.ResponseStatus != nil && event.ResponseStatus.Code == http.StatusForbidden {
			m.t.Fatalf("the controller may not %s %s", event.Verb, event.RequestURI)
		}
		if object := event.ObjectRef; object != nil {
			resource := strings.TrimSuffix(object.Resource+"/"+object.Subresource, "/")
			delete(unused, newRight(event.Verb, resource, object.APIGroup))
		}
	}
	return slices.Sorted(maps.Keys(unused))
}
