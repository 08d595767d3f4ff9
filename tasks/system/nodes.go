package system

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/rollout"
)

// repairLimit bounds the wait for a kubelet that has been restarted.
const repairLimit = 2 * time.Minute

// Nodes repairs the Nodes of one group. The task has the group's name.
type Nodes struct {
	// Wanted and Found hold the Nodes that differ, by name.
	Wanted engine.Value[map[string]NodeState] `plan:",update,inline"`
	Found  engine.Value[map[string]NodeState] `plan:"-"`
	// Evictions are what the wanted taints destroy.
	Evictions engine.Value[[]engine.Loss] `plan:"-"`
	// Settled is unknown while the group has a change pending, where the labels and taints come with new machines.
	Settled engine.Value[struct{}] `plan:"-"`
	// InTurn is set for control planes, on which k3s's kubelet shares its process with etcd.
	InTurn bool `plan:"-"`
}

// A NodeState has the parts of a Node that differ.
type NodeState struct {
	Status Status `json:"status"`
	kubeapi.LabelsAndTaints
}

// A Status says whether a Node needs its kubelet restarted.
type Status string

// These are the statuses. A Running Node may be NotReady for a cause that no restart would cure, such as a missing pod network.
const (
	Running     Status = "running"
	Missing     Status = "missing"
	Silent      Status = "NotReady: its kubelet does not report"
	RuntimeDown Status = "NotReady: its container runtime is down"
)

func statusOf(node *corev1.Node) Status {
	if node == nil {
		return Missing
	}
	for _, condition := range node.Status.Conditions {
		switch {
		case condition.Type != corev1.NodeReady:
		case condition.Status == corev1.ConditionUnknown:
			return Silent
		case strings.Contains(condition.Message, "container runtime is down"): // the kubelet's unit starts it
			return RuntimeDown
		}
	}
	return Running
}

type nodesObject = engine.Object[Nodes, struct{}]

// Kind implements engine.Kind.
func (Nodes) Kind() string { return "Nodes" }

// List returns nothing, since a Node goes with its machine and is never pruned.
func (Nodes) List(context.Context, *Cluster) ([]nodesObject, error) { return nil, nil }

// Delete implements engine.Kind. Nothing is listed, so nothing is deleted.
func (Nodes) Delete(context.Context, *Cluster, nodesObject) error { return nil }

// Observe implements engine.Observer.
func (n Nodes) Observe(_ context.Context, c *Cluster, group string) (*nodesObject, error) {
	current := Nodes{Wanted: n.Found}
	if c.isChanging(group, !n.Settled.IsKnown()) {
		current.Wanted = n.Wanted
	}
	return &nodesObject{ID: engine.ID[Nodes](group), Name: group, Spec: current}, nil
}

// Create implements engine.Kind.
func (n Nodes) Create(ctx context.Context, c *Cluster, request engine.Request) (nodesObject, error) {
	return n.Update(ctx, c, nodesObject{ID: engine.ID[Nodes](request.Name), Name: request.Name})
}

// Update implements engine.Updater.
func (n Nodes) Update(ctx context.Context, c *Cluster, object nodesObject) (nodesObject, error) {
	api, err := c.api(ctx)
	if err != nil {
		return object, err
	}
	wanted := n.Wanted.Get()
	repair := func(name string) error { return c.repairNode(ctx, api, name, n.Found.Get()[name], wanted[name]) }
	atOnce := len(wanted)
	if n.InTurn {
		atOnce = 1
	}
	for names := range slices.Chunk(slices.Sorted(maps.Keys(wanted)), max(atOnce, 1)) {
		if err := rollout.Each(names, repair); err != nil {
			return object, err
		}
	}
	object.Spec = n
	return object, nil
}

func (c *Cluster) repairNode(ctx context.Context, api *kubeapi.Client, name string, found, wanted NodeState) error {
	if wanted.Status == Running {
		if err := c.restartKubelet(ctx, api, name); err != nil {
			return err
		}
	}
	if !wanted.hasLabelsOrTaints() && !found.hasLabelsOrTaints() {
		return nil
	}
	return engine.Wait(ctx, "the API server to label and taint "+name, repairLimit, func(ctx context.Context) error {
		// A Node that has gone since the plan is being replaced, and its successor gets the marks as it joins.
		if exists, err := api.HasNode(ctx, name); !exists {
			return err
		}
		return api.Mark(ctx, name, found.LabelsAndTaints, wanted.LabelsAndTaints)
	})
}

// restartKubelet restarts a kubelet, which registers its Node only as it starts. One that has recovered since the plan is left alone.
func (c *Cluster) restartKubelet(ctx context.Context, api *kubeapi.Client, name string) error {
	restarted := false
	err := engine.Wait(ctx, "the kubelet of "+name+" to report", repairLimit, func(ctx context.Context) error {
		node, err := api.Node(ctx, name)
		if err != nil || statusOf(node) == Running {
			return err
		}
		if !restarted {
			if err := c.RestartKubelet(ctx, name); err != nil {
				return engine.Transient(err)
			}
			restarted = true
			engine.ReportProgress(ctx, "restarted the kubelet of "+name)
		}
		return engine.Transient(errors.New("its Node is " + string(statusOf(node))))
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w; %s", err, LoginRemedy(name, c.K3s))
	}
	return err
}

// LoginRemedy is what a user can do about the Node of a machine that planner can log in to.
func LoginRemedy(machine string, k3s bool) string {
	unit := "kubelet"
	if k3s { // Its kubelet has no unit of its own.
		unit = "k3s"
	}
	return fmt.Sprintf("read `planner logs %[1]s --unit %s`, or replace the machine with `planner apply --replace %[1]s`", machine, unit)
}

// Review implements engine.Reviewer.
func (n Nodes) Review(engine.Proposal[Nodes, struct{}]) (verdict engine.Verdict) {
	verdict.Losses = n.Evictions.Get()
	var restarted, evicting []string
	wanted := n.Wanted.Get()
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[name].Status == Running {
			restarted = append(restarted, name)
		}
		if len(wanted[name].evictingTaints()) > 0 {
			evicting = append(evicting, name)
		}
	}
	if len(restarted) > 0 {
		verdict.Notes = append(verdict.Notes, "restarts the kubelet of "+strings.Join(restarted, ", "))
	}
	if len(evicting) > 0 {
		verdict.Notes = append(verdict.Notes, "evicts the pods on "+strings.Join(evicting, ", ")+" that do not tolerate the taint")
	}
	return verdict
}
