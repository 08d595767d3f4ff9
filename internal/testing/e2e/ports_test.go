//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/planner/planner/internal/testing/testrig"
)

// portsInput has a pod that serves its emptyDir, and takes a second to note there that it was asked to stop.
const portsInput = `
  provider:
    local:
      egress: false
      preloadImages: [busybox.tar]
      ports:
        - {hostPort: %[1]d, nodePort: 8000}
        - {hostPort: %[1]d, nodePort: 30053, protocol: UDP}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, count: %[5]d}
    - {name: workers}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, selector: {app: web},
  ports: [{port: %[2]d, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: near}, spec: {type: LoadBalancer, selector: {app: web},
  externalTrafficPolicy: Local, ports: [{port: %[3]d, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: direct}, spec: {type: LoadBalancer, selector: {app: web},
  allocateLoadBalancerNodePorts: false, ports: [{port: %[4]d, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: names, namespace: kube-system}, spec: {type: LoadBalancer, selector: {k8s-app: kube-dns},
  ports: [{port: %[2]d, protocol: UDP, targetPort: 53, nodePort: 30053}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {volumes: [{name: data, emptyDir: {}}],
    containers: [{name: web, image: "localhost/busybox:test", ports: [{containerPort: 8080, hostPort: 8000}],
      volumeMounts: [{name: data, mountPath: /data}],
      command: [sh, -c, "trap 'sleep 1; echo clean >>/data/stops; exit' TERM; echo hello >/data/index.html; httpd -p 8080 -h /data;
        while true; do sleep 0.2; done"]}]}}}}
`

// A portsCluster has each way from the host into a cluster.
type portsCluster struct {
	*cluster
	chosen, web, near, direct uint16
}

func newPortsCluster(t *testing.T, controlPlanes int) *portsCluster {
	c := &portsCluster{chosen: testrig.FreePort(t), web: testrig.FreePort(t), near: testrig.FreePort(t), direct: testrig.FreePort(t)}
	c.cluster = newCluster(t, fmt.Sprintf(portsInput, c.chosen, c.web, c.near, c.direct, controlPlanes))
	return c
}

func (c *portsCluster) expectReachable() {
	c.t.Helper()
	for _, port := range []uint16{c.chosen, c.web, c.near, c.direct} {
		expectServed(c.t, port, "/", "hello")
	}
	expectNameServer(c.t, c.chosen)
	expectNameServer(c.t, c.web)
}

