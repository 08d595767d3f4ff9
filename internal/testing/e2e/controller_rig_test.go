//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	apiv1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// startManagementPlane returns an API server that has planner's resource, and none of Flux's.
func startManagementPlane(t *testing.T) *testrig.ControlPlane {
	runtimelog.SetLogger(logr.New(runtimelog.NullLogSink{}))
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(t, err)
	plane := testrig.StartAPIServer(t, key)
	plane.Run("apply", "--server-side", "-f", testrig.Root("charts", "planner", "crds"))
	plane.Run("wait", "--for=condition=Established", "crd", "--all")
	return plane
}

// A tenant is a namespace with resources. Their clusters are on the same API server, and have their objects in that namespace.
// The resources have the label tenant, so that each test's controllers are shards of their own.
type tenant struct {
	*cluster
	kube client.Client
	// gate is the address by which the Secret named login reaches the API server.
	gate *writeGate
}

func newTenant(t *testing.T, plane *testrig.ControlPlane) *tenant {
	scheme := runtime.NewScheme()
	testrig.Must(t, corev1.AddToScheme(scheme))
	testrig.Must(t, apiv1.AddToScheme(scheme))
	kube, err := client.New(plane.Config, client.Options{Scheme: scheme})
	testrig.Must(t, err)
	n := &tenant{cluster: newExisting(t, plane), kube: kube, gate: startWriteGate(t, plane)}
	n.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.name}})
	n.setSecret("login", map[string]string{"kubeconfig": n.loginTo(n.gate.server)})
	return n
}

func (n *tenant) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.name, Name: name}
}

func (n *tenant) create(object client.Object) {
	n.t.Helper()
	testrig.Must(n.t, n.kube.Create(n.t.Context(), object))
}

func (n *tenant) put(object client.Object) {
	n.t.Helper()
	err := n.kube.Update(n.t.Context(), object)
	if apierrors.IsNotFound(err) {
		err = n.kube.Create(n.t.Context(), object)
	}
	testrig.Must(n.t, err)
}

func (n *tenant) setSecret(name string, data map[string]string) {
	n.put(&corev1.Secret{ObjectMeta: n.meta(name), StringData: data})
}

// loginTo returns a kubeconfig with the administrator's token.
func (n *tenant) loginTo(server *httptest.Server) string {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	content, err := clientcmd.Write(clientapi.Config{
		Clusters:  map[string]*clientapi.Cluster{"test": {Server: server.URL, CertificateAuthorityData: authority}},
		AuthInfos: map[string]*clientapi.AuthInfo{"test": {Token: n.plane.Config.BearerToken}},
		Contexts:  map[string]*clientapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
	})
	testrig.Must(n.t, err)
	return string(content)
}

// setting returns a ConfigMap for a spec.
func (n *tenant) setting(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {value: %q}}", name, n.name, value)
}

// valueOf returns what such a ConfigMap holds in the cluster, or "" if it is absent.
func (n *tenant) valueOf(name string) string {
	var live corev1.ConfigMap
	testrig.Must(n.t, client.IgnoreNotFound(n.kube.Get(n.t.Context(), client.ObjectKey{Namespace: n.name, Name: name}, &live)))
	return live.Data["value"]
}

func (n *tenant) expectValue(name, want string) {
	n.t.Helper()
	testrig.Equal(n.t, "the value of "+name, n.valueOf(name), want)
}

func (n *tenant) tamper(name string) {
	n.patch(&corev1.ConfigMap{ObjectMeta: n.meta(name)}, "data: {value: tampered}")
}

// specOf returns the spec of a cluster whose name no other tenant uses.
func (n *tenant) specOf(cluster string, objects ...string) string {
	head := fmt.Sprintf("apiVersion: planner/v1\nkind: Cluster\nmetadata: {name: %s-%s}\n", n.name, cluster)
	head += "spec:\n  provider: {existing: {kubeconfig: kubeconfig, context: test}}"
	return strings.Join(append([]string{head}, objects...), "\n---\n") + "\n"
}

// setInput writes the ConfigMap that a resource of that name reads.
func (n *tenant) setInput(name string, objects ...string) {
	n.setSpec(name, n.specOf(name, objects...))
}

func (n *tenant) setSpec(name, spec string) {
	n.put(&corev1.ConfigMap{ObjectMeta: n.meta(name + "-input"), Data: map[string]string{"cluster.yaml": spec}})
}

