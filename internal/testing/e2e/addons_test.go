//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// shopChart has a definition that it uses itself, a claim, and a key that differs each time that it is rendered.
func shopChart(version string) map[string]string {
	return map[string]string{
		"shop/Chart.yaml":        "{apiVersion: v2, name: shop, version: " + version + "}",
		"shop/values.yaml":       "{greeting: hello, dropped: default, auth: {}}",
		"shop/crds/widgets.yaml": "---\n" + widgetDefinition,
		"shop/templates/all.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data:
  greeting: {{ required "a greeting is needed" .Values.greeting | quote }}
  version: {{ .Chart.Version }}
  dropped: "{{ .Values.dropped }}"
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData: {generated: {{ randAlpha 16 }}, password: {{ .Values.auth.password | default "none" | quote }} }
---
apiVersion: shop.test/v1
kind: Widget
metadata: {name: {{ .Release.Name }} }
{{- if .Values.claim }}
---
` + shopClaim + `
{{- end }}`,
	}
}

// chartServer is a chart repository and an OCI registry on loopback, both behind a login.
func chartServer(t *testing.T, versions ...string) *httptest.Server {
	served := registry{"/index.yaml": "apiVersion: v1\nentries:\n  shop: &versions\n"}
	for _, version := range versions {
		archive := string(testrig.Gzip(t, testrig.Tarball(t, shopChart(version))))
		served["/shop-"+version+".tgz"] = archive
		served["/index.yaml"] += fmt.Sprintf("  - {apiVersion: v2, name: shop, version: %[1]s, urls: [shop-%[1]s.tgz]}\n", version)
		config := `{"apiVersion": "v2", "name": "shop", "version": "` + version + `"}`
		served.push("shop", version,
			blob{"application/vnd.cncf.helm.config.v1+json", config},
			blob{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive})
	}
	served["/index.yaml"] += "  flux2: *versions\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user == "reader" && password == "letmein" {
			served.ServeHTTP(w, r)
		} else {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestAddons(t *testing.T) {
	t.Parallel()
	c := newExisting(t, testrig.StartControlPlane(t))
	testrig.WriteFiles(t, c.dir, shopChart("1.0.0"))
	c.write("password", "hunter2\n")
	c.write("login", "letmein")
	revisions := func(release string) string {
		return c.get("{.items[*].metadata.labels.status}", "-n", "shop", "secrets", "-l", "owner=helm,name="+release)
	}

	c.step("a local chart becomes a real release, ahead of an object of its kind", func(t *testing.T) {
		c.declare(`  addons:
    - name: web
      namespace: shop
      chart: ./shop
      wait: false
      values: {greeting: hi, dropped: null, claim: true, big: 12345678, empty: {}}
      secretValues: {auth.password: {fromFile: password}}`, widget)
		c.converge()
		testrig.Equal(t, "the revisions", revisions("web"), "deployed")
		testrig.Equal(t, "the values", c.get("{.data.greeting}{.data.dropped}", "-n", "shop", "configmap/web"), "hi")
		testrig.Equal(t, "the password", c.get("{.data.password}", "-n", "shop", "secret/web"), "aHVudGVyMg==")
	})

	c.step("a value, a secret or a template upgrades it", func(t *testing.T) {
		c.edit("greeting: hi", "greeting: ho")
		testrig.Contains(t, c.converge(),
			`values.greeting = "hi" -> "ho"`, "~ Object/ConfigMap/shop/web", `data.greeting = "hi" -> "ho"`)
		c.write("password", "hunter3")
		testrig.Contains(t, c.converge(), `secretValues["auth.password"] = (sensitive)`)
		c.write("shop/templates/more.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\n")
		testrig.Contains(t, c.converge(), "digest", "+ Object/ConfigMap/shop/more")
		c.edit("\n      secretValues: {auth.password: {fromFile: password}}", "")
		c.converge()
		testrig.Equal(t, "the revisions", revisions("web"), "superseded superseded superseded superseded deployed")
		testrig.Lacks(t, c.transcript.String(), "hunter", "aHVudGVy")
	})

	c.step("a template that fails does so in the plan", func(t *testing.T) {
		c.edit("greeting: ho", "greeting: null")
		testrig.Contains(t, c.refused("plan"), "cluster.yaml:7:", "a greeting is needed")
		c.edit("greeting: null", "greeting: ho")
	})

	c.step("a deleted object is made again", func(t *testing.T) {
		c.kubectl("-n", "shop", "delete", "configmap/more")
		testrig.Contains(t, c.converge(), "+ Object/ConfigMap/shop/more")
		c.kubectl("-n", "shop", "get", "configmap/more")
	})

	c.step("removing it uninstalls it, and leaves its data", func(t *testing.T) {
		c.declare("")
		testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
		testrig.Contains(t, c.converge("--allow-delete"), "- Addon/shop/web", "- Object/PersistentVolumeClaim/shop/data (orphan")
		c.expectGone("-n", "shop", "secrets,widgets")
		c.kubectl("-n", "shop", "get", "pvc/data")
	})

	c.step("a release that keeps failing is never uninstalled, and its plans stay true", func(t *testing.T) {
		c.write("own/Chart.yaml", "{apiVersion: v2, name: own, version: 1.0.0}")
		c.write("own/templates/all.yaml", `apiVersion: v1
kind: Namespace
metadata: {name: {{ .Release.Namespace }} }
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{port: {{ .Values.port }} }]}
{{- if .Values.stuck }}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: stuck, annotations: {helm.sh/hook: post-upgrade}},
  spec: {activeDeadlineSeconds: 0, template: {spec: {restartPolicy: Never, containers: [{name: job, image: "job:1"}]}}}}
{{- end }}
{{- if .Values.claim }}
---
`+strings.Replace(shopClaim, ", namespace: shop", `, annotations: { {{ .Values.annotation }} }`, 1)+`
{{- end }}`)
		c.declare(`  objects: {cascade: [Addon/own/own]}
  addons: [{name: own, namespace: own, chart: ./own, wait: false, values: {port: 80, claim: true}}]`)
		c.converge()
		uid := c.get("{.metadata.uid}", "-n", "own", "service/web")
		c.edit("port: 80", "port: 81, stuck: true")
		for range 12 {
			testrig.Contains(t, c.refused("apply", "--yes"), "the hook Job.batch/own/stuck", "longer than specified deadline")
		}
		c.edit("port: 81, stuck: true, claim: true", "port: 80")
		testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
		testrig.Contains(t, c.converge("--allow-delete"), "PersistentVolumeClaim/own/data is deleted, with all that it holds")
		testrig.Equal(t, "the Service's UID", c.get("{.metadata.uid}", "-n", "own", "service/web"), uid)

		testrig.Equal(t, "the port", c.get("{.spec.ports[*].port}", "-n", "own", "service/web"), "80")
		c.kubectl("-n", "own", "wait", "--for=delete", "pvc/data")
		c.edit("port: 80", `port: 80, claim: true, annotation: "helm.sh/hook: pre-upgrade"`)
		c.converge()
		c.edit("port: 80", "port: 82")
		testrig.Contains(t, c.ok("plan"), "PersistentVolumeClaim/own/data is deleted with all that it holds, and made anew")
		c.edit("name: own,", "name: renamed,")
		testrig.Contains(t, c.refused("plan"), "Service/own/web: it is managed by the Helm release own/own", "in an apply of its own")
		c.declare("")
		c.converge("--allow-delete")
	})

	c.step("a chart that is not ready holds back no object that it may need", func(t *testing.T) {
		chart := testrig.Root("internal/testing/e2e/testdata/charts/web")
		c.declare("  objects: {timeout: 2s}\n  addons: [{name: stuck, namespace: shop, chart: "+chart+"}]", widget)
		testrig.Contains(t, c.refused("apply", "--yes"), "Deployment.apps/shop/stuck", "set the add-on's wait to false")
		c.kubectl("-n", "shop", "get", "widget/small")
		c.declare("")
		c.converge("--allow-delete")
	})

	c.step("charts come from a repository and a registry, at their pinned versions", func(t *testing.T) {
		server := chartServer(t, "1.0.0", "1.1.0", "2.0.0")
		const common = "namespace: shop, username: reader, password: {fromFile: login}, version: 1.0.0"
		c.declare(fmt.Sprintf(`  addons:
    - {name: listed, chart: shop, repository: %q, %s}
    - {name: pulled, chart: "oci://%s/shop", plainHTTP: true, dependsOn: [listed], %[2]s}`,
			server.URL, common, server.Listener.Addr()))
		c.converge()
		c.write("cluster.yaml", strings.ReplaceAll(c.read("cluster.yaml"), "1.0.0", "1.1.0"))
		testrig.Contains(t, c.converge(),
			`version = "1.0.0" -> "1.1.0"`, "~ Object/ConfigMap/shop/listed", "~ Object/ConfigMap/shop/pulled")
		versions := c.get("{.items[*].data.version}", "-n", "shop", "configmap/listed", "configmap/pulled")
		testrig.Equal(t, "the versions", versions, "1.1.0 1.1.0")
		c.edit("1.1.0", "1.9.0")
		testrig.Contains(t, c.refused("plan"), "cluster.yaml:7:", "1.9.0")
		c.edit("1.9.0", "1.1.0")
		server.Close()
		c.ok("plan", "--detailed-exitcode")
		testrig.Lacks(t, c.transcript.String(), "letmein")
		c.ok("destroy", "--yes")
		c.expectGone("-n", "shop", "secrets")
	})

	c.step("a preset keeps its installed version until --upgrade", func(t *testing.T) {
		server := chartServer(t, "1.0.0", "2.17.2")
		c.declare(fmt.Sprintf(`  flux: {namespace: shop}
  addons:
    - {name: flux, repository: %q, username: reader, password: {fromFile: login}, version: 1.0.0, values: {greeting: hi}}`, server.URL))
		c.converge()
		c.edit("version: 1.0.0, values: {greeting: hi}", "values: {greeting: ho}")
		testrig.Lacks(t, c.converge(), "version", "2.17.2")
		testrig.Equal(t, "the version", c.get("{.data.version}", "-n", "shop", "configmap/flux"), "1.0.0")
		testrig.Contains(t, c.converge("--upgrade"), `version = "1.0.0" -> "2.17.2"`)
	})
}
