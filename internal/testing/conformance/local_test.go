//go:build e2e && linux

package conformance_test

import (
	"context"
	"crypto/rand"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/conformance"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/local"
)

func TestMain(m *testing.M) {
	machines.RunHelper()
	os.Exit(m.Run())
}

// TestLocalKinds makes real namespaces, cgroups and processes. Only Kubernetes is a stand-in.
func TestLocalKinds(t *testing.T) {
	testrig.NeedRoot(t)
	network := local.Network{CIDR: ranges.Nodes, State: local.Running}
	image, otherImage := idleImage(t, "one"), idleImage(t, "two")

	conformance.Run(t, onHost(network, local.Network{CIDR: netip.MustParsePrefix("10.78.0.0/24"), Egress: true}, []string{"State"},
		func(w *localWorld, n local.Network) { engine.Add(w.scope, local.NetworkName, n) }))
	sources := mirrorOf(image, otherImage).Sources
	conformance.Run(t, onHost(image, otherImage, []string{"Unpacked"}, func(w *localWorld, i local.Image) {
		i.Tarball = engine.Known(sources.Get()[string(i.SHA256.Get())])
		engine.Add(w.scope, local.ImageName, i)
	}))
	conformance.Run(t, onHost(mirrorOf(image), mirrorOf(otherImage), nil, func(w *localWorld, m local.Mirror) {
		m.Sources = sources
		engine.Add(w.scope, local.MirrorName, m)
	}))
	conformance.Run(t, onHost(
		local.LoadBalancer{State: local.Running}, local.LoadBalancer{Port: testrig.FreePort(t)}, []string{"Network", "State"},
		func(w *localWorld, l local.LoadBalancer) {
			l.Network = engine.Add(w.scope, local.NetworkName, network).ID()
			engine.Add(w.scope, local.LoadBalancerName, l)
		}))
	conformance.Run(t, portsEntry(network))
	conformance.Run(t, onHost(
		local.NodeGroup{
			Role:     nodeconfig.ControlPlane,
			Count:    1,
			Image:    image.SHA256,
			UserData: engine.Known[engine.ID[tasks.UserData]]("1"),
		},
		local.NodeGroup{
			Role:            nodeconfig.Worker,
			Count:           2,
			Image:           otherImage.SHA256,
			UserData:        engine.Known[engine.ID[tasks.UserData]]("2"),
			LabelsAndTaints: kubeapi.LabelsAndTaints{Labels: map[string]string{"a": "b"}, Taints: []string{"a:NoSchedule"}},
			DrainTimeout:    "30m0s",
		},
		[]string{"Machines", "Replace", "Restore"},
		func(w *localWorld, g local.NodeGroup) {
			g.Machines, g.Launch.Network = rollout.WantedStates("group", g.Count), ranges
			g.Launch.GroupSettings = groupSettingsIn(w.storeScope)
			group := engine.Add(w.scope, "group", g)
			group.DependsOn(engine.Add(w.scope, local.NetworkName, network))
			group.DependsOn(engine.Add(w.scope, local.ImageName, image))
			group.DependsOn(engine.Add(w.scope, local.MirrorName, local.Mirror{}))
		}))
}

func onHost[R interface{ Kind() string }](base, changed R, fixed []string, declare func(*localWorld, R)) conformance.Entry[*localWorld, R] {
	return conformance.Entry[*localWorld, R]{
		World:   newLocalWorld,
		Slow:    base.Kind() == local.NodeGroup{}.Kind(),
		Drifts:  conformance.Drifts[*localWorld]{None: "there is no cloud, and so no API that others share"},
		Declare: declare,
		Base:    base,
		Changed: changed,
		Fixed:   fixed,
	}
}

// idleImage returns an image whose init only waits.
func idleImage(t *testing.T, mark string) local.Image {
	pause, err := os.ReadFile(testrig.Tool(t, ".tools/programs/pause"))
	testrig.Must(t, err)
	tarball := testrig.Tarball(t, map[string]string{"sbin/init": string(pause), mark: ""})
	path := filepath.Join(t.TempDir(), "rootfs.tar")
	testrig.Must(t, os.WriteFile(path, tarball, 0o600))
	return local.Image{SHA256: engine.Known(engine.ID[local.Image](files.Hash(tarball))), Unpacked: true, Tarball: engine.Known(path)}
}

func mirrorOf(images ...local.Image) local.Mirror {
	hashes, sources := map[string]string{}, map[string]string{}
	for _, image := range images {
		hash := string(image.SHA256.Get())
		hashes["preload/"+hash], sources[hash] = hash, image.Tarball.Get()
	}
	return local.Mirror{Hashes: engine.Known(hashes), Sources: engine.Known(sources)}
}

type localWorld struct {
	t          *testing.T
	fuse       testrig.Fuse
	name, dir  string
	port       uint16
	storeFS    afero.Fs
	store      *store.Store
	host       *machines.Host
	cluster    *testrig.Cluster
	scope      *engine.Scope[*local.Client]
	storeScope *engine.Scope[*store.Store]
}

func newLocalWorld(t *testing.T) *localWorld {
	w := &localWorld{t: t, name: "kinds-" + strings.ToLower(rand.Text()[:6]), storeFS: afero.NewMemMapFs()}
	w.dir = filepath.Join(t.TempDir(), w.name)
	w.port = testrig.FreePort(t)
	w.store = store.Open(w.fuse.FS(w.storeFS), "/store")
	w.cluster = testrig.NewCluster(&w.fuse)
	createKeysets(t, w.store)
	return w
}

func (w *localWorld) Fuse() *testrig.Fuse { return &w.fuse }

func (w *localWorld) Start(destroy bool) *engine.Graph {
	g := engine.NewGraph(w.name)
	w.host = machines.Open(w.fuse.FS(afero.NewOsFs()), w.dir)
	w.cluster.Exists = func(name string) bool {
		_, err := w.host.Machine(w.t.Context(), name)
		return err == nil
	}
	w.storeScope = engine.NewScope(g, "store", engine.Known(w.store))
	w.scope = engine.NewScope(g, "local", engine.Known(&local.Client{Host: w.host, Store: w.store, Nodes: w, Destroying: destroy}))
	local.Manage(w.scope)
	return g
}

func (w *localWorld) API(context.Context) (rollout.API, error) { return w.cluster, nil }

func (w *localWorld) ControlPlane() rollout.ControlPlane { return w.cluster }

func (w *localWorld) Agent(ctx context.Context, name string) (rollout.Agent, error) {
	m, err := w.host.Machine(ctx, name)
	if err != nil {
		return nil, err
	}
	return w.cluster.Agent(rollout.Machine{Name: m.Name, Instance: m.Instance, Running: m.Running}, m.Role)
}

func (w *localWorld) Leaks() []string {
	leaks := slices.Concat(testrig.Remains(w.t, w.name), filesLeft(w.t, afero.NewOsFs(), w.dir), w.cluster.Violations)
	if initialised, err := rollout.Initialised(w.t.Context(), w.store); err != nil || initialised {
		leaks = append(leaks, "the record of the initialisation")
	}
	w.cluster = testrig.NewCluster(&w.fuse)
	return leaks
}