// add creates a resource. more is YAML, with the fields of its spec that differ from the usual.
func (n *tenant) add(name, more string) {
	n.t.Helper()
	resource := &apiv1.PlannedCluster{ObjectMeta: n.meta(name)}
	resource.Labels = map[string]string{"tenant": n.name}
	resource.Spec.SourceRef = apiv1.SourceReference{Kind: apiv1.ConfigMap, Name: name + "-input"}
	resource.Spec.Credentials.SecretRefs = []apiv1.Reference{{Name: "login"}}
	testrig.Must(n.t, yaml.UnmarshalStrict([]byte(more), &resource.Spec))
	n.create(resource)
}

func (n *tenant) patch(object client.Object, change string) {
	n.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(change))
	testrig.Must(n.t, err)
	testrig.Must(n.t, n.kube.Patch(n.t.Context(), object, client.RawPatch(types.MergePatchType, data)))
}

func (n *tenant) change(name, change string) {
	n.t.Helper()
	n.patch(&apiv1.PlannedCluster{ObjectMeta: n.meta(name)}, change)
}

func (n *tenant) approve(name, id string) { n.change(name, "spec: {approvedPlan: "+id+"}") }

func (n *tenant) remove(name string) {
	testrig.Must(n.t, n.kube.Delete(n.t.Context(), &apiv1.PlannedCluster{ObjectMeta: n.meta(name)}))
}

// A seenResource is a resource as a test has read it.
type seenResource struct{ apiv1.PlannedCluster }

func (s seenResource) condition(conditionType string) metav1.Condition {
	if found := meta.FindStatusCondition(s.Status.Conditions, conditionType); found != nil {
		return *found
	}
	return metav1.Condition{}
}

func (s seenResource) ready() metav1.Condition { return s.condition(apiv1.ReadyCondition) }

func (n *tenant) see(name string) (seen seenResource) {
	n.t.Helper()
	testrig.Must(n.t, n.kube.Get(n.t.Context(), client.ObjectKey{Namespace: n.name, Name: name}, &seen.PlannedCluster))
	return seen
}

// waitFor fails the test with what look last returned, unless that reports true in time.
func waitFor(t *testing.T, what string, look func() (seen string, ok bool)) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		seen, ok := look()
		if ok {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s:\n%s", what, seen)
		}
	}
}

// awaitThat returns a resource once its status is of its present spec, and passes a check.
func (n *tenant) awaitThat(name, what string, check func(seenResource) bool) (seen seenResource) {
	n.t.Helper()
	waitFor(n.t, name+" "+what, func() (string, bool) {
		seen = n.see(name)
		status, _ := yaml.Marshal(seen.Status)
		return string(status), seen.Status.ObservedGeneration == seen.Generation && check(seen)
	})
	return seen
}

func (n *tenant) await(name, reason string) seenResource {
	n.t.Helper()
	return n.awaitThat(name, "to be "+reason, func(seen seenResource) bool { return seen.ready().Reason == reason })
}

// replan asks for a plan as `flux reconcile` would, and returns the resource once that has been made.
func (n *tenant) replan(name string) seenResource {
	n.t.Helper()
	request := rand.Text()
	n.change(name, "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: "+request+"}}")
	return n.awaitThat(name, "to be planned", func(seen seenResource) bool { return seen.Status.LastHandledReconcileAt == request })
}

// awaitNewPlan returns the plan that waits for approval, once that is another than the one given.
func (n *tenant) awaitNewPlan(name, oldID string) *apiv1.Plan {
	n.t.Helper()
	return n.awaitThat(name, "to have a new plan", func(seen seenResource) bool {
		return seen.ready().Reason == apiv1.AwaitingApprovalReason && seen.Status.Plan.ID != oldID
	}).Status.Plan
}

func (n *tenant) awaitValue(name, want string) {
	n.t.Helper()
	waitFor(n.t, name+" to be "+want, func() (string, bool) {
		value := n.valueOf(name)
		return value, value == want
	})
}

// published returns the tenant's resources and Events.
func (n *tenant) published() string {
	var resources apiv1.PlannedClusterList
	var events corev1.EventList
	testrig.Must(n.t, n.kube.List(n.t.Context(), &resources, client.InNamespace(n.name)))
	testrig.Must(n.t, n.kube.List(n.t.Context(), &events, client.InNamespace(n.name)))
	text, err := json.Marshal([]runtime.Object{&resources, &events})
	testrig.Must(n.t, err)
	return string(text)
}

func (n *tenant) awaitEvents(reasons ...string) {
	n.t.Helper()
	waitFor(n.t, fmt.Sprint("the Events ", reasons), func() (string, bool) {
		var events corev1.EventList
		testrig.Must(n.t, n.kube.List(n.t.Context(), &events, client.InNamespace(n.name)))
		missing := slices.DeleteFunc(slices.Clone(reasons), func(reason string) bool {
			return slices.ContainsFunc(events.Items, func(event corev1.Event) bool { return event.Reason == reason })
		})
		return fmt.Sprint("missing: ", missing), len(missing) == 0
	})
}

