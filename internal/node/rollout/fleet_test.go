package rollout_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/tasks"
)

// A world is a cluster with a group named control and one named workers.
type world struct {
	t       *testing.T
	fuse    testrig.Fuse
	cluster *testrig.Cluster
	store   *store.Store

	mutex    sync.Mutex
	machines map[string]rollout.Machine
	// fingerprint and policy are those of both groups.
	fingerprint string
	policy      rollout.Policy
	run         rollout.Run
	survey      rollout.Survey
	// fewest is the least that there have been of workers that take pods, since the test set it.
	fewest   int
	launched int
	// undrained are the nodes that were stopped with their pods on them, or with a vote in etcd.
	undrained []string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, machines: map[string]rollout.Machine{}, policy: rollout.Policy{MaxSurge: 1}}
	w.cluster = testrig.NewCluster(&w.fuse)
	w.store = store.Open(w.fuse.FS(afero.NewMemMapFs()), "/store")
	w.cluster.Exists = func(name string) bool { return fleet{world: w}.get(name).Name != "" }
	for _, name := range pki.ControlPlaneKeysets {
		_, err := tasks.Keyset{Type: pki.Authority}.Create(t.Context(), w.store, engine.Request{Name: name})
		testrig.Must(t, err)
	}
	return w
}

func (w *world) rollout(group string, role nodeconfig.Role, count int) *rollout.Rollout {
	r := &rollout.Rollout{
		Group:         group,
		Role:          role,
		Count:         count,
		Fingerprint:   w.fingerprint,
		GroupSettings: rollout.GroupSettings{Policy: w.policy, HasPodNetwork: true, Keysets: pki.ControlPlaneKeysets},
		Survey:        w.survey,
		Fleet:         fleet{w, group, role},
		API:           w.cluster,
		ControlPlane:  w.cluster,
		Store:         w.store,
		Run:           &w.run,
	}
	if role == nodeconfig.Worker {
		r.LabelsAndTaints = kubeapi.LabelsAndTaints{Labels: map[string]string{"a": "b"}}
	}
	return r
}

func (w *world) converge(controlPlanes, workers int) error {
	for _, r := range []*rollout.Rollout{
		w.rollout("control", nodeconfig.ControlPlane, controlPlanes),
		w.rollout("workers", nodeconfig.Worker, workers),
	} {
		if err := r.Converge(w.t.Context()); err != nil {
			return err
		}
		if err := r.AwaitReady(w.t.Context()); err != nil {
			return err
		}
	}
	return nil
}

// expect converges, and checks that exactly these machines are nodes, with nothing left over.
func (w *world) expect(controlPlanes, workers int) {
	w.t.Helper()
	w.fuse.Set(0)
	testrig.Must(w.t, w.converge(controlPlanes, workers))
	want := slices.Concat(rollout.Names("control", controlPlanes), rollout.Names("workers", workers))
	testrig.Equal(w.t, "the machines", slices.Sorted(maps.Keys(w.machines)), want)
	testrig.Equal(w.t, "the Nodes", slices.Sorted(maps.Keys(w.cluster.Nodes())), want)
	testrig.Equal(w.t, "the tokens", w.cluster.Tokens(), nil)
	testrig.Equal(w.t, "the violations", slices.Concat(w.cluster.Violations, w.undrained), nil)
	testrig.Equal(w.t, "the members of etcd", w.cluster.Members(), rollout.Names("control", controlPlanes))
	if n := len(w.cluster.Initialisers); n != 1 {
		w.t.Fatalf("%d machines have initialised the cluster", n)
	}
	for name, node := range w.cluster.Nodes() {
		m := w.machines[name]
		isSound := m.Phase == rollout.Joined && m.Running && m.Outdated(w.fingerprint) == w.policy.Hold
		hasItsLabel := strings.HasPrefix(name, "workers") == (node.Labels["a"] == "b")
		if !isSound || node.Cordoned || !hasItsLabel {
			w.t.Fatalf("%+v has the Node %+v", m, node)
		}
	}
}

type fleet struct {
	*world
	group string
	role  nodeconfig.Role
}

func (f fleet) edit(name string, change func(*rollout.Machine)) error {
	return f.fuse.Write(func() error {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		m := f.machines[name]
		if change(&m); m.Name == "" {
			delete(f.machines, name)
		} else {
			f.machines[name] = m
		}
		return nil
	})
}

func (f fleet) get(name string) rollout.Machine {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.machines[name]
}

func (f fleet) List(context.Context) (group []rollout.Machine, _ error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, name := range slices.Sorted(maps.Keys(f.machines)) {
		if strings.HasPrefix(name, f.group) {
			group = append(group, f.machines[name])
		}
	}
	return group, nil
}

func (f fleet) Launch(_ context.Context, name string) (rollout.Machine, error) {
	if f.get(name).Name != "" {
		return rollout.Machine{}, fmt.Errorf("%s exists already", name)
	}
	err := f.edit(name, func(m *rollout.Machine) {
		f.launched++
		instance := fmt.Sprint("i-", f.launched)
		*m = rollout.Machine{Name: name, Instance: instance, Fingerprint: f.fingerprint, Phase: rollout.Booting, Running: true}
	})
	return f.get(name), err
}

func (f fleet) Start(_ context.Context, name string) error {
	return f.edit(name, func(m *rollout.Machine) { m.Running = true })
}

func (f fleet) Stop(_ context.Context, name string) error {
	nodes, members := f.cluster.Nodes(), f.cluster.Members()
	return f.edit(name, func(m *rollout.Machine) {
		serving := 0
		for name, node := range nodes {
			if strings.HasPrefix(name, "workers") && !node.Cordoned {
				serving++
			}
		}
		f.fewest = min(f.fewest, serving)
		if node := nodes[name]; m.Running && ((node != nil && !node.Drained) || slices.Contains(members, name)) {
			f.undrained = append(f.undrained, name)
		}
		m.Running = false
	})
}

func (f fleet) Terminate(_ context.Context, name string) error {
	return f.edit(name, func(m *rollout.Machine) { *m = rollout.Machine{} })
}

func (f fleet) SetPhase(_ context.Context, name string, phase rollout.Phase) error {
	return f.edit(name, func(m *rollout.Machine) { m.Phase = phase })
}

func (f fleet) Connect(_ context.Context, name string) (rollout.Agent, error) {
	return f.cluster.Agent(f.get(name), f.role)
}

func (fleet) BootID(context.Context, string) (string, error) { return "", nil }

func (fleet) BootLog(_ context.Context, name string) (string, error) {
	return "the first line\n" + strings.Repeat("noise\n", 100) + "the last words of " + name + "\n", nil
}
