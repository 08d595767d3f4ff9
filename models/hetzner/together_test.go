package hetzner_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
)

const threeGroups = "{name: a, machineType: cx33}, {name: b, machineType: cx33}, {name: c, machineType: cx33}"

var workerGroups = []string{"a", "b", "c"}

func (w *world) allowGroups(limit int) {
	w.edit("  nodeGroups:", fmt.Sprintf("  rollout: {maxGroups: %d}\n  nodeGroups:", limit))
}

// A drainWatch notes what the cluster is like at each drain. Each of its groups has one machine, so a second is a spare.
type drainWatch struct {
	mutex sync.Mutex
	// awaited is how many groups must have been seen rolling at once before a worker's drain ends.
	awaited, mostRolling int
	drained, faults      []string
}

func (d *drainWatch) onDrain(name string, nodes map[string]testrig.Node) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	rolling := 0
	for _, group := range workerGroups {
		if _, hasSpare := nodes["edge-"+group+"-2"]; hasSpare {
			rolling++
		}
	}
	d.mostRolling = max(d.mostRolling, rolling)
	if strings.HasPrefix(name, "edge-control") {
		if rolling > 0 || len(d.drained) > 0 {
			d.faults = append(d.faults, "workers rolled before "+name)
		}
		return nil
	}
	if d.mostRolling < d.awaited {
		return engine.Transient(errors.New("the other groups have no spares yet"))
	}
	for other, node := range nodes {
		if node.Cordoned && other != name {
			d.faults = append(d.faults, other+" was cordoned during the drain of "+name)
		}
		isOld := strings.HasSuffix(other, "-1") && !strings.HasPrefix(other, "edge-control") && !slices.Contains(d.drained, other)
		if slices.Contains(node.Taints, rollout.OutdatedTaint) != (isOld && d.awaited > 1) {
			d.faults = append(d.faults, fmt.Sprintf("%s had the taints %v during the drain of %s", other, node.Taints, name))
		}
	}
	d.drained = append(d.drained, name)
	return nil
}

func TestWorkerGroupsRollTogetherWithinTheLimit(t *testing.T) {
	notes := map[int]string{1: "", 2: "rolls at the same time as up to 1 of a, c\n", 3: "rolls at the same time as a, c\n"}
	for limit, note := range notes {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			w := newWorld(t, "", threeGroups)
			w.converge()
			if limit > 1 {
				w.allowGroups(limit)
			}
			testrig.Equal(t, "the plan of a new limit", w.plan(), "No changes for edge.\n")
			w.runOptions.Replace = []string{"b"}
			testrig.Lacks(t, w.plan(), "rolls at the same time")

			w.runOptions.Replace = []string{"control", "a", "b", "c"}
			plan := w.plan()
			testrig.Contains(t, plan, note)
			testrig.Equal(t, "whether any group rolls with another", strings.Contains(plan, "rolls at the same time"), limit > 1)
			watch := &drainWatch{awaited: limit}
			w.nodes.Cluster.OnDrain = watch.onDrain
			testrig.Equal(t, "the servers", w.replaced(), []string{"a-1", "b-1", "c-1", "control-1", "control-2", "control-3"})
			testrig.Equal(t, "the most groups that rolled at once", watch.mostRolling, limit)
			testrig.Equal(t, "the faults", watch.faults, nil)
		})
	}
}

// tainted returns the Nodes that are marked as outdated, and lets the next survey see their taints.
func (w *world) tainted() (names []string) {
	taint, err := nodeconfig.ParseTaint(rollout.OutdatedTaint)
	testrig.Must(w.t, err)
	w.nodes.Cluster.Holdings.Nodes = nil
	for name, node := range w.nodes.Cluster.Nodes() {
		if slices.Contains(node.Taints, rollout.OutdatedTaint) {
			names = append(names, name)
			surveyed := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}}
			w.nodes.Cluster.Holdings.Nodes = append(w.nodes.Cluster.Holdings.Nodes, surveyed)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func TestGroupsThatRollTogetherConvergeAfterAKill(t *testing.T) {
	w := newWorld(t, "", threeGroups)
	w.allowGroups(2)
	w.converge()
	from, to := "cx33", "cx43"
	for kill, killed := 1, true; killed; kill += 23 {
		w.spec = strings.ReplaceAll(w.spec, from, to)
		from, to = to, from
		w.fuse.Set(kill)
		err := w.apply()
		killed = w.fuse.Blown()
		testrig.Equal(t, "whether the apply failed", err != nil, killed)
		w.fuse.Set(0)
		w.tainted()
		w.converge()
		testrig.Equal(t, "the tainted Nodes", w.tainted(), nil)
		testrig.Equal(t, "the number of servers", len(w.Servers()), 6)
	}
}

func TestRevertingARolloutTakesItsTaintsOff(t *testing.T) {
	w := newWorld(t, "", threeGroups)
	w.converge()
	original := w.spec
	w.allowGroups(3)
	w.spec = strings.ReplaceAll(w.spec, "cx33", "cx43")
	w.nodes.Cluster.OnDrain = func(string, map[string]testrig.Node) error { return errors.New("the eviction is forbidden") }
	testrig.Fails(t, w.apply(), "the eviction is forbidden")
	testrig.Equal(t, "the tainted Nodes", w.tainted(), []string{"edge-a-1", "edge-b-1", "edge-c-1"})

	w.spec, w.nodes.Cluster.OnDrain = original, nil
	testrig.Equal(t, "the servers", w.replaced(), nil)
	testrig.Equal(t, "the tainted Nodes", w.tainted(), nil)
}
