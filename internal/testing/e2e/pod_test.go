//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/testing/testrig"
)

// routerAddress is the first of a local cluster's default range.
const routerAddress = "10.77.0.1"

// TestTheControllersPod does what `make demo-controller` does and suggests, with the example's own resource and spec.
func TestTheControllersPod(t *testing.T) {
	t.Parallel()
	m := newManager(t, "")
	defer m.explainFailure()
	example := testrig.Root("examples", "controller")
	greeting := func() string { return m.get("{.data.greeting}", "--namespace=shop", "configmap/settings") }

	m.step("planner installs it from its chart, in a restricted namespace", func(*testing.T) { m.install("") })

	m.step("it plans, and applies only what is approved", func(t *testing.T) {
		login := regexp.MustCompile(`server: .*`).ReplaceAllString(m.read("kubeconfig"), "server: https://kubernetes.default.svc")
		m.write("login", strings.ReplaceAll(login, m.name, "demo"))
		m.kubectl("create", "secret", "generic", "shop", "--from-file=kubeconfig=login")
		m.kubectl("create", "configmap", "shop", "--from-file", filepath.Join(example, "shop"))
		m.kubectl("apply", "--filename", filepath.Join(example, "plannedcluster.yaml"))
		plan := m.awaitPlan("shop")
		testrig.Contains(t, plan.Text, "Namespace/shop", "ConfigMap/shop/settings")
		testrig.Contains(t, m.kubectl("get", "plc"), plan.ID, plan.Summary)
		m.expectStillWaiting("shop", plan)
		m.expectGone("namespace/shop")
		m.approve("shop", plan)
		m.awaitApplied("shop", plan, 2*time.Minute)
		testrig.Equal(t, "the greeting", greeting(), "Welcome")
	})

	m.step("it reports drift, and repairs it once that is approved", func(t *testing.T) {
		m.kubectl("--namespace=shop", "patch", "configmap/settings", "--patch", "data: {greeting: Closed}")
		plan := m.awaitPlan("shop")
		testrig.Contains(t, plan.Text, `"Closed" -> "Welcome"`)
		testrig.Equal(t, "the greeting", greeting(), "Closed")
		m.approve("shop", plan)
		m.awaitApplied("shop", plan, 2*time.Minute)
		testrig.Equal(t, "the greeting", greeting(), "Welcome")
		m.eventually("Applied", "events", "--for=plannedcluster/shop")
	})

	listener := testrig.ListenIn(t, m.router(), routerAddress+":0")
	repository := chartServer(t, "1.0.0").Config.Handler
	go func() { _ = http.Serve(listener, repository) }()
	m.step("it installs a chart from a repository, though its own files are read-only", func(t *testing.T) {
		addon := fmt.Sprintf(`  addons:
    - {name: web, namespace: web, chart: shop, version: 1.0.0, repository: "http://%s",
       username: reader, password: {fromEnv: CHART_PASSWORD}}
---`, listener.Addr())
		m.write("shop.yaml", strings.Replace(readFile(t, filepath.Join(example, "shop", "cluster.yaml")), "---", addon, 1))
		m.kubectl("patch", "secret/shop", "--patch", "stringData: {CHART_PASSWORD: letmein}")
		m.write("source.yaml", m.kubectl("create", "configmap", "shop", "--from-file=cluster.yaml=shop.yaml", "--dry-run=client", "-oyaml"))
		m.kubectl("replace", "--filename=source.yaml")
		plan := m.awaitPlan("shop")
		testrig.Contains(t, plan.Text, "Addon/web/web")
		m.approve("shop", plan)
		m.awaitApplied("shop", plan, 2*time.Minute)
		testrig.Equal(t, "the chart's version", m.get("{.data.version}", "--namespace=web", "configmap/web"), "1.0.0")
		testrig.Lacks(t, m.published(), "letmein")
	})

	m.step("a shard takes the resources that have its label", func(t *testing.T) {
		before := m.leaders()[0]
		m.edit("values: {}", "values: {shards: [blue]}")
		m.converge()
		m.kubectl("--namespace", controllerNamespace, "wait", "--for=delete", "pod/"+before, "--timeout=2m")
		m.kubectl("label", "plannedcluster/shop", "planner.planner.github.io/shard=blue")
		m.kubectl("--namespace=shop", "delete", "configmap/settings")
		testrig.Contains(t, m.awaitPlan("shop").Text, "ConfigMap/shop/settings")
		leaders := m.leaders()
		testrig.Equal(t, "the leaders", len(leaders), 2)
		for _, pod := range leaders {
			reports := strings.Contains(m.metrics(pod), `planner_cluster_drifted{name="shop",namespace="default"} 1`)
			testrig.Equal(t, "whether "+pod+" reports the drift", reports, strings.HasPrefix(pod, "planner-blue-"))
		}
	})

	m.step("it has the rights that it uses, and no others", func(t *testing.T) {
		const resource = `{apiVersion: planner.planner.github.io/v1, kind: PlannedCluster, metadata: {name: %s},
			spec: {sourceRef: {kind: %s, name: absent}}}`
		for name, kind := range map[string]v1.SourceKind{"git": v1.GitRepository, "oci": v1.OCIRepository, "bucket": v1.Bucket} {
			m.write("resource.yaml", fmt.Sprintf(resource, name, kind))
			m.kubectl("apply", "--filename=resource.yaml")
			m.awaitReason(name, v1.SourceFailedReason, time.Minute)
		}
		// An Event is patched only if it repeats, and an informer lists only if its server cannot stream a list.
		isOccasional := func(r right) bool {
			return strings.HasPrefix(string(r), "patch events") || strings.HasPrefix(string(r), "list ")
		}
		testrig.Equal(t, "the rights that were not used", slices.DeleteFunc(m.unusedRights(), isOccasional), []right{})
		kubectl := testrig.NewKubectl(t, m.path("kubeconfig"))
		for _, request := range []string{"list secrets", "patch plannedclusters", "create pods"} {
			answer, _ := kubectl.Try(strings.Fields("auth can-i " + request + " --as " + controllerUser)...)
			testrig.Equal(t, "whether it may "+request, answer, "no")
		}
	})
}
