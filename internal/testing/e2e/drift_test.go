//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/testing/testrig"
)

// driftingObjects have maps, keyed lists, atomic lists, a Secret and a custom kind. NAME and SPACE are filled in.
const driftingObjects = `apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, namespace: SPACE, labels: {tier: web}, annotations: {note: kept, blank: ""}}
spec:
  replicas: 2
  minReadySeconds: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, more: one}}
    spec:
      nodeSelector: {disk: fast, zone: a}
      tolerations: [{key: one, value: a}, {key: two, value: b}]
      volumes: [{name: settings, configMap: {name: NAME}}, {name: unused, secret: {secretName: NAME}}]
      containers:
        - name: web
          image: web:1
          args: [--one, --two]
          env: [{name: A, value: a}, {name: B, value: b}, {name: C, valueFrom: {secretKeyRef: {name: NAME, key: password}}}]
          ports: [{name: http, containerPort: 80}]
          volumeMounts: [{name: settings, mountPath: /etc/web}]
          readinessProbe: {httpGet: {path: /ready, port: 80}, periodSeconds: 7}
        - {name: sidecar, image: sidecar:1}
---
apiVersion: v1
kind: Service
metadata: {name: NAME, namespace: SPACE}
spec: {selector: {app: web, more: one}, ports: [{name: http, port: 80, targetPort: 8080}, {name: metrics, port: 90}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME, namespace: SPACE}
data: {one: a, two: b, blank: ""}
---
apiVersion: v1
kind: Secret
metadata: {name: NAME, namespace: SPACE}
data: {password: cGxhbnRlZDEy, user: cGxhbnRlZDM0}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: NAME, namespace: SPACE}
rules: [{apiGroups: [apps], resources: [deployments], verbs: [get, list]}, {apiGroups: [batch], resources: [jobs], verbs: [get]}]
---
apiVersion: SPACE.test/v1
kind: Thing
metadata: {name: NAME, namespace: SPACE}
spec: {a: one, b: two}
`

// An edit is an operation of a JSON patch.
type edit struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// editsOf returns the removal of each part of some JSON, and a change to each of its numbers and texts.
func editsOf(path string, value json.RawMessage) []edit {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	var number int
	edits := []edit{{Op: "remove", Path: path}}
	switch {
	case json.Unmarshal(value, &members) == nil:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			edits = append(edits, editsOf(path+"/"+name, members[name])...)
		}
	case json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			edits = append(edits, editsOf(path+"/"+strconv.Itoa(i), item)...)
		}
	case json.Unmarshal(value, &number) == nil:
		edits = append(edits, edit{"replace", path, fmt.Append(nil, number+1)})
	default: // Four more letters keep base64 what it is.
		edits = append(edits, edit{"replace", path, []byte(strings.TrimSuffix(string(value), `"`) + `more"`)})
	}
	return edits
}

// A driftTarget is one of the declared objects.
type driftTarget struct {
	kind, name, document string
	edits                []edit
}

func driftTargets(t *testing.T, text string) []driftTarget {
	var targets []driftTarget
	for document := range strings.SplitSeq(text, "---\n") {
		data, err := yaml.YAMLToJSON([]byte(document))
		testrig.Must(t, err)
		var head struct {
			APIVersion, Kind string
			Metadata         struct{ Name string }
		}
		testrig.Must(t, json.Unmarshal(data, &head))
		kind := head.Kind
		if group, _, hasGroup := strings.Cut(head.APIVersion, "/"); hasGroup {
			kind += "." + group
		}
		isIdentity := func(e edit) bool {
			return slices.Contains([]string{"", "/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"}, e.Path)
		}
		targets = append(targets, driftTarget{kind, head.Metadata.Name, document, slices.DeleteFunc(editsOf("", data), isIdentity)})
	}
	return targets
}

// TestRandomDrift edits and deletes the objects of a chart and of the input with kubectl. DRIFT_SEED tries other edits.
func TestRandomDrift(t *testing.T) {
	t.Parallel()
	rounds := 15
	if os.Getenv("SOAK") != "" {
		rounds = 400
	}
	seed, _ := strconv.ParseUint(os.Getenv("DRIFT_SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, 13))
	startAuditedServer(t).run(t, fmt.Sprint("seed ", seed), func(t *testing.T, c auditedCluster) {
		named := func(name string) string {
			return strings.NewReplacer("NAME", name, "SPACE", c.name).Replace(driftingObjects)
		}
		c.chart("app", "crds/thing.yaml", thingDefinition(c.name, "a", "b"), "templates/all.yaml", named("charted"))
		c.addon("app", "", named("declared"))
		c.ok("apply", "--yes")
		all := named("charted") + "---\n" + named("declared")
		targets := driftTargets(t, all)
		var lastEdits string
		defer func() { t.Log("the last edits were:\n" + lastEdits) }()
		made := 0
		for range rounds {
			// Several objects drift at once, each in one way.
			var drifted []driftTarget
			var log []string
			for _, i := range random.Perm(len(targets))[:4] {
				log = append(log, c.disturb(random, targets[i]))
				if !c.isAsDeclared(targets[i].document) {
					drifted = append(drifted, targets[i])
				}
			}
			made += len(drifted)
			lastEdits = strings.Join(log, "\n")
			plan := c.apply()
			for _, target := range drifted {
				testrig.Contains(t, plan, " Object/"+target.kind+"/"+c.name+"/"+target.name+"\n")
			}
			testrig.Equal(t, "the objects in the plan", strings.Count(plan, " Object/"), len(drifted))
			testrig.Equal(t, "whether all is as declared", c.isAsDeclared(all), true)
		}
		testrig.Lacks(t, c.transcript.String(), "cGxhbnRlZD")
		t.Logf("%d edits and deletions of declared fields", made)
		if made < rounds {
			t.Fatal("the server refused too many of the edits")
		}
	})
}

// disturb makes one random change, which the server may refuse, and describes it.
func (c auditedCluster) disturb(random *rand.Rand, target driftTarget) string {
	patch, err := json.Marshal([]edit{target.edits[random.IntN(len(target.edits))]})
	testrig.Must(c.t, err)
	resource := target.kind + "/" + target.name
	args := []string{"patch", resource, "--type=json", "-p", string(patch)}
	switch random.IntN(10) {
	case 0:
		args = []string{"delete", resource}
	case 1:
		args = []string{"label", resource, "--overwrite", fmt.Sprint("theirs=", random.IntN(100))}
	}
	output, _ := c.plane.Try(append(args, "-n", c.name)...)
	return strings.Join(args, " ") + ": " + output
}

// isAsDeclared asks kubectl, so that planner is not its own judge.
func (c auditedCluster) isAsDeclared(objects string) bool {
	c.write("declared.yaml", objects)
	cmd := exec.Command(testrig.Tool(c.t, ".tools/bin/kubectl"),
		"diff", "--server-side", "--field-manager=checker", "-f", c.path("declared.yaml"))
	cmd.Env = []string{"KUBECONFIG=" + c.path("kubeconfig"), "HOME=" + c.dir, "PATH=" + os.Getenv("PATH")}
	return cmd.Run() == nil
}
