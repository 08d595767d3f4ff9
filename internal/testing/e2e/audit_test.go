//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// An auditedServer is a real API server that logs every write. It has no controllers.
type auditedServer struct {
	plane *testrig.ControlPlane
	log   string
}

func startAuditedServer(t *testing.T) auditedServer {
	dir := testrig.WriteFiles(t, t.TempDir(), map[string]string{"policy.yaml": `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, verbs: [create, update, patch, delete, deletecollection]}]`})
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(t, err)
	log := filepath.Join(dir, "audit.log")
	plane := testrig.StartAPIServer(t, key, "--audit-policy-file="+filepath.Join(dir, "policy.yaml"), "--audit-log-path="+log)
	return auditedServer{plane, log}
}

// An auditedCluster is a spec whose every apply is compared with the server's log.
type auditedCluster struct {
	*cluster
	server auditedServer
}

// run is one case, with a spec of its own. The cases of one server must not run side by side.
func (s auditedServer) run(t *testing.T, name string, f func(t *testing.T, c auditedCluster)) {
	t.Run(name, func(t *testing.T) { f(t, auditedCluster{newExisting(t, s.plane), s}) })
}

// apply checks that the plan is shown, that exactly its writes are made, and that the next plan is empty. It returns the plan as text.
func (c auditedCluster) apply(flags ...string) string {
	c.t.Helper()
	text := c.ok("plan")
	start := len(c.writes())
	var event struct {
		Plan struct{ Changes []engine.Change }
	}
	first, _, _ := strings.Cut(c.ok(append([]string{"apply", "--yes", "-o", "json"}, flags...)...), "\n")
	testrig.Must(c.t, json.Unmarshal([]byte(first), &event))
	shown := map[string]engine.Change{}
	for _, change := range event.Plan.Changes {
		if change.Kind == "Object" {
			kind, place, _ := strings.Cut(change.Name, "/")
			resource, _ := meta.UnsafeGuessKindToResource(schema.ParseGroupKind(kind).WithVersion("v1"))
			shown[resource.GroupResource().String()+"/"+place] = change
		}
	}
	written := map[string]bool{}
	for _, write := range c.writes()[start:] {
		written[c.expectShown(write, shown, text)] = true
	}
	for pattern := range shown {
		if !written[pattern] {
			c.t.Fatalf("the plan shows a change to %s, and nothing wrote to it:\n%s", pattern, text)
		}
	}
	testrig.Contains(c.t, c.ok("plan", "--detailed-exitcode"), "No changes")
	return text
}

// expectShown returns the key of the change that a write makes.
func (c auditedCluster) expectShown(write auditv1.Event, shown map[string]engine.Change, plan string) string {
	c.t.Helper()
	object := write.ObjectRef
	name := path.Join(schema.GroupResource{Group: object.APIGroup, Resource: object.Resource}.String(), object.Namespace, object.Name)
	if object.Resource == "namespaces" {
		name = "namespaces/" + object.Name
	}
	bookkeeping := []string{"configmaps/kube-system/planner-" + c.name, "leases.coordination.k8s.io/kube-system/planner-" + c.name}
	if slices.Contains(bookkeeping, name) || (object.Resource == "secrets" && strings.HasPrefix(object.Name, "sh.helm.release.v1.")) {
		return ""
	}
	for pattern, change := range shown {
		if matches, _ := path.Match(pattern, name); !matches {
			continue
		}
		isDeleted := change.Action == engine.Replace || (change.Action == engine.Delete && !change.Orphan)
		if write.Verb != "delete" || isDeleted || strings.Contains(strings.Join(change.Notes, " "), "is deleted once") {
			return pattern
		}
	}
	c.t.Fatalf("the plan did not show the %s of %s:\n%s", write.Verb, name, plan)
	return ""
}

// writes returns all that planner has made so far. It first waits for a write of its own to be logged, since the log lags.
func (c auditedCluster) writes() []auditv1.Event {
	marker := "marker-" + strings.ToLower(rand.Text())
	c.kubectl("create", "configmap", marker, "--dry-run=server")
	var log string
	for deadline := time.Now().Add(time.Minute); !strings.Contains(log, marker); time.Sleep(10 * time.Millisecond) {
		log = readFile(c.t, c.server.log)
		if time.Now().After(deadline) {
			c.t.Fatal("the audit log has stopped")
		}
	}
	var writes []auditv1.Event
	for line := range strings.Lines(log) {
		var event auditv1.Event
		isWrite := strings.Contains(line, `"userAgent":"planner`) && !strings.Contains(line, "dryRun=")
		if !isWrite || json.Unmarshal([]byte(line), &event) != nil {
			continue
		}
		if event.ResponseStatus.Code < http.StatusMultipleChoices {
			writes = append(writes, event)
		}
	}
	return writes
}

// helm runs the real command in the spec's folder.
func (c *cluster) helm(args ...string) string {
	c.t.Helper()
	cmd := exec.Command(testrig.Tool(c.t, ".tools/bin/helm"), args...)
	cmd.Dir = c.dir
	cmd.Env = []string{"KUBECONFIG=" + c.path("kubeconfig"), "HOME=" + c.dir, "PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("helm %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// chart writes a chart in a folder of its name. Each file is a path and then its content.
func (c *cluster) chart(name string, files ...string) {
	c.write(name+"/Chart.yaml", "{apiVersion: v2, name: "+name+", version: 1.0.0}")
	for file := range slices.Chunk(files, 2) {
		c.write(name+"/"+file[0], file[1])
	}
}

// addon declares one release, in a namespace named after the spec. more are its other fields.
func (c *cluster) addon(chart, more string, objects ...string) {
	c.declare("  addons:\n    - {name: app, namespace: "+c.name+", chart: ./"+chart+", wait: false, "+more+"}", objects...)
}

// inOwn runs kubectl in the namespace that is named after the spec.
func (c *cluster) inOwn(args ...string) string {
	c.t.Helper()
	return c.kubectl(append([]string{"-n", c.name}, args...)...)
}

func (c *cluster) getOwn(path, what string) string {
	c.t.Helper()
	return c.get(path, "-n", c.name, what)
}
