//go:build e2e && linux

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// firstRelease is the commit whose stored formats every later build must open.
const firstRelease = "7311ee2"

// buildRelease builds a commit of this repository, beside the present assets, and returns the program.
func buildRelease(t *testing.T, commit string) string {
	dir := t.TempDir()
	const script = `git -C "$1" archive "$2" | tar -x &&
		CGO_ENABLED=0 go build -ldflags='-s -w' -o planner ./cmd/planner &&
		ln -s "$1/.tools/assets" assets`
	cmd := exec.Command("bash", "-o", "pipefail", "-c", script, "build", testrig.Root(), commit)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", commit, err, output)
	}
	return filepath.Join(dir, "planner")
}

func TestAChartOfTheFirstReleaseIsRepairedAndUpgraded(t *testing.T) {
	testrig.Soak(t)
	t.Parallel()
	c := newCluster(t, `
  provider:
    local: {egress: false, preloadImages: [busybox.tar]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane}
    - {name: workers, labels: {tier: web}}
  addons:
    - {name: db, namespace: shop, chart: ./db, values: {greeting: hi}, secretValues: {token: {fromFile: token}}}
`)
	c.write("token", "planted-token")
	c.chart("db", "crds/thing.yaml", thingDefinition(c.name, "a"), "templates/all.yaml", `{{- $password := randAlphaNum 16 }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: {{ $password }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: db},
  data: {greeting: {{ .Values.greeting }}, url: "db://{{ $password }}:{{ .Values.token }}@db"}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: "post-install,pre-upgrade"}},
  spec: {template: {spec: {restartPolicy: Never,
    containers: [{name: job, image: "localhost/busybox:test", command: [echo, {{ .Values.greeting }}]}]}}}}`)
	c.program = buildRelease(t, firstRelease)
	c.ok("apply", "--yes")
	// That release never upgraded a definition, so this one is left behind its chart.
	c.write("db/crds/thing.yaml", thingDefinition(c.name, "a", "b"))
	c.ok("apply", "--yes")
	c.ok("kubeconfig", "--out", "kubeconfig")
	c.program = ""
	password := func() string { return c.get("{.data.password}", "-n", "shop", "secret/db") }
	before, machines := password(), c.pids()

	c.step("the new build replaces no machine, and keeps the password", func(t *testing.T) {
		plan := c.converge()
		testrig.Contains(t, plan, `properties.b.type = (none) -> "string"`, "0 to replace, 0 to delete.")
		testrig.Lacks(t, plan, "Secret", "NodeGroup")
		testrig.Equal(t, "the machines", c.pids(), machines)
		testrig.Equal(t, "the password", password(), before)
	})
	c.step("its running machines have the volumes of the default StorageClass", func(t *testing.T) {
		c.ssh("workers-1", "mkdir /src /out")
		c.runPods(database)
		c.writeInPod("db-0", "/data/file", "precious")
		testrig.Equal(t, "the file on the host", c.read(c.volumeFolder("default", "data-db-0"), "pg", "file"), "precious\n")
	})
	c.step("its objects are repaired, with the password that they had", func(t *testing.T) {
		c.kubectl("-n", "shop", "delete", "secret/db", "configmap/db")
		testrig.Contains(t, c.converge(), "data.url      = (sensitive)")
		testrig.Equal(t, "the password", password(), before)
	})
	c.step("it is upgraded, with its hook", func(t *testing.T) {
		c.edit("greeting: hi", "greeting: ho")
		testrig.Contains(t, c.converge(), "the chart generates data.password anew", "a pre-upgrade hook")
		testrig.Equal(t, "what the hook said", c.kubectl("-n", "shop", "logs", "job/migrate"), "ho")
		testrig.Equal(t, "the machines", c.pids(), machines)
		testrig.Lacks(t, c.transcript.String(), "planted", "db://")
	})
}
