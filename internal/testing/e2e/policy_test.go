//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/testing/testrig"
)

const policySpec = `
  provider:
    local: {egress: false, preloadImages: [busybox.tar]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane}
    - {name: workers}
`

// guardedPod has a probe, and a name for its port.
func guardedPod(node string) string {
	probe := "readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}, ports: [{name: http, containerPort: 8080}], "
	return strings.Replace(pod("guarded", node), "{name: web, ", "{name: web, "+probe, 1)
}

// setPolicy makes or changes the policy of a name, which selects the pod of that name.
func (c *cluster) setPolicy(name, rules string) {
	c.write("policy.yaml", fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %[1]s},
  spec: {podSelector: {matchLabels: {app: %[1]s}}, %s}}`, name, rules))
	c.kubectl("apply", "-f", "policy.yaml")
}

// waysTo returns a pod's own address and its Service's.
func (c *cluster) waysTo(name string) []string {
	return []string{c.get("{.status.podIP}", "pod/"+name) + ":8080", c.get("{.spec.clusterIP}", "service/"+name)}
}

// callScript prints, for each address, "open" if it answers and "blocked" if nothing comes back. A refusal is neither.
const callScript = `for address; do (
  timeout 2 wget -qO /dev/null "http://$address" && echo open || { [ $? -gt 1 ] && echo blocked || echo refused; }
) 2>/dev/null & done | xargs`

// expectTraffic waits until every call from a pod to the addresses is open, or blocked.
func (c *cluster) expectTraffic(from string, addresses []string, want string) {
	c.t.Helper()
	all := strings.TrimSpace(strings.Repeat(want+" ", len(addresses)))
	c.eventually(all, append([]string{"exec", from, "--", "sh", "-c", callScript, "sh"}, addresses...)...)
}

// expectPolicies runs the pods guarded and near on one node, and far on another. It leaves only near able to call guarded.
func (c *cluster) expectPolicies(one, other string) {
	// The policy comes first, so that guarded is Ready only if the kubelet's probe passes it.
	c.setPolicy("guarded", "policyTypes: [Ingress, Egress]")
	c.runPods(guardedPod(one) + pod("near", one) + pod("far", other))
	c.kubectl("wait", "--for=condition=Ready", "pod/guarded", "pod/near", "pod/far", "--timeout=3m")
	guarded := c.waysTo("guarded")
	c.expectTraffic("near", c.waysTo("far"), "open")
	c.expectTraffic("far", c.waysTo("near"), "open")
	c.expectTraffic("near", guarded, "blocked")
	c.expectTraffic("far", guarded, "blocked")
	c.expectTraffic("guarded", append(c.waysTo("near"), c.waysTo("far")...), "blocked")
	c.expectTraffic("guarded", guarded, "open")

	c.setPolicy("guarded", `ingress: [{from: [{podSelector: {matchLabels: {app: far}}}], ports: [{port: http}]}],
    egress: [{to: [{podSelector: {matchLabels: {app: far}}}]}]`)
	c.expectTraffic("far", guarded, "open")
	c.expectTraffic("guarded", c.waysTo("far"), "open")
	c.expectTraffic("near", guarded, "blocked")

	c.setPolicy("guarded", "ingress: [{from: [{podSelector: {matchLabels: {app: near}}}]}]")
	c.expectTraffic("near", guarded, "open")
	c.expectTraffic("far", guarded, "blocked")
}

func TestNetworkPolicy(t *testing.T) {
	t.Parallel()
	c := newCluster(t, policySpec)
	c.step("a policy blocks a pod on the same node and on another, and a rule lets each through", func(t *testing.T) {
		c.converge()
		testrig.Lacks(t, c.transcript.String(), "not enforced")
		c.expectPolicies("workers-1", "control-1")
	})
	c.step("while the enforcer is away its rules hold, and a new pod is closed", func(*testing.T) {
		c.ssh("workers-1", "systemctl stop "+nodeconfig.PolicyUnit)
		c.runPods(pod("late", "workers-1"))
		c.expectTraffic("near", c.waysTo("guarded"), "open")
		c.expectTraffic("far", c.waysTo("guarded"), "blocked")
		c.expectTraffic("late", c.waysTo("far"), "blocked")
		c.ssh("workers-1", "systemctl start "+nodeconfig.PolicyUnit)
		c.expectTraffic("late", c.waysTo("far"), "open")
	})
	c.step("nodes may only read, and their access is put back when it is changed", func(*testing.T) {
		const name = "planner:network-policy"
		c.kubectl("patch", "clusterrole", name, "--type=json", "--patch", `[{"op": "add", "path": "/rules/0/verbs/-", "value": "delete"}]`)
		c.kubectl("delete", "clusterrolebinding", name)
		c.eventually("system:nodes", "get", "clusterrolebinding", name, "-o", "jsonpath={.subjects[*].name}")
		c.eventually("<list watch list watch>", "get", "clusterrole", name, "-o", "jsonpath=<{.rules[*].verbs[*]}>")
	})
}

func TestNetworkPolicyHasNoGaps(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, policySpec)
	c.converge()
	c.expectPolicies("workers-1", "control-1")

	c.step("a pod's very first call is judged by its policy", func(t *testing.T) {
		c.setPolicy("shut", "policyTypes: [Egress]")
		c.expectTraffic("near", c.waysTo("far"), "open")
		for name, want := range map[string]string{"shut": "blocked", "free": "open"} {
			c.kubectl("run", name, "--image=localhost/busybox:test", "--labels=app="+name, "--restart=Never", "--command",
				"--", "sh", "-c", callScript, "sh", c.waysTo("far")[0])
			c.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/"+name, "--timeout=2m")
			testrig.Equal(t, "the first call of "+name, c.kubectl("logs", name), want)
		}
	})
	c.step("no call gets through while the enforcer is killed, and its machine reboots", func(t *testing.T) {
		const caller = `while true; do timeout 1 wget -qO- "http://$0" >>/tmp/answers & sleep 0.05; done`
		c.kubectl("exec", "far", "--", "sh", "-c", `sh -c "$0" "$1" </dev/null >/dev/null 2>&1 &`, caller, c.waysTo("guarded")[1])
		for range 3 {
			c.ssh("workers-1", "systemctl kill --signal=KILL "+nodeconfig.PolicyUnit)
			time.Sleep(2 * time.Second)
		}
		c.kill("workers-1")
		c.converge()
		c.expectCall("near", "guarded", "workers-1")
		c.expectTraffic("far", c.waysTo("guarded"), "blocked")
		testrig.Equal(t, "the answers", c.kubectl("exec", "far", "--", "cat", "/tmp/answers"), "")
		// The caller was at work all along, since it gets its answers once the policy goes.
		c.kubectl("delete", "networkpolicy", "guarded")
		c.eventually("served by workers-1", "exec", "far", "--", "cat", "/tmp/answers")
	})
}

// A group that is added to an older planner's cluster gets the new nodeup, and finds no access to policies.
func TestANewNodeWorksBeforeItsControlPlaneEnforcesPolicies(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.Replace(policySpec, "{name: workers}", "{name: workers, count: 0}", 1))
	c.converge()
	c.ssh("control-1", "systemctl stop "+nodeconfig.PolicyUnit)
	c.kubectl("delete", "clusterrolebinding", "planner:network-policy")
	c.edit("count: 0", "count: 1")
	c.converge()
	c.setPolicy("guarded", "policyTypes: [Ingress]")
	c.runPods(guardedPod("workers-1") + pod("near", "workers-1"))
	c.expectCall("near", "guarded", "workers-1")

	c.ssh("control-1", "systemctl start "+nodeconfig.PolicyUnit)
	c.expectTraffic("near", c.waysTo("guarded"), "blocked")
}

func TestNetworkPolicyAfterARestore(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, policySpec)
	c.converge()
	// A snapshot from before an upgrade has no access for the nodes.
	c.ssh("control-1", "systemctl stop "+nodeconfig.PolicyUnit)
	c.kubectl("delete", "clusterrole,clusterrolebinding", "planner:network-policy")
	c.ok("snapshot")
	c.setPolicy("near", "policyTypes: [Ingress, Egress]") // which the worker must forget
	c.lose("control-1")
	c.ok("restore", "--yes")
	c.converge()
	c.expectPolicies("workers-1", "control-1")
}

func TestNetworkPolicyUnderANewCA(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, policySpec)
	c.converge()
	c.ok("rotate", "kubernetes-ca", "--to", "promote", "--yes")
	c.converge()
	c.expectPolicies("workers-1", "control-1")
}
