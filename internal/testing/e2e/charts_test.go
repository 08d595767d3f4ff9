//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

// databaseTemplate keeps its generated password, as real charts do, by looking it up.
const databaseTemplate = `{{- $name := .Values.fullnameOverride | default "db" }}
{{- $old := lookup "v1" "Secret" .Release.Namespace $name }}
{{- $password := dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }} }
data: {password: {{ $password }} }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }} }
spec:
  replicas: {{ .Values.replicas | default 1 }}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, annotations: {checksum: {{ $password | sha256sum }} }}
    spec:
      containers:
        - name: db
          image: {{ .Values.image | default "db:1" | quote }}
          env:
            {{- if .Values.first }}
            - {name: FIRST, value: "0"}
            {{- end }}
            - {name: A, value: "1"}
            - {name: B, value: "2"}
            {{- with .Values.token }}
            - {name: URL, value: {{ printf "db://app:%s@db" . | b64enc | upper | quote }} }
            {{- end }}
            {{- with .Values.login }}
            - {name: LOGIN, value: {{ printf "app:%s" . | quote }} }
            {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size | default "1Gi" }} }}}
`

// TestCharts compares the server's audit log of each apply with its plan.
func TestCharts(t *testing.T) {
	t.Parallel()
	server := startAuditedServer(t)
	withDatabase := func(name string, f func(*testing.T, auditedCluster)) {
		server.run(t, name, func(t *testing.T, c auditedCluster) {
			c.chart("db", "templates/all.yaml", databaseTemplate)
			c.addon("db", "values: {}")
			f(t, c)
		})
	}

	withDatabase("an install and an upgrade show each object by field", func(t *testing.T, c auditedCluster) {
		testrig.Contains(t, c.apply(), "+ Object/Namespace/"+c.name, "+ Object/StatefulSet.apps/"+c.name+"/db", `"db:1"`, "4 to create")
		password := c.getOwn("{.data.password}", "secret/db")
		c.edit("values: {}", "values: {image: 'db:2', first: true}")
		plan := c.apply()
		testrig.Contains(t, plan,
			`containers[0].image = "db:1" -> "db:2"`, `env[0] = (none) -> {"name":"FIRST","value":"0"}`, "2 to update")
		testrig.Equal(t, "the lines about variables", strings.Count(plan, "env["), 1)
		testrig.Equal(t, "the password", c.getOwn("{.data.password}", "secret/db"), password)
		testrig.Lacks(t, c.transcript.String(), password)
	})

	withDatabase("it is a real release", func(t *testing.T, c auditedCluster) {
		c.apply()
		c.edit("values: {}", "values: {image: 'db:2'}")
		c.apply()
		testrig.Contains(t, c.helm("-n", c.name, "history", "app"), "superseded", "deployed", "Upgrade complete")
		testrig.Contains(t, c.helm("-n", c.name, "get", "all", "app"), "image: db:2", "# Source: db/templates/all.yaml")
		c.helm("-n", c.name, "rollback", "app", "1")
		testrig.Contains(t, c.apply(), `image = "db:1" -> "db:2"`)
		c.helm("-n", c.name, "uninstall", "app", "--keep-history")
		c.expectGone("-n", c.name, "statefulset/db", "secret/db")
		testrig.Contains(t, c.apply(), `condition = "uninstalled"`, "+ Object/StatefulSet.apps")
	})

	withDatabase("an edit is drift, and its repair makes no revision", func(t *testing.T, c auditedCluster) {
		c.ok("apply", "--yes")
		password := c.getOwn("{.data.password}", "secret/db")
		c.inOwn("set", "image", "statefulset/db", "db=db:9")
		c.inOwn("scale", "statefulset/db", "--replicas=0")
		c.inOwn("delete", "secret/db")
		testrig.Contains(t, c.apply(), `image = "db:9" -> "db:1"`, "= 0 -> 1", "+ Object/Secret/")
		testrig.Equal(t, "the password", c.getOwn("{.data.password}", "secret/db"), password)
		testrig.Lacks(t, c.helm("-n", c.name, "history", "app"), "superseded")
	})

	withDatabase("what an autoscaler owns is no drift, and an upgrade leaves it", func(t *testing.T, c auditedCluster) {
		c.ok("apply", "--yes")
		c.inOwn("autoscale", "statefulset/db", "--max=9")
		c.inOwn("scale", "statefulset/db", "--replicas=5")
		c.ok("plan", "--detailed-exitcode")
		c.edit("values: {}", "values: {image: 'db:2'}")
		testrig.Lacks(t, c.apply(), "replicas")
		testrig.Equal(t, "the replicas", c.getOwn("{.spec.replicas}", "statefulset/db"), "5")
		c.inOwn("delete", "hpa/db")
		testrig.Contains(t, c.ok("plan"), "spec.replicas = 5 -> 1", "loses the volume claims of 4 replicas")
		testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
	})

	withDatabase("objects that a value renames are deleted only with consent", func(t *testing.T, c auditedCluster) {
		c.ok("apply", "--yes")
		c.edit("values: {}", "values: {fullnameOverride: other}")
		testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
		c.inOwn("get", "statefulset/db", "secret/db")
		plan := c.apply("--allow-delete")
		testrig.Contains(t, plan, "2 to delete. Destructive: 2.")
		testrig.Equal(t, "the first line", strings.Split(plan, "\n")[0], "destructive")
		c.declare("")
		testrig.Contains(t, c.apply("--allow-delete"), "- Object/Secret/"+c.name+"/other", "Addon/"+c.name+"/app is uninstalled")
		c.expectGone("-n", c.name, "statefulsets,secrets")
	})

	withDatabase("what the apply would fail on fails the plan", func(t *testing.T, c auditedCluster) {
		c.edit("values: {}", "values: {replicas: -1}")
		testrig.Contains(t, c.refused("plan"), "cluster.yaml:7:", "db/templates/all.yaml", "must be greater than or equal to 0")
		c.addon("db", "values: {}", "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: "+c.name+"}}")
		testrig.Contains(t, c.refused("plan"), "Secret/"+c.name+"/db: the input has it too")
		c.declare("  addons: [{name: one, chart: ./db}, {name: two, chart: ./db}]")
		testrig.Contains(t, c.refused("plan"), "the add-ons default/one and default/two both have")
		c.addon("db", "values: {}")
		c.ok("apply", "--yes")
		c.edit("values: {}", "values: {size: 2Gi}")
		testrig.Contains(t, c.refused("plan"), "updates to statefulset spec")
	})

	for _, method := range []string{"--server-side=true", "--server-side=false"} {
		withDatabase("an adoption shows the rendered diff, after helm install "+method, func(t *testing.T, c auditedCluster) {
			c.helm("-n", c.name, "install", "app", "./db", "--create-namespace",
				"--set", "first=true,replicas=2,login=planted-by-helm", method)
			testrig.Contains(t, c.refused("plan"), "spec.objects.adopt")
			c.edit("  addons:", "  objects: {adopt: true}\n  addons:")
			c.edit("values: {}", "values: {replicas: 3}")
			testrig.Contains(t, c.apply(), "= 2 -> 3", `{"name":"FIRST","value":"0"} -> (none)`, "= (sensitive) -> (none)")
			testrig.Equal(t, "the variables", c.getOwn("{..env[*].name}", "statefulset/db"), "A B")
			testrig.Lacks(t, c.transcript.String(), "planted")
			c.helm("-n", c.name, "upgrade", "app", "./db", "--set", "image=db:3")
		})
	}

	withDatabase("a value that was never in the input is never printed", func(t *testing.T, c auditedCluster) {
		c.ok("apply", "--yes")
		c.helm("-n", c.name, "upgrade", "app", "./db", "--reuse-values", "--set", "login=planted-by-helm,unused=planted-too")
		for _, format := range []string{"text", "json", "markdown", "html"} {
			c.ok("plan", "--verbose", "-o", format)
		}
		testrig.Lacks(t, c.transcript.String(), "planted")
		testrig.Contains(t, c.apply(), `condition = "changed with helm"`)
	})

	withDatabase("a secret value is hidden in whatever form the chart gives it", func(t *testing.T, c auditedCluster) {
		c.write("token", "planted-first")
		c.addon("db", "secretValues: {token: {fromFile: token}}")
		testrig.Contains(t, c.apply(), "env[2].value = (sensitive)")
		first, checksum := c.getOwn("{..env[2].value}", "statefulset/db"), c.getOwn("{..annotations.checksum}", "statefulset/db")
		c.inOwn("set", "env", "statefulset/db", "URL-")
		testrig.Contains(t, c.apply(), "env[2] = (sensitive)")
		c.write("token", "planted-second")
		c.apply()
		second := c.getOwn("{..env[2].value}", "statefulset/db")
		c.addon("db", "values: {}")
		c.apply()
		testrig.Lacks(t, c.transcript.String(), "planted", first, second, checksum)
	})

	server.run(t, "what a chart generates plans empty, and a saved plan of it applies", func(t *testing.T, c auditedCluster) {
		c.chart("keys", "templates/all.yaml", `{{- $ca := genCA "test" 1 }}
{apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {ca: {{ $ca.Cert | b64enc }}, password: {{ randAlphaNum 8 | b64enc }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: keys},
  data: {value: "{{ .Values.n }}", coin: "{{ randInt 0 2 }}", day: {{ now | date "2006-01-02" | quote }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: run-{{ randAlpha 5 | lower }},
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: hook-succeeded}}}`)
		c.addon("keys", "values: {'n': 1}")
		testrig.Contains(t, c.apply(), "(known after apply)", "+ Object/ConfigMap/"+c.name+"/run-*", "a pre-install hook")
		c.edit("'n': 1", "'n': 2")
		testrig.Equal(t, "a second plan", c.ok("plan", "-o", "json", "--out", "next.plan"), c.ok("plan", "-o", "json"))
		testrig.Contains(t, c.ok("apply", "next.plan"), "the chart generates data.ca, data.password anew")
		c.ok("plan", "--detailed-exitcode")
	})

	indirectLosses(t, server)
	karpenterLosses(t, server)

	server.run(t, "a large number is kept exactly", func(t *testing.T, c auditedCluster) {
		c.chart("big", "values.yaml", "own: 9007199254740995",
			"templates/all.yaml",
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: big}, data: {numbers: "{{ .Values.given }} {{ .Values.own }}"}}`)
		c.addon("big", "values: {given: 9007199254740993}")
		c.converge()
		testrig.Equal(t, "the numbers", c.getOwn("{.data.numbers}", "configmap/big"), "9007199254740993 9007199254740995")
	})

	server.run(t, "a chart sees what comes before it, in the plan as in the apply", func(t *testing.T, c auditedCluster) {
		c.chart("first", "crds/thing.yaml", thingDefinition(c.name, "a"),
			"templates/all.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: first}, stringData: {key: {{ randAlpha 8 }} }}`)
		c.chart("second", "templates/all.yaml", `{{- if .Capabilities.APIVersions.Has "`+c.name+`.test/v1/Thing" }}
{apiVersion: `+c.name+`.test/v1, kind: Thing, metadata: {name: seen},
  spec: {a: {{ (lookup "v1" "Secret" .Release.Namespace "given").data.key | sha1sum }} }}
{{- end }}
---
{apiVersion: v1, kind: Secret, metadata: {name: copy}, data: {{ (lookup "v1" "Secret" .Release.Namespace "first").data | toJson }} }`)
		addons := `  addons:
    - {name: first, namespace: ` + c.name + `, chart: ./first}
    - {name: second, namespace: ` + c.name + `, chart: ./second, dependsOn: [first]}`
		c.declare(addons, "{apiVersion: v1, kind: Secret, metadata: {name: given, namespace: "+c.name+"}, stringData: {key: planted}}")
		testrig.Contains(t, c.apply(), "+ Object/Thing."+c.name+".test/"+c.name+"/seen")
		testrig.Equal(t, "the copy", c.getOwn("{.data}", "secret/copy"), c.getOwn("{.data}", "secret/first"))
		testrig.Lacks(t, c.transcript.String(), c.getOwn("{.spec.a}", "thing."+c.name+".test/seen"))
	})

	server.run(t, "hooks run in order, and a failed one stops the release", func(t *testing.T, c auditedCluster) {
		hook := func(name, annotations string) string {
			return "{apiVersion: batch/v1, kind: Job, metadata: {name: " + name + ", annotations: {" + annotations + "}}, " +
				"spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: 'job:{{ .Values.tag }}'}]}}}}\n---\n"
		}
		c.chart("hooked", "templates/all.yaml", hook("before", "helm.sh/hook: 'pre-install,pre-upgrade'")+
			hook("after", "helm.sh/hook: 'post-install,pre-delete', helm.sh/hook-delete-policy: hook-succeeded")+
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: main}, data: {tag: '{{ .Values.tag }}'}}")
		c.addon("hooked", "values: {tag: 1}")
		stop := c.finishJobs("Complete")
		testrig.Contains(t, c.apply(), "a pre-install hook", "a post-install hook, which is deleted once it has succeeded")
		stop()
		c.expectGone("-n", c.name, "job/after")
		c.edit("tag: 1", "tag: 2")
		stop = c.finishJobs("Failed")
		testrig.Contains(t, c.refused("apply", "--yes"), "the hook Job.batch/"+c.name+"/before: it failed")
		stop()
		testrig.Equal(t, "the tag", c.getOwn("{.data.tag}", "configmap/main"), "1")
		defer c.finishJobs("Complete")()
		testrig.Contains(t, c.apply(), "± Object/Job.batch/"+c.name+"/before")
		c.declare("")
		testrig.Contains(t, c.apply("--allow-delete"), "a pre-delete hook")
	})

	server.run(t, "a saved plan is stale once a secret has changed", func(t *testing.T, c auditedCluster) {
		c.chart("vault", "templates/all.yaml",
			`{apiVersion: v1, kind: Secret, metadata: {name: vault}, stringData: {key: {{ .Values.key | quote }} }}`)
		c.write("key", "planted-1")
		c.addon("vault", "secretValues: {key: {fromFile: key}}",
			"{apiVersion: v1, kind: Secret, metadata: {name: "+c.name+"}, stringData: {key: planted-a}}")
		c.kubectl("create", "secret", "generic", c.name+"-older")
		c.ok("plan", "--out", "next.plan")
		c.edit("planted-a", "planted-b")
		testrig.Contains(t, c.refused("apply", "next.plan"), "stale", "a secret of Object/Secret/default/"+c.name)
		c.edit("planted-b", "planted-a")
		c.write("key", "planted-2")
		testrig.Contains(t, c.refused("apply", "next.plan"), "stale", "a secret of Addon/"+c.name+"/app")
		c.write("key", "planted-1")
		c.ok("apply", "next.plan")
		testrig.Equal(t, "the key", c.getOwn("{.data.key}", "secret/vault"), base64.StdEncoding.EncodeToString([]byte("planted-1")))
		testrig.Lacks(t, c.read("next.plan"), append(strings.Fields(c.get("{..uid}", "secrets", "-A")), "planted")...)
	})

	server.run(t, "the sample workflow's user plans a chart with a webhook, and saves the same plan", func(t *testing.T, c auditedCluster) {
		c.chart("hooked", "templates/all.yaml", `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }}, labels: {{ .Values.labels | toJson }} }
webhooks: [{name: none.example.test, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: {{ .Values.timeout }},
  clientConfig: {service: {namespace: none, name: none}},
  rules: [{apiGroups: [none.test], apiVersions: [v1], resources: [x], operations: [CREATE]}]}]
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {key: "{{ .Values.timeout }}"}}`)
		c.addon("hooked", "values: {timeout: 5, labels: {old: label}}")
		c.ok("apply", "--yes")
		c.kubectl("apply", "-f", testrig.Root("examples/ci/plan-rbac.yaml"))
		c.write("reader", strings.Replace(c.read("kubeconfig"), "    token:", "    as: ci-plan\n    token:", 1))
		c.edit("timeout: 5, labels: {old: label}", "timeout: 6, labels: {}")
		testrig.Contains(t, c.ok("plan", "--kubeconfig", "reader", "--out", "next.plan"),
			"= 5 -> 6", `"label" -> (none)`, "the server has not judged it")
		c.ok("plan", "--out", "merged.plan")
		testrig.Equal(t, "the plan of a user with every right", c.read("merged.plan"), c.read("next.plan"))
		c.ok("apply", "next.plan")
	})

	server.run(t, "on request an apply waits for the input's workloads", func(t *testing.T, c auditedCluster) {
		c.declare("  objects: {wait: true, timeout: 1s}", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: `+c.name+`},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`)
		testrig.Contains(t, c.refused("apply", "--yes"), "gave up after 1s", "Deployment.apps/default/"+c.name, "spec.objects.wait")
		c.kubectl("patch", "deployment", c.name, "--subresource=status", "-p", `{"status": {"observedGeneration": 1, "replicas": 1,
  "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1, "conditions": [{"type": "Available", "status": "True"},
  {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}}`)
		c.ok("apply", "--yes")
	})
}

// finishJobs stands in for the Job controller and the kubelet, until the function that it returns is called.
func (c *cluster) finishJobs(outcome string) (stop func()) {
	const now = `"2026-01-01T00:00:00Z"`
	status := `"succeeded": 1, "completionTime": ` + now + `,
  "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`
	if outcome == "Failed" {
		status = `"failed": 1, "conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]`
	}
	patch := `{"status": {"startTime": ` + now + `, ` + status + `}}`
	const unfinished = "go-template={{range .items}}{{if not .status.conditions}}{{.metadata.name}} {{end}}{{end}}"
	kubectl := testrig.NewKubectl(c.t, c.path("kubeconfig"))
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stopping:
				return
			case <-time.After(100 * time.Millisecond):
			}
			jobs, _ := kubectl.Try("-n", c.name, "get", "jobs", "-o", unfinished)
			for _, job := range strings.Fields(jobs) {
				_, _ = kubectl.Try("-n", c.name, "patch", "job", job, "--subresource=status", "-p", patch)
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
