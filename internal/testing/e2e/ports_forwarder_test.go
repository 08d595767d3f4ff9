//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/providers/local/ports"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// startForwarder runs a forwarder with no more than its own rights. Every target is a server that tells the address that was dialled.
func startForwarder(t *testing.T, plane *testrig.ControlPlane, mappings ...ports.Mapping) (stop func()) {
	config := rest.CopyConfig(plane.Config)
	config.Impersonate.UserName = ports.User
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, address) }))
		t.Cleanup(server.Close)
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	nodes := func(context.Context) []ports.Node {
		return []ports.Node{{Name: "one", Address: netip.MustParseAddr("10.77.0.2")}}
	}
	forwarder := &ports.Forwarder{Kube: kubernetes.NewForConfigOrDie(config), Dial: dial, Nodes: nodes}
	ctx, cancel := context.WithCancel(t.Context())
	testrig.Must(t, forwarder.Open(ctx, mappings))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		forwarder.Run(ctx)
	}()
	return func() {
		cancel()
		<-ended
	}
}

func TestTheForwarderFollowsServices(t *testing.T) {
	t.Parallel()
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(t, err)
	plane := testrig.StartAPIServer(t, key)
	admin := kubernetes.NewForConfigOrDie(plane.Config)
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "ports"}, Rules: ports.Rights()}
	_, err = admin.RbacV1().ClusterRoles().Create(t.Context(), role, metav1.CreateOptions{})
	testrig.Must(t, err)
	plane.Run("create", "clusterrolebinding", "ports", "--clusterrole=ports", "--user="+ports.User)

	create := func(name string, port uint16, nodePort int32, class *string) {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{
			Type:              corev1.ServiceTypeLoadBalancer,
			LoadBalancerClass: class,
			Ports:             []corev1.ServicePort{{Port: int32(port), NodePort: nodePort}},
		}}
		_, err := admin.CoreV1().Services("default").Create(t.Context(), service, metav1.CreateOptions{})
		testrig.Must(t, err)
	}
	const hasAddress, hasNone = `{"ingress":[{"ip":"127.0.0.1","ipMode":"Proxy"}]}`, "{}"
	expectStatus := func(name, want string) {
		t.Helper()
		plane.Eventually(time.Minute, "<"+want+">", "get", "service", name, "-o", "jsonpath=<{.status.loadBalancer}>")
	}
	expectWarning := func(name, want string) {
		t.Helper()
		plane.Eventually(time.Minute, want, "get", "events", "--field-selector=type=Warning,involvedObject.name="+name)
	}
	patch := func(name, patch string, flags ...string) {
		plane.Run(append([]string{"patch", "service", name, "--type=merge", "-p", patch}, flags...)...)
	}

	shared, taken, chosen, others := testrig.FreePort(t), testrig.FreePort(t), testrig.FreePort(t), testrig.FreePort(t)
	holder := holdPort(t, taken)
	create("classed", others, 30001, new("example.test/balancer"))
	create("foreign", others, 30002, nil)
	patch("foreign", `{"status": {"loadBalancer": {"ingress": [{"hostname": "lb.test"}]}}}`, "--subresource=status")
	mapping := ports.Mapping{HostPort: chosen, NodePort: 80, Protocol: corev1.ProtocolTCP}
	stop := startForwarder(t, plane, mapping)
	expectServed(t, chosen, "/", "10.77.0.2:80")

	create("waiting", taken, 30003, nil)
	create("web", shared, 30004, nil)
	create("late", chosen, 30005, nil)
	expectStatus("web", hasAddress)
	expectServed(t, shared, "/", "10.77.0.2:30004")
	expectWarning("waiting", fmt.Sprintf("(process %d) on this host", os.Getpid()))
	expectWarning("late", fmt.Sprintf("127.0.0.1:%d/TCP is in use by spec.provider.local.ports", chosen))
	expectStatus("waiting", hasNone)
	expectStatus("classed", hasNone)
	expectStatus("foreign", `{"ingress":[{"hostname":"lb.test"}]}`)
	expectClosed(t, others)

	t.Log("a port that is freed is taken")
	testrig.Must(t, holder.Close())
	expectStatus("waiting", hasAddress)
	expectServed(t, taken, "/", "10.77.0.2:30003")

	t.Log("an older Service does not take a port from a younger one, even when the forwarder restarts")
	patch("waiting", fmt.Sprintf(`{"spec": {"ports": [{"port": %d, "nodePort": 30003}]}}`, shared))
	expectWarning("waiting", "is in use by the Service default/web")
	expectStatus("waiting", hasNone)
	expectClosed(t, taken)
	stop()
	defer startForwarder(t, plane, mapping)()
	expectServed(t, shared, "/", "10.77.0.2:30004")

	t.Log("the port passes on when its Service goes, and closes with the last")
	plane.Run("delete", "service", "web")
	expectStatus("waiting", hasAddress)
	expectServed(t, shared, "/", "10.77.0.2:30003")
	patch("waiting", `{"spec": {"type": "NodePort"}}`)
	expectClosed(t, shared)
}
