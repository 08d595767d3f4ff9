//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/testing/testrig"
)

const (
	// managerAddress is where the datacenter sees the manager's connections come from. It is reserved for tests of equipment.
	managerAddress = "198.19.0.2"
	// assetsClaim offers a folder of the machine as a claim, since a restricted pod cannot have a hostPath volume of its own.
	assetsClaim = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: assets},
  spec: {capacity: {storage: 2Gi}, accessModes: [ReadOnlyMany], hostPath: {path: /assets}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: assets, namespace: ` + controllerNamespace + `},
  spec: {volumeName: assets, storageClassName: "", accessModes: [ReadOnlyMany], resources: {requests: {storage: 2Gi}}}}`
	edgeResource = `{apiVersion: planner.planner.github.io/v1, kind: PlannedCluster, metadata: {name: edge},
  spec: {sourceRef: {kind: ConfigMap, name: edge}, interval: 15s, credentials: {secretRefs: [{name: edge}]}}}`
	edgeSettings   = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}, data: {greeting: Welcome}}`
	bucketSecret   = "the-buckets-secret-key"
	waitingForLock = "The lock is held by"
)

// TestThePodKeepsAHetznerCluster has two real clusters: a local one with two replicas of the controller, and the one that they make.
func TestThePodKeepsAHetznerCluster(t *testing.T) {
	testrig.Soak(t)
	allowed := "[" + hetznerrig.Operator + ", " + managerAddress + "/32]"
	edge := newHetznerCluster(t, noControllers, "apiAccess: "+allowed, oneOfEach)
	edge.edit("sshAccess: ["+hetznerrig.Operator+"]", "sshAccess: "+allowed)
	assets, err := filepath.EvalSymlinks(edge.assets)
	testrig.Must(t, err)
	m := newManager(t, fmt.Sprintf("mounts: [{hostPath: %q, machinePath: /assets, readOnly: true}]", assets))
	defer m.explainFailure()
	// Both clusters' helpers must fail the step that is running.
	step := func(name string, f func(t *testing.T)) {
		m.step(name, func(inner *testing.T) {
			edge.t = inner
			defer func() { edge.t = t }()
			f(inner)
		})
	}

	// The pod gets these two services at an address of the datacenter's internet, as it would get the real ones.
	public, _, _ := strings.Cut(hetznerrig.Operator, "/")
	api := &killingAPI{project: edge.Project, killed: make(chan error, 1)}
	endpoint := edge.Serve(public, api)
	store := "s3://clusters?region=eu-west-1&endpoint=" + edge.Serve(public, httputil.NewSingleHostReverseProxy(testrig.StartMoto(t)))
	edge.ok("store", "create", store)
	edge.write("cluster.yaml", edge.read("cluster.yaml")+"  store: "+store+"\n---\n"+edgeSettings+"\n")

	var first v1.Plan
	step("planner installs the controller, which plans the cluster and waits", func(t *testing.T) {
		m.install("replicas: 2, assetsVolume: {persistentVolumeClaim: {claimName: assets}}", assetsClaim)
		m.connectTo(edge.Datacenter)
		m.kubectl("create", "configmap", "edge", "--from-file", edge.path("cluster.yaml"))
		m.kubectl("create", "secret", "generic", "edge",
			"--from-literal=HCLOUD_TOKEN="+hetznerrig.Token, "--from-literal=HCLOUD_ENDPOINT="+endpoint,
			"--from-literal=AWS_ACCESS_KEY_ID=the-buckets-key", "--from-literal=AWS_SECRET_ACCESS_KEY="+bucketSecret)
		m.write("edge.yaml", edgeResource)
		m.kubectl("apply", "--filename=edge.yaml")
		first = m.awaitPlan("edge")
		testrig.Contains(t, first.Text, "hetzner.Network/", "ConfigMap/default/settings")
		m.expectStillWaiting("edge", first)
		testrig.Equal(t, "the project", edge.Inventory(), nil)
	})

	step("the leader is killed between the making of a server and its reply", func(t *testing.T) {
		api.victim.Store(int64(m.processOf(m.leaders()[0])))
		m.approve("edge", first)
		select {
		case err := <-api.killed:
			testrig.Must(t, err)
		case <-time.After(10 * time.Minute):
			t.Fatal("the controller has made no server")
		}
		testrig.Equal(t, "the plan that was being applied", m.status("edge").Applying.ID, first.ID)
	})

	step("its successor is stopped in turn, while the control plane starts", func(t *testing.T) {
		// It first waits until the dead leader's two locks have run out: the election's, and the store's.
		m.eventually("Resuming the plan "+first.ID, "get", "plannedcluster/edge", "--output=wide")
		for deadline := time.Now().Add(10 * time.Minute); !edge.isOpen("edge-control-1", 22); time.Sleep(time.Second) {
			if time.Now().After(deadline) {
				t.Fatal("the control plane has not booted")
			}
		}
		testrig.Contains(t, edge.refused("apply", "--yes"), "the cluster is locked by")
		leader := m.leaders()[0]
		testrig.Contains(t, m.kubectl("--namespace", controllerNamespace, "logs", leader), waitingForLock)
		testrig.Equal(t, "the plan that is being applied", m.status("edge").Applying.ID, first.ID)
		m.kubectl("--namespace", controllerNamespace, "delete", "pod", leader)
	})

	step("the apply is finished on the first approval, with no duplicate", func(t *testing.T) {
		m.awaitApplied("edge", first, 15*time.Minute)
		// The server that was never started is deleted and made again. The one that was booting carries on.
		testrig.Equal(t, "the servers that were made", api.made.Load(), 3)
		testrig.Equal(t, "whether there were ever more than two", api.hadThree.Load(), false)
		testrig.Equal(t, "the servers", slices.Sorted(maps.Keys(edge.Servers())), []string{"edge-control-1", "edge-web-1"})
		testrig.Lacks(t, m.published(), waitingForLock) // A pod that is stopped frees the lock.
		testrig.Contains(t, edge.ok("plan", "--detailed-exitcode"), "No changes")
		edge.ok("kubeconfig", "--out", "kubeconfig")
		edge.expectNodes("edge-control-1", "edge-web-1")
		edge.expectPodsToTalk("edge-web-1", "edge-control-1")
	})

	step("drift that is made with kubectl is reported, and repaired once that is approved", func(t *testing.T) {
		greeting := func() string { return edge.get("{.data.greeting}", "configmap/settings") }
		edge.kubectl("patch", "configmap/settings", "--patch", "data: {greeting: Closed}")
		plan := m.awaitPlan("edge")
		testrig.Contains(t, plan.Text, `"Closed" -> "Welcome"`)
		m.expectStillWaiting("edge", plan)
		testrig.Equal(t, "the greeting", greeting(), "Closed")
		m.approve("edge", plan)
		m.awaitApplied("edge", plan, 5*time.Minute)
		testrig.Equal(t, "the greeting", greeting(), "Welcome")
		testrig.Lacks(t, m.published(), hetznerrig.Token, bucketSecret, "PRIVATE KEY")
		testrig.Lacks(t, m.kubectl("get", "pods", "--namespace", controllerNamespace, "--output=yaml"), "OOMKilled")
	})

	step("deleting the resource leaves the cluster, which the command line can destroy", func(t *testing.T) {
		m.kubectl("delete", "plannedcluster/edge")
		testrig.Contains(t, edge.ok("plan", "--detailed-exitcode"), "No changes")
		edge.ok("destroy", "--yes")
		testrig.Equal(t, "the project", edge.Inventory(), nil)
	})
}

