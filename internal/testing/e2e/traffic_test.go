//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planner/planner/internal/testing/testrig"
)

// calledService is a Service that is fit to be rolled, and a pod that calls it by name and reports each result to %s.
const calledService = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {terminationGracePeriodSeconds: 6, containers: [{name: web,
    image: "localhost/busybox:test", command: [sh, -c, "echo served >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"],
    readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: caller}, spec: {selector: {matchLabels: {app: caller}},
  template: {metadata: {labels: {app: caller}}, spec: {
  terminationGracePeriodSeconds: 2, containers: [{name: caller, image: "localhost/busybox:test", command: [sh, -c,
    'while sleep 0.2; do wget -qO- --post-data "$(timeout 10 wget -qO- http://web.default.svc.cluster.local. 2>&1)" %s; done']}]}}}}
`

// A tally is what one client has seen.
type tally struct {
	good     int
	failures []string
}

// traffic is two clients of a local cluster: one writes through its load balancer every 200 ms, and one calls a Service.
type traffic struct {
	c *cluster

	mutex         sync.Mutex
	kube          kubernetes.Interface
	acknowledged  []string
	writes, calls tally
}

func (c *cluster) startTraffic(whole *testing.T) *traffic {
	tr := &traffic{c: c}
	tr.login()
	// Every pod can reach the test at the address of the cluster's router.
	listener := testrig.ListenIn(whole, c.path("local", c.name, "netns"), "10.77.0.1:0")
	server := &http.Server{Handler: tr, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	c.kubectl("create", "namespace", "writes")
	c.runPods(fmt.Sprintf(calledService, "http://"+listener.Addr().String()))
	c.kubectl("rollout", "status", "deployment/web", "--timeout=3m")
	tr.awaitCalls()

	ctx, stop := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	writers.Go(func() {
		for n, ticks := 0, time.Tick(200*time.Millisecond); ctx.Err() == nil; n++ {
			<-ticks
			writers.Go(func() { tr.write(ctx, fmt.Sprint("write-", n)) })
		}
	})
	whole.Cleanup(func() {
		stop()
		writers.Wait()
		_ = server.Close()
	})
	tr.take()
	return tr
}

// login has the writer go on with a new kubeconfig.
func (tr *traffic) login() {
	tr.c.ok("kubeconfig", "--out", "kubeconfig")
	config, err := clientcmd.BuildConfigFromFlags("", tr.c.path("kubeconfig"))
	testrig.Must(tr.c.t, err)
	config.QPS = -1
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	tr.kube = kubernetes.NewForConfigOrDie(config)
}

func (tr *traffic) write(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	tr.mutex.Lock()
	kube := tr.kube
	tr.mutex.Unlock()
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := kube.CoreV1().ConfigMaps("writes").Create(ctx, object, metav1.CreateOptions{})
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	tr.writes.add(err == nil, fmt.Sprint(err))
	if err == nil {
		tr.acknowledged = append(tr.acknowledged, name)
	}
}

// ServeHTTP takes the caller's reports.
func (tr *traffic) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	if answer, err := io.ReadAll(r.Body); err == nil {
		tr.mutex.Lock()
		defer tr.mutex.Unlock()
		tr.calls.add(string(answer) == "served", r.RemoteAddr+" got "+string(answer))
	}
}

func (t *tally) add(isGood bool, otherwise string) {
	if isGood {
		t.good++
	} else {
		t.failures = append(t.failures, time.Now().Format("15:04:05.000 ")+otherwise)
	}
}

// awaitCalls returns once the Service has answered a few more times.
func (tr *traffic) awaitCalls() {
	tr.c.t.Helper()
	calls := func() tally {
		tr.mutex.Lock()
		defer tr.mutex.Unlock()
		return tr.calls
	}
	for enough, deadline := calls().good+10, time.Now().Add(4*time.Minute); calls().good < enough; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			tr.c.t.Fatalf("the Service does not answer: %v", calls().failures)
		}
	}
}

// take returns what the clients have seen since it was last called.
func (tr *traffic) take() (writes, calls tally, acknowledged []string) {
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	writes, calls, acknowledged = tr.writes, tr.calls, tr.acknowledged
	tr.writes, tr.calls, tr.acknowledged = tally{}, tally{}, nil
	return writes, calls, acknowledged
}

// audit checks that the Service answers and that no acknowledged write is lost. It logs the counts, and returns the calls that failed.
func (tr *traffic) audit() (failedCalls []string) {
	t := tr.c.t
	t.Helper()
	tr.awaitCalls()
	writes, calls, acknowledged := tr.take()
	t.Logf("%d of %d writes and %d of %d calls failed\n%s",
		len(writes.failures), len(writes.failures)+writes.good, len(calls.failures), len(calls.failures)+calls.good,
		strings.Join(slices.Concat(writes.failures[:min(20, len(writes.failures))], calls.failures[:min(20, len(calls.failures))]), "\n"))
	stored := strings.Fields(tr.c.kubectl("-n", "writes", "get", "configmaps", "-o", "jsonpath={.items[*].metadata.name}"))
	if len(acknowledged) == 0 {
		t.Fatal("no write was acknowledged")
	}
	lost := slices.DeleteFunc(acknowledged, func(name string) bool { return slices.Contains(stored, name) })
	testrig.Equal(t, "the acknowledged writes that are lost", lost, []string{})
	return calls.failures
}