func TestPortsAndStop(t *testing.T) {
	t.Parallel()
	before := hostSettings(t)
	c := newPortsCluster(t, 1)

	c.step("a port in use is an error, and nothing is made", func(t *testing.T) {
		holdPort(t, c.chosen)
		holdPort(t, c.near)
		testrig.Contains(t, c.refused("apply", "--yes"),
			"cluster.yaml:10:", fmt.Sprintf("ports[0]: 127.0.0.1:%d/TCP is in use by the program", c.chosen),
			"cluster.yaml:20:", fmt.Sprintf("the Service default/near: 127.0.0.1:%d/TCP is in use", c.near))
		testrig.Equal(t, "what runs", testrig.Remains(t, c.name), nil)
		testrig.Contains(t, c.refused("stop"), "there is no cluster")
	})
	c.step("Services and chosen ports are reached on 127.0.0.1, and only there", func(t *testing.T) {
		c.converge()
		c.expectReachable()
		testrig.Equal(t, "the address", c.get("{.status.loadBalancer.ingress[0].ip}", "service/web"), "127.0.0.1")
		_, err := net.Dial("tcp4", fmt.Sprint("127.0.0.2:", c.web))
		testrig.Fails(t, err, "refused")
		testrig.Lacks(t, c.ssh("workers-1", "iptables -t nat -S KUBE-SERVICES"), "127.0.0.1")
		after := hostSettings(t)
		maps.DeleteFunc(after, func(name, _ string) bool { _, existed := before[name]; return !existed })
		testrig.Equal(t, "the host's settings", after, before)
	})
	c.step("another cluster is told who has the port", func(t *testing.T) {
		c.write("other.yaml", strings.Replace(c.read("cluster.yaml"), c.name, "other", 1))
		testrig.Contains(t, c.refused("plan", "-f", "other.yaml"), "is in use by the local cluster "+c.name)
	})
	c.step("a port changes, and the forwarder's rights are put back, with no machine replaced", func(t *testing.T) {
		machines, old := c.pids(), c.chosen
		c.chosen = testrig.FreePort(t)
		from, to := fmt.Sprint("hostPort: ", old), fmt.Sprint("hostPort: ", c.chosen)
		c.editAll([]string{from, to, from, to})
		c.kubectl("delete", "clusterrolebinding", "planner:ports")
		testrig.Contains(t, c.converge(), "local.Ports/host", "1 to create, 1 to update")
		c.expectReachable()
		expectClosed(t, old)
		testrig.Equal(t, "the machines", c.pids(), machines)
	})
	c.step("a chart's port is checked too", func(t *testing.T) {
		port := testrig.FreePort(t)
		holdPort(t, port)
		const service = "{apiVersion: v1, kind: Service, metadata: {name: late}, spec: {type: LoadBalancer, ports: [{port: %d}]}}"
		c.write("late/Chart.yaml", "{apiVersion: v2, name: late, version: 1.0.0}")
		c.write("late/templates/service.yaml", fmt.Sprintf(service, port))
		before := c.read("cluster.yaml")
		c.edit("  nodeGroups:", "  addons: [{name: late, namespace: default, chart: ./late}]\n  nodeGroups:")
		testrig.Contains(t, c.refused("apply", "--yes"), fmt.Sprintf("the Service default/late: 127.0.0.1:%d/TCP is in use", port))
		c.write("cluster.yaml", before)
	})
	c.step("a stopped cluster resumes in one apply, which also makes an edit", func(t *testing.T) {
		uids := c.get("{.items[*].metadata.uid}", "nodes,pods")
		apiServer, err := netip.ParseAddrPort(strings.TrimPrefix(strings.TrimSpace(c.ok("output", "apiServer")), "https://"))
		testrig.Must(t, err)
		c.stop()
		c.step("unless the API server's port is taken", func(t *testing.T) {
			holdPort(t, apiServer.Port())
			testrig.Contains(t, c.refused("apply", "--yes"), apiServer.String()+"/TCP is in use by the program")
			testrig.Equal(t, "what runs", testrig.Remains(t, c.name), nil)
		})
		expectClosed(t, c.web)
		c.ok("stop")
		c.write("cluster.yaml", c.read("cluster.yaml")+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: later}}\n")
		plan, _, err := c.run("plan")
		testrig.Fails(t, err, "exit status 1")
		testrig.Contains(t, plan, `"stopped" -> "running"`, "apply starts the cluster", "0 to create", "0 to replace, 0 to delete")
		c.resume()
		// The apply has waited for pods that really run, and not gone by their status from before the stop.
		restarts := c.get("{.items[*].status.containerStatuses[*].restartCount}", "-n", "kube-system", "pods", "-l", "k8s-app=kube-proxy")
		testrig.Equal(t, "the restarts of kube-proxy", restarts, "1 1")
		c.expectReachable()
		expectServed(t, c.web, "/stops", "clean")
		c.kubectl("get", "configmap/later")
		testrig.Equal(t, "the Nodes and pods", c.get("{.items[*].metadata.uid}", "nodes,pods"), uids)
	})
	c.step("a stop that is killed is finished by the next, and leaves a cluster to destroy", func(t *testing.T) {
		c.killStop()
		testrig.Contains(t, c.ok("status"), "stopping")
		c.stop()
	})
}

func TestPortsOutlastRolloutsAndThreeControlPlanesResume(t *testing.T) {
	testrig.Soak(t)
	c := newPortsCluster(t, 1)
	c.converge()

	c.step("the workers are replaced", func(*testing.T) {
		c.ok("apply", "--yes", "--replace", "workers")
		c.expectReachable()
	})
	c.step("the forwarder still sees Services after the CA's rotation", func(t *testing.T) {
		c.ok("rotate", "kubernetes-ca", "--to", "distrust", "--yes")
		old := c.direct
		c.direct = testrig.FreePort(t)
		c.edit(fmt.Sprint("port: ", old), fmt.Sprint("port: ", c.direct))
		testrig.Contains(t, c.converge(), "0 to create, 1 to update")
		c.expectReachable()
		expectClosed(t, old)
	})
	c.step("an apply undoes a stop that was killed", func(*testing.T) {
		c.killStop()
		c.resume()
		c.expectReachable()
	})
	c.step("three control planes resume together", func(t *testing.T) {
		c.edit("count: 1", "count: 3")
		c.converge()
		uids := c.get("{.items[*].metadata.uid}", "nodes")
		c.stop()
		c.resume()
		c.expectReachable()
		c.expectNodes("control-1", "control-2", "control-3", "workers-1")
		testrig.Equal(t, "the Nodes", c.get("{.items[*].metadata.uid}", "nodes"), uids)
	})
}

