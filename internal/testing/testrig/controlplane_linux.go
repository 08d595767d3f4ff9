package testrig

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/state/pki"
)

// A ControlPlane is a real etcd, API server and controller manager on loopback, with no nodes.
type ControlPlane struct {
	Kubectl
	// Kubeconfig has one context, named test.
	Kubeconfig string
	Config     *rest.Config
	dir        string
	processes  []*os.Process
}

// StartControlPlane returns a control plane that is ready, has Flux's kinds, and stops when the test ends.
func StartControlPlane(t testing.TB) *ControlPlane {
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	Must(t, err)
	p := StartAPIServer(t, key)
	p.Run("apply", "--server-side", "-f", Tool(t, ".tools/flux-crds"))
	p.Run("wait", "--for=condition=Established", "crd", "--all")
	p.start("kube-controller-manager", "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=500", "--kube-api-burst=500")
	p.Eventually(2*time.Minute, "default", "get", "serviceaccounts", "-o", "name")
	return p
}

// StartAPIServer returns a control plane with no controllers, whose API server has more flags.
func StartAPIServer(t testing.TB, serviceAccountKey string, flags ...string) *ControlPlane {
	p := &ControlPlane{dir: t.TempDir()}
	p.Kubeconfig = p.path("kubeconfig")
	p.Kubectl = NewKubectl(t, p.Kubeconfig)
	token := rand.Text()
	etcd := fmt.Sprint("http://127.0.0.1:", FreePort(t))
	peer := fmt.Sprint("http://127.0.0.1:", FreePort(t))
	port := fmt.Sprint(FreePort(t))
	Must(t, errors.Join(
		os.WriteFile(p.path("sa.key"), []byte(serviceAccountKey), 0o600),
		os.WriteFile(p.path("tokens"), []byte(token+",admin,admin,system:masters\n"), 0o600),
	))
	p.start("etcd", "--unsafe-no-fsync", "--data-dir=etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	common := []string{
		"--etcd-servers=" + etcd,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port=" + port,
		"--enable-aggregator-routing", // Without it, a chart's webhook would be looked up in the host's DNS, and called outside the test.
		"--endpoint-reconciler-type=none",
		"--cert-dir=.",
		"--token-auth-file=tokens",
		"--authorization-mode=RBAC",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-key-file=sa.key",
		"--service-account-signing-key-file=sa.key",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--allow-privileged",
	}
	p.start("kube-apiserver", append(common, flags...)...)
	server := &clientapi.Cluster{Server: "https://127.0.0.1:" + port, CertificateAuthority: p.path("apiserver.crt")}
	Must(t, clientcmd.WriteToFile(clientapi.Config{
		Clusters:       map[string]*clientapi.Cluster{"test": server},
		AuthInfos:      map[string]*clientapi.AuthInfo{"admin": {Token: token}},
		Contexts:       map[string]*clientapi.Context{"test": {Cluster: "test", AuthInfo: "admin"}},
		CurrentContext: "test",
	}, p.Kubeconfig))
	p.Eventually(2*time.Minute, "readyz check passed", "get", "--raw=/readyz?verbose")
	var err error
	p.Config, _, err = kubeapi.FromKubeconfig(p.Kubeconfig, "")
	Must(t, err)
	return p
}

// StartKustomizeController runs Flux's controller. It needs no source-controller, if a source's status names an artifact.
func (p *ControlPlane) StartKustomizeController() {
	p.start("kustomize-controller", "--health-addr=127.0.0.1:0", "--metrics-addr=0", "--requeue-dependency=1s", "--concurrent=8")
}

func (p *ControlPlane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *ControlPlane) start(program string, args ...string) {
	process := StartServer(p.t, p.dir, []string{"KUBECONFIG=" + p.Kubeconfig}, program, args...)
	p.processes = append(p.processes, process)
}

// CPUTime returns how much etcd, the API server and any controllers have used together.
func (p *ControlPlane) CPUTime() (used time.Duration) {
	for _, process := range p.processes {
		used += CPUTime(p.t, process)
	}
	return used
}
