//go:build e2e && linux

package e2e

import (
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const claimTemplate = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

// indirectLosses are the cases of TestCharts in which something goes that no line of the spec deletes.
func indirectLosses(t *testing.T, server auditedServer) {
	server.run(t, "a StatefulSet's claims go with its replicas, however those do", func(t *testing.T, c auditedCluster) {
		set := func(fields string) {
			c.declare("", "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: "+c.name+"}, spec: {"+fields+
				"persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, selector: {matchLabels: {a: b}}, "+
				"template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}")
		}
		set("replicas: 3, ")
		c.ok("apply", "--yes")
		for _, fields := range []string{"", "replicas: 1, ", "replicas: 3, ordinals: {start: 2}, "} {
			set(fields)
			testrig.Contains(t, c.refused("apply", "--yes"), "loses the volume claims of 2 replicas")
		}
	})

	server.run(t, "a claim that belongs to what goes is named", func(t *testing.T, c auditedCluster) {
		c.declare("", "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+c.name+"}}")
		c.ok("apply", "--yes")
		own := func(object, owner string) {
			c.kubectl("patch", object, "-p", `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "`+owner+
				`", "uid": "`+c.get("{.metadata.uid}", "configmap/"+owner)+`"}]}}`)
		}
		c.write("claim.yaml", "---\n"+claimTemplate)
		c.kubectl("apply", "-f", "claim.yaml")
		c.kubectl("create", "configmap", "between")
		own("configmap/between", c.name)
		own("pvc/data", "between")
		c.declare("")
		testrig.Contains(t, c.ok("plan"),
			"! PersistentVolumeClaim/default/data is deleted with its data, since it belongs to ConfigMap/default/"+c.name)
	})

	server.run(t, "a key that a chart drops, and an object that becomes a hook, need consent", func(t *testing.T, c auditedCluster) {
		c.chart("app", "templates/all.yaml",
			`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {{ .Values.keys | toJson }} }
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: state, annotations: {{ .Values.annotations | toJson }} }}`)
		c.addon("app", "values: {keys: {a: one, b: two}}")
		c.ok("apply", "--yes")
		c.edit(", b: two", "")
		testrig.Contains(t, c.refused("apply", "--yes"), "loses its key b")
		testrig.Contains(t, c.apply("--allow-delete"), "data.b = (sensitive) -> (none)")
		c.edit("values: {", "values: {annotations: {helm.sh/hook: pre-upgrade}, ")
		testrig.Contains(t, c.refused("apply", "--yes"), "ConfigMap/"+c.name+"/state is deleted with all that it holds")
	})

	server.run(t, "what a release has left is taken up by another, and by the input", func(t *testing.T, c auditedCluster) {
		c.write("token", "planted-earlier")
		c.chart("app", "templates/all.yaml", claimTemplate+`
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}},
  data: {token: {{ .Values.token }} }}`)
		c.addon("app", "secretValues: {token: {fromFile: token}}")
		c.ok("apply", "--yes")
		uid := c.getOwn("{.metadata.uid}", "pvc/data")
		c.declare("")
		c.apply("--allow-delete")
		c.addon("app", "values: {token: plain}")
		c.edit("name: app,", "name: renamed,")
		testrig.Contains(t, c.apply(), `= (sensitive) -> "plain"`)
		c.declare("")
		c.apply("--allow-delete")
		c.declare("", claimTemplate)
		c.edit("name: data", "name: data, namespace: "+c.name)
		c.apply()
		testrig.Equal(t, "the claim's UID", c.getOwn("{.metadata.uid}", "pvc/data"), uid)
		testrig.Lacks(t, c.transcript.String(), "planted")
	})

	server.run(t, "a secret is hidden in a name, a key and a schema's error", func(t *testing.T, c auditedCluster) {
		c.chart("app", "values.schema.json", `{"properties": {"token": {"pattern": "^[a-z]+$"}}}`,
			"templates/all.yaml",
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: n-{{ .Values.token }} }, data: {k-{{ .Values.token | upper }}: a}}`)
		c.addon("app", "secretValues: {token: {fromFile: token}}")
		for _, token := range []string{`It's planted`, `a "planted" \ one`} {
			c.write("token", token)
			testrig.Contains(t, c.refused("plan"), "does not match pattern")
		}
		c.write("token", "planted")
		testrig.Contains(t, c.converge(), "+ Object/ConfigMap/"+c.name+"/(sensitive)", "data.(sensitive)")
		c.declare("")
		c.converge("--allow-delete")
		testrig.Lacks(t, c.transcript.String(), "planted", "PLANTED")
	})

	server.run(t, "the replicas come back in the apply that removes their autoscaler", func(t *testing.T, c auditedCluster) {
		c.chart("db", "templates/all.yaml", databaseTemplate, "templates/hpa.yaml", `{{ if .Values.scaled }}
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: db},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}}}{{ end }}`)
		c.addon("db", "values: {scaled: true}")
		c.ok("apply", "--yes")
		c.inOwn("scale", "statefulset/db", "--replicas=4")
		c.edit("scaled: true", "scaled: false")
		testrig.Contains(t, c.apply("--allow-delete"), "spec.replicas = 4 -> 1")
	})
}