// A replica is a process of `planner controller`.
type replica struct {
	t                        *testing.T
	cmd                      *exec.Cmd
	logFile, metrics, health string
}

// startReplica starts a controller for the tenant's resources, unless the flags have another selector.
func (n *tenant) startReplica(flags ...string) *replica {
	t := n.t
	output, err := os.CreateTemp(n.dir, "log")
	testrig.Must(t, err)
	defer output.Close()
	address := func() string { return fmt.Sprint("127.0.0.1:", testrig.FreePort(t)) }
	r := &replica{t: t, logFile: output.Name(), metrics: address(), health: address()}
	r.cmd = n.command(append([]string{
		"controller", "--kubeconfig=kubeconfig", "--log-level=debug", "--watch-label-selector=tenant=" + n.name,
		"--metrics-addr=" + r.metrics, "--health-addr=" + r.health,
	}, flags...)...)
	r.cmd.Env = append(r.cmd.Env, "AWS_EC2_METADATA_DISABLED=true")
	r.cmd.Stdout, r.cmd.Stderr = output, output
	testrig.Must(t, r.cmd.Start())
	t.Cleanup(func() {
		r.kill()
		if text := r.log(); t.Failed() {
			t.Logf("the controller's log ends with:\n%s", text[max(0, len(text)-4000):])
		}
	})
	r.awaitPage(r.health+"/readyz", "ok")
	return r
}

func (r *replica) kill() { _, _ = r.cmd.Process.Kill(), r.cmd.Wait() }

func (r *replica) log() string {
	text, err := os.ReadFile(r.logFile)
	testrig.Must(r.t, err)
	return string(text)
}

// awaitPage returns a page once it has a text.
func (r *replica) awaitPage(address, want string) (page string) {
	r.t.Helper()
	waitFor(r.t, address+" to have "+want, func() (string, bool) {
		response, err := http.Get("http://" + address)
		if err != nil {
			return err.Error(), false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		page = string(body)
		return page, response.StatusCode == http.StatusOK && strings.Contains(page, want)
	})
	return page
}

func (r *replica) awaitMetric(want string) string {
	r.t.Helper()
	return r.awaitPage(r.metrics+"/metrics", want)
}

// A writeGate stands before an API server. It counts the writes to each object, and can hold those to some.
type writeGate struct {
	server *httptest.Server

	mutex  sync.Mutex
	writes map[string]int
	// held has a channel for each name that is held, and waiting counts the requests that wait for it.
	held    map[string]chan struct{}
	waiting map[string]int
}

func startWriteGate(t *testing.T, plane *testrig.ControlPlane) *writeGate {
	g := &writeGate{writes: map[string]int{}, held: map[string]chan struct{}{}, waiting: map[string]int{}}
	next := proxyTo(t, plane)
	g.server = startHTTP2(t, func(w http.ResponseWriter, r *http.Request) {
		isWrite := r.Method != http.MethodGet && !r.URL.Query().Has("dryRun")
		if !isWrite || g.admit(r) {
			next.ServeHTTP(w, r)
		}
	})
	return g
}

func proxyTo(t *testing.T, plane *testrig.ControlPlane) *httputil.ReverseProxy {
	target, err := url.Parse(plane.Config.Host)
	testrig.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // A controller that is killed leaves requests behind.
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(plane.Config))
	testrig.Must(t, err)
	return proxy
}

func startHTTP2(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// admit reports false for a write whose sender has gone while it was held.
func (g *writeGate) admit(r *http.Request) bool {
	name := path.Base(r.URL.Path)
	count := func(counts map[string]int, by int) chan struct{} {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		counts[name] += by
		return g.held[name]
	}
	opened := count(g.waiting, 1)
	defer count(g.waiting, -1)
	if opened != nil {
		select {
		case <-opened:
		case <-r.Context().Done():
			return false
		}
	}
	count(g.writes, 1)
	return true
}

// hold keeps the writes to the objects of a name waiting, until release is called.
func (g *writeGate) hold(name string) (release func()) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	opened := make(chan struct{})
	g.held[name] = opened
	return func() { close(opened) }
}

func (g *writeGate) awaitWaiting(t *testing.T, name string, want int) {
	t.Helper()
	waitFor(t, fmt.Sprintf("%d writes to %s to wait", want, name), func() (string, bool) {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		return fmt.Sprint(g.waiting), g.waiting[name] == want
	})
}

func (g *writeGate) writesTo(name string) int {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.writes[name]
}