// stop stops the cluster, and checks that nothing of it runs.
func (c *cluster) stop() {
	c.t.Helper()
	memory, began := c.memory(), time.Now()
	_, progress, err := c.run("stop")
	if err != nil {
		c.t.Fatalf("planner stop: %v\n%s", err, progress)
	}
	c.t.Logf("stop took %s, and freed %d MiB", time.Since(began).Round(100*time.Millisecond), memory>>20)
	testrig.Lacks(c.t, progress, "could not be")
	testrig.Equal(c.t, "what still runs", testrig.Remains(c.t, c.name), nil)
	testrig.Contains(c.t, c.ok("status"), "stopped; `planner apply` starts it")
}

// killStop kills a stop once that has stopped the kubelets.
func (c *cluster) killStop() {
	c.t.Helper()
	cmd, _ := c.runUntil("stopping the pods", "stop")
	testrig.Must(c.t, cmd.Process.Kill())
	_ = cmd.Wait()
}

// resume starts a stopped cluster with one apply, which must make no machine.
func (c *cluster) resume() {
	c.t.Helper()
	began := time.Now()
	plan, progress, err := c.run("apply", "--yes", "--verbose")
	if err != nil {
		c.t.Fatalf("planner apply: %v\n%s%s", err, plan, progress)
	}
	c.t.Logf("resuming took %s:\n%s", time.Since(began).Round(100*time.Millisecond), progress)
	testrig.Contains(c.t, progress, "The cluster "+c.name+" is ready")
	testrig.Lacks(c.t, progress, "booting")
	c.ok("plan", "--detailed-exitcode")
}

// memory returns the proportional set size of the cluster's processes, in bytes.
func (c *cluster) memory() (total uint64) {
	for _, remain := range testrig.Remains(c.t, c.name) {
		var pid int
		if _, err := fmt.Sscanf(remain, "process /proc/%d", &pid); err != nil {
			continue
		}
		if process, err := procfs.NewProc(pid); err == nil {
			usage, _ := process.ProcSMapsRollup() // It may have ended since.
			total += usage.Pss
		}
	}
	return total
}

func onLoopback(port uint16) string { return "127.0.0.1:" + strconv.Itoa(int(port)) }

// holdPort takes a port until the test ends.
func holdPort(t *testing.T, port uint16) net.Listener {
	listener, err := net.Listen("tcp4", onLoopback(port))
	testrig.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// untilNil is for what takes a controller, or kube-proxy, a moment.
func untilNil(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// expectServed waits until a page on the host's loopback has a text.
func expectServed(t *testing.T, port uint16, path, want string) {
	t.Helper()
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	untilNil(t, func() error {
		response, err := client.Get("http://" + onLoopback(port) + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if err == nil && !strings.Contains(string(page), want) {
			return fmt.Errorf("port %d serves %q, and not %q", port, page, want)
		}
		return err
	})
}

func expectClosed(t *testing.T, port uint16) {
	t.Helper()
	untilNil(t, func() error {
		conn, err := net.Dial("tcp4", onLoopback(port))
		if errors.Is(err, syscall.ECONNREFUSED) {
			return nil
		}
		if err != nil {
			return err
		}
		return errors.Join(fmt.Errorf("port %d is still open", port), conn.Close())
	})
}

// expectNameServer waits until the cluster's DNS answers on a UDP port of the host's loopback.
func expectNameServer(t *testing.T, port uint16) {
	t.Helper()
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp4", onLoopback(port))
	}}
	untilNil(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		addresses, err := resolver.LookupHost(ctx, "kubernetes.default.svc.cluster.local.")
		if err == nil && !slices.Contains(addresses, "10.96.0.1") {
			return fmt.Errorf("port %d answers with %v", port, addresses)
		}
		return err
	})
}