// connectTo lays a cable from the manager's router to a datacenter's internet, and hides the manager's pods behind one address.
// Both ends are namespaces of the test's, so the host's routes and firewall stay as they are.
func (m manager) connectTo(d *hetznerrig.Datacenter) {
	m.t.Helper()
	const gateway = "198.19.0.1"
	testrig.Must(m.t, d.Run(fmt.Sprintf(`ip link add manager type veth peer name internet netns %s
		ip address add %s/30 dev manager
		ip link set manager up`, m.router(), gateway)))
	script := fmt.Sprintf(`ip address add %[1]s/30 dev internet
		ip link set internet up
		ip route add %[2]s via %[3]s
		iptables -t nat -A POSTROUTING -o internet -j SNAT --to-source %[1]s`, managerAddress, hetznerrig.Internet.Nodes, gateway)
	if output, err := exec.Command("nsenter", "--net="+m.router(), "sh", "-ec", script).CombinedOutput(); err != nil {
		m.t.Fatalf("%s: %v: %s", script, err, output)
	}
}

// processOf returns the ID that a pod's controller has on this host. It finds that among the processes in the container's cgroup.
func (m manager) processOf(pod string) int {
	m.t.Helper()
	address := m.get("{.status.containerStatuses[0].containerID}", "--namespace", controllerNamespace, "pod", pod)
	container := strings.TrimPrefix(address, "containerd://")
	remains := testrig.Remains(m.t, m.name)
	found := slices.IndexFunc(remains, func(entry string) bool {
		fields := strings.Fields(entry)
		isController := fields[0] == "process" && len(fields) > 3 && fields[3] == "controller"
		return isController && strings.Contains(readFile(m.t, fields[1]+"/cgroup"), container)
	})
	if container == "" || found < 0 {
		m.t.Fatalf("no process of %s is the container %q", m.name, container)
	}
	id, err := strconv.Atoi(filepath.Base(strings.Fields(remains[found])[1]))
	testrig.Must(m.t, err)
	return id
}

// A killingAPI is a project's API. When it has made its first server, it kills a process before that can hear of it.
type killingAPI struct {
	project *hetznerrig.Project
	victim  atomic.Int64
	killed  chan error
	// made counts the requests to make a server. hadThree says whether three have ever been there at once.
	made     atomic.Int64
	hadThree atomic.Bool
}

func (k *killingAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isCreate := r.Method == http.MethodPost && r.URL.Path == "/servers"
	if !isCreate || k.made.Add(1) > 1 {
		k.project.ServeHTTP(w, r)
		if len(k.project.Servers()) > 2 {
			k.hadThree.Store(true)
		}
		return
	}
	k.project.ServeHTTP(httptest.NewRecorder(), r)
	if victim := int(k.victim.Load()); victim > 0 {
		k.killed <- syscall.Kill(victim, syscall.SIGKILL)
	}
	panic(http.ErrAbortHandler)
}
