//go:build e2e && linux

package speed

import (
	"context"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/watch"
	clientapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// policies bring a cluster's Namespace and its three services to 20 objects, of nine kinds.
const policies = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: owners, namespace: SPACE}, data: {team: shop}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader, namespace: SPACE},
  rules: [{apiGroups: [apps], resources: [deployments], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader, namespace: SPACE},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: web, namespace: SPACE}]}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed, namespace: SPACE},
  spec: {podSelector: {}, policyTypes: [Ingress]}}
`

const (
	fleetNamespace = "fleet"
	// One cluster in so many has drifted.
	driftEvery = 50
)

// A fleet is existing clusters that share the rig's API server, which also holds their resources.
type fleet struct {
	rig
	client client.WithWatch
	// Each cluster has its own certificate from signer, and so its own connection, as clusters that are apart would.
	signer pki.Signer
	// reasons has the reason that the Drifted condition of each cluster that can be reached must get.
	reasons map[string]string
	silent  []string
}

// BenchmarkController times a new controller from its start until every resource says whether its cluster has drifted.
// That is the costliest pass, since it makes every connection and writes every status.
func BenchmarkController(b *testing.B) {
	f := newFleet(b)
	f.grow(100)
	hundred := f.measure("100")
	f.grow(1000)
	thousand := f.measure("1000")
	f.addSilent(10)
	held := f.measure("1000 and 10 unreachable")
	if hundred.wall == 0 || thousand.wall == 0 || held.wall == 0 { // The pattern has left one out.
		return
	}
	times := func(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }
	fmt.Printf("1000 against 100: %.1f times the wall time, %.1f times the controller's CPU, %.1f times the server's CPU\n",
		times(thousand.wall, hundred.wall), times(thousand.cpu, hundred.cpu), times(thousand.serverCPU, hundred.serverCPU))
	fmt.Printf("with 10 unreachable: %.2f times the wall time\n", times(held.wall, thousand.wall))
}

func newFleet(b *testing.B) *fleet {
	authority, key, err := pki.Generate(pki.Authority, "clients", time.Now())
	testrig.Must(b, err)
	dir := testrig.WriteFiles(b, b.TempDir(), map[string]string{"ca.crt": authority.Public})
	f := &fleet{
		rig:     newRig(b, "--client-ca-file="+filepath.Join(dir, "ca.crt")),
		signer:  pki.Signer{Bundle: authority.Public, Key: key},
		reasons: map[string]string{},
	}
	f.plane.Run("apply", "--server-side", "-f", testrig.Root("charts/planner/crds"))
	f.plane.Eventually(time.Minute, "plannedclusters", "api-resources", "-o", "name")
	f.plane.Run("create", "namespace", fleetNamespace)
	log.SetLogger(logr.Discard())
	scheme := runtime.NewScheme()
	testrig.Must(b, corev1.AddToScheme(scheme))
	testrig.Must(b, v1.AddToScheme(scheme))
	config := *f.plane.Config
	config.Timeout = 0 // It would cut a watch short.
	f.client, err = client.NewWithWatch(&config, client.Options{Scheme: scheme})
	testrig.Must(b, err)
	return f
}

// grow adds clusters until there are so many.
func (f *fleet) grow(count int) {
	workers, ctx := errgroup.WithContext(f.b.Context())
	workers.SetLimit(8)
	for i := len(f.reasons); i < count; i++ {
		name := fmt.Sprintf("cluster-%04d", i)
		manifests := f.manifests(name)
		applied := manifests
		f.reasons[name] = v1.NoDriftReason
		if i%driftEvery == 0 {
			applied = strings.Replace(manifests, "web:1.4.2", "web:1.4.1", 1)
			f.reasons[name] = v1.DriftDetectedReason
		}
		f.addInput(name, f.plane.Config.Host, manifests)
		workers.Go(func() error { return f.fill(ctx, name, applied) })
	}
	testrig.Must(f.b, workers.Wait())
}

func (f *fleet) manifests(name string) string {
	return namespace(name) + f.app(name, "web") + f.app(name, "api") + f.app(name, "jobs") + strings.ReplaceAll(policies, "SPACE", name)
}

// fill writes a cluster's objects as an apply does, but with no plan first, which would take three times as long.
func (f *fleet) fill(ctx context.Context, name, manifests string) error {
	cluster, err := objects.Connect(ctx, f.plane.Config, objects.Home{Owner: name, Namespace: metav1.NamespaceSystem})
	if err != nil {
		return err
	}
	for _, document := range strings.Split(manifests, "---\n")[1:] {
		o := &objects.Object{}
		if err := yaml.Unmarshal([]byte(document), &o.Object); err != nil {
			return err
		}
		objects.FoldStringData(o)
		if err := cluster.Track(ctx, objects.KeyOf(o)); err != nil {
			return err
		}
		if _, err := cluster.Apply(ctx, cluster.Labelled(o)); err != nil {
			return err
		}
	}
	return nil
}

// addInput makes the ConfigMap and the Secret of a cluster.
func (f *fleet) addInput(name, server, manifests string) {
	certificate, key, err := f.signer.IssueClient(name, []string{"system:masters"}, time.Now(), 24*time.Hour)
	testrig.Must(f.b, err)
	authorities, err := kubeapi.TrustedCAs(f.plane.Config)
	testrig.Must(f.b, err)
	kubeconfig, err := kubeapi.WriteKubeconfig(name, name, &clientapi.Cluster{Server: server, CertificateAuthorityData: authorities},
		&clientapi.AuthInfo{ClientCertificateData: []byte(certificate), ClientKeyData: []byte(key)})
	testrig.Must(f.b, err)
	spec := strings.NewReplacer("bench", name, "test", name).Replace(specHead)
	named := metav1.ObjectMeta{Namespace: fleetNamespace, Name: name}
	source := &corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{"cluster.yaml": spec + manifests}}
	testrig.Must(f.b, f.client.Create(f.b.Context(), source))
	login := &corev1.Secret{ObjectMeta: named, Data: map[string][]byte{"kubeconfig": kubeconfig}}
	testrig.Must(f.b, f.client.Create(f.b.Context(), login))
}

// addSilent adds clusters whose servers take a connection and never answer. Their names put them at the head of the queue.
func (f *fleet) addSilent(count int) {
	for i := range count {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		testrig.Must(f.b, err)
		f.b.Cleanup(func() { _ = listener.Close() })
		name := fmt.Sprint("a-silent-", i)
		f.addInput(name, "https://"+listener.Addr().String(), f.manifests(name))
		f.silent = append(f.silent, name)
	}
}

// measure returns the median cost of a pass.
func (f fleet) measure(name string) (median cost) {
	f.b.Run(name, func(b *testing.B) {
		f.b = b
		var costs []cost
		var peak int64
		for b.Loop() {
			f.makeResources()
			pass, memory := f.pass()
			costs = append(costs, pass)
			peak = max(peak, memory)
		}
		median = f.report("pass", costs)
		b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
		b.ReportMetric(0, "ns/op")
	})
	return median
}

// makeResources makes them anew, so that none has a status.
func (f fleet) makeResources() {
	ctx := f.b.Context()
	testrig.Must(f.b, f.client.DeleteAllOf(ctx, &v1.PlannedCluster{}, client.InNamespace(fleetNamespace)))
	for _, name := range slices.Concat(f.silent, slices.Sorted(maps.Keys(f.reasons))) {
		testrig.Must(f.b, f.client.Create(ctx, &v1.PlannedCluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: fleetNamespace, Name: name},
			Spec: v1.PlannedClusterSpec{
				SourceRef:   v1.SourceReference{Kind: v1.ConfigMap, Name: name},
				Credentials: v1.Credentials{SecretRefs: []v1.Reference{{Name: name}}},
			},
		}))
	}
}

// pass runs a controller with its default settings until it has judged each cluster that can be reached. It also returns its peak memory.
func (f fleet) pass() (cost, int64) {
	ctx, cancel := context.WithTimeout(f.b.Context(), 10*time.Minute)
	defer cancel()
	var resources v1.PlannedClusterList
	testrig.Must(f.b, f.client.List(ctx, &resources, client.Limit(1)))
	fromNow := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: resources.ResourceVersion}}
	changes, err := f.client.Watch(ctx, &resources, fromNow)
	testrig.Must(f.b, err)
	defer changes.Stop()

	cmd := f.command("exec planner controller --leader-elect=false --metrics-addr= --health-addr= --kubeconfig $KUBECONFIG")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	serverBefore := f.plane.CPUTime()
	began := time.Now()
	testrig.Must(f.b, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // It is killed.
		cancel()
		close(ended)
	}()

	err = f.awaitVerdicts(changes.ResultChan())
	pass := cost{wall: time.Since(began), serverCPU: f.plane.CPUTime() - serverBefore}
	_ = cmd.Process.Kill()
	<-ended
	if err != nil {
		f.b.Fatalf("%v\n%s", err, output.String())
	}
	pass.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	const unit = 1 << 10
	return pass, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss * unit
}

// awaitVerdicts returns an error if the first verdict on any cluster is wrong.
func (f fleet) awaitVerdicts(events <-chan watch.Event) error {
	pending := maps.Clone(f.reasons)
	for event := range events {
		resource, isResource := event.Object.(*v1.PlannedCluster)
		if !isResource {
			return fmt.Errorf("the watch has failed: %v", event.Object)
		}
		verdict := meta.FindStatusCondition(resource.Status.Conditions, v1.DriftedCondition)
		reason, isPending := pending[resource.Name]
		if verdict == nil || !isPending {
			continue
		}
		if verdict.Reason != reason {
			return fmt.Errorf("%s should have the reason %s, and has %+v", resource.Name, reason, resource.Status.Conditions)
		}
		delete(pending, resource.Name)
		if len(pending) == 0 {
			return nil
		}
	}
	return fmt.Errorf("%d resources have had no verdict", len(pending))
}
