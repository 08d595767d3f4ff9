//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// A fleet is four existing clusters in three waves. Each has a namespace of one API server, and extends one base.
type fleet struct{ *cluster }

// By the alphabet, the waves would come in the reverse order.
var fleetWaves = map[string]int{"z-canary": 1, "m-staging": 2, "a-prod": 10, "b-prod": 10}

const fleetBase = `apiVersion: planner/v1
kind: Cluster
spec:
  provider: {existing: {kubeconfig: ../../kubeconfig, context: test}}
  objects: {wait: true, timeout: 1m}
  addons: [{name: web, chart: ./web, values: {release: %s}}]
`

func newFleet(t *testing.T) fleet {
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(t, err)
	plane := testrig.StartAPIServer(t, key)
	f := fleet{&cluster{t: t, dir: t.TempDir(), plane: plane}}
	f.write("kubeconfig", plane.Run("config", "view", "--raw", "--flatten"))
	f.write("fleet/base/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	f.write("fleet/base/web/templates/web.yaml",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {release: {{ .Values.release }} }}`)
	f.release("r1")
	for name := range fleetWaves {
		f.declare(name)
	}
	return f
}

func (f fleet) release(release string) {
	f.write("fleet/base/cluster.yaml", fmt.Sprintf(fleetBase, release))
}

func (f fleet) declare(name string, objects ...string) {
	const overlay = `apiVersion: planner/v1
kind: Cluster
extends: ../base/cluster.yaml
metadata: {name: %s, labels: {wave: %d}}
spec: {addons: [{name: web, namespace: %[1]s}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}`
	documents := append([]string{fmt.Sprintf(overlay, name, fleetWaves[name])}, objects...)
	f.write("fleet/"+name+"/cluster.yaml", strings.Join(documents, "\n---\n"))
}

// expectReleases asks the server. The clusters are in the order of their waves.
func (f fleet) expectReleases(canary, staging, prod string) {
	f.t.Helper()
	got := f.get(`{range .items[*]}{.metadata.namespace}={.data.release} {end}`, "configmaps", "-A", "--field-selector=metadata.name=web")
	want := fmt.Sprintf("a-prod=%s b-prod=%[1]s m-staging=%s z-canary=%s", prod, staging, canary)
	testrig.Equal(f.t, "the releases", strings.TrimSpace(got), want)
}

// results applies the fleet, and returns each cluster's result in order.
func (f fleet) results(succeeds bool, flags ...string) string {
	f.t.Helper()
	stdout, stderr, err := f.run(append([]string{"fleet", "apply", "fleet", "--yes", "-o", "json"}, flags...)...)
	if (err == nil) != succeeds {
		f.t.Fatalf("the apply ended with %v:\n%s", err, stderr)
	}
	var document struct {
		Clusters []struct{ Cluster, Result string }
	}
	testrig.Must(f.t, json.Unmarshal([]byte(stdout), &document))
	var results []string
	for _, c := range document.Clusters {
		results = append(results, c.Cluster+"="+c.Result)
	}
	return strings.Join(results, " ")
}

// gate is an object of the canary's that is not ready until the test says so, since the server has no controllers.
func gate(name string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: ` + name + `, namespace: z-canary},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`
}

func (f fleet) openGate(name string) {
	const done = `{"status": {"startTime": "2026-01-01T00:00:00Z", "completionTime": "2026-01-01T00:00:00Z", "succeeded": 1,
  "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`
	f.kubectl("-n", "z-canary", "patch", "job/"+name, "--subresource=status", "-p", done)
}

// failsAfterEdit makes an edit while an apply waits at a gate. The apply must then fail, and the rest of its stderr is returned.
func (f fleet) failsAfterEdit(gate string, edit func()) string {
	f.t.Helper()
	apply, stderr := f.runUntil("Job.batch/z-canary/"+gate+": created", "fleet", "apply", "fleet", "--yes")
	edit()
	f.openGate(gate)
	rest, err := io.ReadAll(stderr)
	testrig.Must(f.t, err)
	testrig.Fails(f.t, apply.Wait(), "exit status 1")
	return string(rest)
}

func TestAFleetRollsThroughThreeWaves(t *testing.T) {
	t.Parallel()
	f := newFleet(t)

	f.step("nothing is applied without consent", func(t *testing.T) {
		testrig.Contains(t, f.refused("fleet", "apply", "fleet"), "pass --yes")
		testrig.Contains(t, f.decline("fleet", "apply", "fleet"), "Apply this plan?")
		f.expectGone("namespace/z-canary")
	})

	f.step("each wave ends before the next begins", func(t *testing.T) {
		f.ok("fleet", "apply", "fleet", "--yes")
		f.release("r2")
		testrig.Equal(t, "the results", f.results(true), "z-canary=applied m-staging=applied a-prod=applied b-prod=applied")
		f.expectReleases("r2", "r2", "r2")
		order := strings.Fields(f.kubectl("get", "configmaps", "-A", "--field-selector=metadata.name=web",
			"--sort-by=.metadata.resourceVersion", "-o", "jsonpath={.items[*].metadata.namespace}"))
		testrig.Equal(t, "the first to be written", order[:2], []string{"z-canary", "m-staging"})
		testrig.Contains(t, f.ok("fleet", "plan", "fleet", "--detailed-exitcode"), "No changes for all 4 clusters")
		f.ok("plan", "-f", "fleet/a-prod/cluster.yaml", "--detailed-exitcode")
	})

	f.step("a saved plan is refused as a whole if its last cluster has gone stale", func(t *testing.T) {
		f.release("r3")
		f.ok("fleet", "plan", "fleet", "--out", "next.plan")
		f.kubectl("-n", "b-prod", "patch", "configmap/web", "-p", `{"data": {"release": "edited"}}`)
		testrig.Contains(t, f.refused("fleet", "apply", "next.plan"), "stale for b-prod", "nothing was changed")
		f.kubectl("-n", "b-prod", "patch", "configmap/web", "-p", `{"data": {"release": "r2"}}`)
		f.expectReleases("r2", "r2", "r2")
	})

	f.step("a saved plan has its clusters and its secrets, and no label makes it stale", func(t *testing.T) {
		for _, name := range []string{"z-canary", "m-staging"} {
			f.declare(name, `{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: `+name+`}, stringData: {password: hunter2}}`)
		}
		f.ok("fleet", "plan", "fleet", "-l", "wave in (1,2)", "--out", "next.plan")
		f.write("fleet/base/cluster.yaml", f.read("fleet/base/cluster.yaml")+"metadata: {labels: {team: web}}\n")
		f.ok("fleet", "apply", "next.plan")
		f.expectReleases("r3", "r3", "r2")
		testrig.Lacks(t, f.transcript.String()+f.read("next.plan"), "hunter2", "aHVudGVy")
	})

	f.step("a loss in one cluster needs consent before any is touched", func(t *testing.T) {
		f.release("r4")
		f.declare("m-staging")
		testrig.Contains(t, f.refused("fleet", "apply", "fleet", "--yes"), "m-staging: Secret/m-staging/login", "--allow-delete")
		f.expectReleases("r3", "r3", "r2")
		f.ok("fleet", "apply", "fleet", "--yes", "--allow-delete")
		f.expectReleases("r4", "r4", "r4")
		f.expectGone("-n", "m-staging", "secret/login")
	})

	f.step("a second folder for one cluster is refused, even at another address", func(t *testing.T) {
		const byName = "tls-server-name: 127.0.0.1\n    server: https://localhost"
		f.write("alias", strings.Replace(f.read("kubeconfig"), "server: https://127.0.0.1", byName, 1))
		f.write("fleet/twin/cluster.yaml",
			strings.Replace(f.read("fleet/a-prod/cluster.yaml"), "spec: {", "spec: {provider: {existing: {kubeconfig: ../../alias}}, ", 1))
		stdout, _, err := f.run("fleet", "plan", "fleet")
		testrig.Fails(t, err, "exit status 1")
		testrig.Contains(t, stdout, "a-prod and twin name the same cluster, a-prod, at different addresses")
	})
}

func TestAFleetStopsAtABrokenCanary(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.declare("m-staging", `{apiVersion: v1, kind: ConfigMap, metadata: {name: flags, namespace: m-staging}, data: {debug: "no"}}`)
	f.ok("fleet", "apply", "fleet", "--yes")
	const notStarted = " m-staging=notStarted a-prod=notStarted b-prod=notStarted"

	f.step("a canary whose workload does not come up stops the rest", func(t *testing.T) {
		f.release("r2")
		f.declare("z-canary", gate("first"))
		f.write("fleet/base/cluster.yaml", strings.Replace(f.read("fleet/base/cluster.yaml"), "timeout: 1m", "timeout: 3s", 1))
		stdout, stderr, _ := f.run("fleet", "apply", "fleet", "--yes")
		testrig.Contains(t, strings.Join(strings.Fields(stdout), " "), "1 z-canary failed 2 of 2", "2 m-staging not started 0 of 1")
		testrig.Contains(t, stderr, "stopped after wave 1, because of z-canary")
		// Its plan is empty by now, and it still holds the others back.
		testrig.Equal(t, "the results", f.results(false), "z-canary=failed"+notStarted)
		f.expectReleases("r2", "r1", "r1")
		f.openGate("first")
		f.release("r2")
	})

	f.step("so does one with a Node that is not Ready", func(t *testing.T) {
		f.write("node.yaml", "{apiVersion: v1, kind: Node, metadata: {name: broken}}")
		f.kubectl("create", "-f", f.path("node.yaml"))
		testrig.Equal(t, "the results", f.results(false), "z-canary=notReady"+notStarted)
		testrig.Contains(t, strings.Join(strings.Fields(f.ok("fleet", "status", "fleet")), " "), "z-canary existing 1 degraded 0/1")
		f.kubectl("delete", "node/broken")
		f.expectReleases("r2", "r1", "r1")
	})

	f.step("so does one that cannot be planned", func(t *testing.T) {
		f.declare("z-canary", gate("first"), `{apiVersion: other.test/v1, kind: Gadget, metadata: {name: b}}`)
		testrig.Equal(t, "the results", f.results(false), "z-canary=failed"+notStarted)
		f.expectReleases("r2", "r1", "r1")
	})

	f.step("a later wave gets nothing that the approved plan did not show", func(t *testing.T) {
		f.declare("z-canary", gate("first"), gate("second"))
		rest := f.failsAfterEdit("second", func() {
			f.kubectl("-n", "m-staging", "patch", "configmap/flags", "-p", `{"data": {"debug": "yes"}}`)
		})
		testrig.Contains(t, rest, "[m-staging] failed: Object/ConfigMap/m-staging/flags: the plan did not show", "after wave 2")
		testrig.Equal(t, "the edit", f.get("{.data.debug}", "-n", "m-staging", "configmap/flags"), "yes")
		f.expectReleases("r2", "r1", "r1")
	})

	f.step("nor does it overwrite a value or a Secret that the plan did not see", func(t *testing.T) {
		const flags = `{apiVersion: v1, kind: ConfigMap, metadata: {name: flags, namespace: m-staging}, data: {debug: "no"}}`
		const login = `{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: m-staging}, stringData: {password: %s}}`
		f.declare("m-staging", flags, fmt.Sprintf(login, "first"))
		f.ok("apply", "-f", "fleet/m-staging/cluster.yaml", "--yes")
		f.declare("m-staging", strings.Replace(flags, "no", "some", 1), fmt.Sprintf(login, "second"))
		f.declare("z-canary", gate("first"), gate("second"), gate("late"))
		rest := f.failsAfterEdit("late", func() {
			f.kubectl("-n", "m-staging", "patch", "configmap/flags", "-p", `{"data": {"debug": "hotfix"}}`)
			f.kubectl("-n", "m-staging", "patch", "secret/login", "-p", `{"stringData": {"password": "rotated"}}`)
		})
		testrig.Contains(t, rest, "did not show the present value of data.debug", "Secret/m-staging/login: it has been made anew")
		testrig.Equal(t, "the edit", f.get("{.data.debug}", "-n", "m-staging", "configmap/flags"), "hotfix")
	})

	f.step("an apply that is interrupted or killed can be run again", func(t *testing.T) {
		f.declare("z-canary", gate("first"), gate("second"), gate("late"), gate("third"))
		apply, stderr := f.runUntil("Job.batch/z-canary/third: created", "fleet", "apply", "fleet", "--yes")
		testrig.Must(t, apply.Process.Signal(os.Interrupt))
		rest, err := io.ReadAll(stderr)
		testrig.Must(t, err)
		testrig.Contains(t, string(rest), "interrupted in wave 1")

		apply, _ = f.runUntil("Job.batch/z-canary/third: waiting", "fleet", "apply", "fleet", "--yes")
		testrig.Must(t, apply.Process.Kill())
		f.expectReleases("r2", "r2", "r1")
		f.openGate("third")
		testrig.Equal(t, "the results", f.results(true), "z-canary=unchanged m-staging=applied a-prod=applied b-prod=applied")
		f.expectReleases("r2", "r2", "r2")
	})
}
