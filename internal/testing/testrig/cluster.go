package testrig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// A Cluster stands in for an API server and for nodeup on its machines, and keeps their rules.
type Cluster struct {
	Fuse *Fuse
	// Failing names the machines whose nodeup fails, and the stage at which it does.
	Failing map[string]nodeconfig.Stage
	// Undrainable is a Node with a pod that cannot be evicted.
	Undrainable string
	// NeverReady is a Node that never becomes Ready.
	NeverReady string
	// KubeletErrors has the machines whose kubelet exits, which keeps nodeup waiting, and what it says.
	KubeletErrors map[string]string
	// Holdings are what a survey finds. Unbound are the volumes that have been cut off from their claims.
	Holdings kubeapi.Survey
	Unbound  []string
	// Exists, if set, reports whether there is a machine of a name.
	Exists func(name string) bool
	// OnDrain, if set, sees the Nodes at each attempt to drain one, and may hold the drain up with an error.
	OnDrain func(name string, nodes map[string]Node) error

	mutex   sync.Mutex
	nodes   map[string]*Node
	tokens  map[string]bool
	nodeups map[string]*nodeconfig.Status // by instance
	members map[string]string             // of etcd: instances, by name
	// Snapshots counts etcd's snapshots, and Restores counts the initialisations that started from one.
	Snapshots, Restores int
	// Initialisers are the instances that have run kubeadm init.
	Initialisers []string
	// Violations are the rules that planner has broken.
	Violations []string
}

// A Node is a machine as the API server knows it.
type Node struct {
	Cordoned, Drained bool
	Labels            map[string]string
	Taints            []string
}

// NewCluster returns a cluster that is yet to be initialised.
func NewCluster(fuse *Fuse) *Cluster {
	return &Cluster{
		Fuse:    fuse,
		nodes:   map[string]*Node{},
		tokens:  map[string]bool{},
		members: map[string]string{},
		nodeups: map[string]*nodeconfig.Status{},
	}
}

// Nodes returns the Nodes, by name.
func (c *Cluster) Nodes() map[string]*Node {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return maps.Clone(c.nodes)
}

// Tokens returns the join tokens that are still valid.
func (c *Cluster) Tokens() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Sorted(maps.Keys(c.tokens))
}

func (c *Cluster) read(f func() error) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.Fuse.Blown() {
		return ErrKilled
	}
	if len(c.Initialisers) == 0 {
		return engine.Transient(errors.New("connection refused"))
	}
	return f()
}

func (c *Cluster) write(f func()) error {
	return c.Fuse.Write(func() error { return c.read(func() error { f(); return nil }) })
}

func (c *Cluster) editNode(name string, edit func(*Node)) error {
	return c.write(func() {
		if node := c.nodes[name]; node != nil {
			edit(node)
		}
	})
}

// Ready implements rollout.API.
func (c *Cluster) Ready(context.Context) error { return c.read(func() error { return nil }) }

// JoinToken implements rollout.API.
func (c *Cluster) JoinToken(_ context.Context, joiner kubeapi.Joiner) (string, error) {
	return joiner.Instance, c.write(func() { c.tokens[joiner.Instance] = true })
}

// ApproveJoins implements rollout.API. These machines have no kubelet, so none asks for a certificate.
func (c *Cluster) ApproveJoins(context.Context) error { return c.read(func() error { return nil }) }

// RevokeJoinToken implements rollout.API.
func (c *Cluster) RevokeJoinToken(_ context.Context, instance string) error {
	return c.write(func() { delete(c.tokens, instance) })
}

// NodeReady implements rollout.API.
func (c *Cluster) NodeReady(_ context.Context, name, _ string) error {
	return c.read(func() error {
		if c.nodes[name] == nil || name == c.NeverReady {
			return engine.Transient(errors.New("there is no such Node, or it is not Ready"))
		}
		return nil
	})
}

// Cordon implements rollout.API.
func (c *Cluster) Cordon(_ context.Context, name string, cordoned bool) error {
	return c.editNode(name, func(n *Node) { n.Cordoned, n.Drained = cordoned, n.Drained && cordoned })
}

// Drain implements rollout.API. Pods come straight back to a Node that is not cordoned.
func (c *Cluster) Drain(_ context.Context, name string) error {
	if name == c.Undrainable {
		return engine.Transient(errors.New("pod default/db cannot be evicted"))
	}
	if c.OnDrain != nil {
		if err := c.OnDrain(name, c.copyNodes()); err != nil {
			return err
		}
	}
	return c.editNode(name, func(n *Node) { n.Drained = n.Cordoned })
}

func (c *Cluster) copyNodes() map[string]Node {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	nodes := map[string]Node{}
	for name, node := range c.nodes {
		copied := *node
		copied.Taints = slices.Clone(node.Taints)
		nodes[name] = copied
	}
	return nodes
}

// DeleteNode implements rollout.API.
func (c *Cluster) DeleteNode(_ context.Context, name string) error {
	return c.write(func() { delete(c.nodes, name) })
}

// Survey implements rollout.API.
func (c *Cluster) Survey(context.Context, string) (kubeapi.Survey, error) {
	return c.Holdings, c.read(func() error { return nil })
}

// Unbind implements rollout.API.
func (c *Cluster) Unbind(_ context.Context, volume, _ string) error {
	return c.write(func() {
		if !slices.Contains(c.Unbound, volume) {
			c.Unbound = append(c.Unbound, volume)
		}
	})
}

// Agent returns nodeup on a running machine.
func (c *Cluster) Agent(m rollout.Machine, role nodeconfig.Role) (rollout.Agent, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.Fuse.Blown() {
		return nil, ErrKilled
	}
	if !m.Running {
		return nil, fmt.Errorf("%s is not running", m.Name)
	}
	if c.nodeups[m.Instance] == nil {
		c.nodeups[m.Instance] = &nodeconfig.Status{Stage: nodeconfig.AwaitingConfig}
	}
	return agent{c, m, role, c.nodeups[m.Instance]}, nil
}

type agent struct {
	*Cluster
	machine rollout.Machine
	role    nodeconfig.Role
	status  *nodeconfig.Status
}

func (a agent) Status(context.Context) (nodeconfig.Status, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return *a.status, nil
}

// pass takes nodeup through a stage, unless it is to fail there.
func (a agent) pass(stage, next nodeconfig.Stage, work func() (failure string)) error {
	return a.Fuse.Write(func() error {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		*a.status = nodeconfig.Status{Stage: stage, Error: "it broke while " + string(stage)}
		if a.Failing[a.machine.Name] != stage {
			a.status.Error = work()
			if a.status.Error == "" {
				a.status.Stage = next
			}
		}
		return nil
	})
}

func (a agent) SendConfig(context.Context, []byte) error {
	return a.pass(nodeconfig.Installing, nodeconfig.AwaitingCredentials, func() string { return "" })
}

func (a agent) SendCredentials(_ context.Context, credentials nodeconfig.Credentials) error {
	if a.KubeletErrors[a.machine.Name] != "" {
		return a.pass(nodeconfig.Joining, nodeconfig.Joining, func() string { return "" })
	}
	return a.pass(nodeconfig.Joining, nodeconfig.Done, func() string {
		if (len(credentials.Keys) > 0) != (a.role == nodeconfig.ControlPlane) {
			a.Violations = append(a.Violations, fmt.Sprintf("%s, a %s, got %d keys", a.machine.Name, a.role, len(credentials.Keys)))
		}
		switch {
		case credentials.Restore:
			a.Restores++
			clear(a.members)
		case credentials.Initialise:
			clear(a.members)
			a.Initialisers = append(a.Initialisers, a.machine.Instance)
			clear(a.nodes)
		case !a.tokens[credentials.Token]:
			return "Unauthorized"
		case a.nodes[a.machine.Name] != nil:
			return "a Node with this name already exists"
		}
		a.nodes[a.machine.Name] = &Node{}
		if a.role == nodeconfig.ControlPlane {
			for name := range a.members {
				if name == a.machine.Name || (a.Exists != nil && !a.Exists(name)) {
					a.Violations = append(a.Violations, a.machine.Name+" joined while etcd had the dead member "+name)
				}
			}
			a.members[a.machine.Name] = a.machine.Instance
		}
		return ""
	})
}

func (a agent) Rerun(context.Context) error {
	return a.pass(nodeconfig.AwaitingConfig, nodeconfig.AwaitingCredentials, func() string { return "" })
}

func (a agent) SendSnapshot(context.Context, []byte) error {
	return a.Fuse.Write(func() error { return nil })
}

func (a agent) KubeletError(context.Context) (string, error) {
	return a.KubeletErrors[a.machine.Name], nil
}

func (agent) Close() error { return nil }

// Mark implements rollout.API.
func (c *Cluster) Mark(_ context.Context, name string, earlier, wanted kubeapi.LabelsAndTaints) error {
	return c.editNode(name, func(n *Node) {
		labels := map[string]string{}
		maps.Copy(labels, n.Labels)
		for key := range earlier.Labels {
			delete(labels, key)
		}
		maps.Copy(labels, wanted.Labels)
		n.Labels = labels
		replaced := slices.Concat(earlier.Taints, wanted.Taints)
		n.Taints = slices.DeleteFunc(n.Taints, func(taint string) bool { return slices.Contains(replaced, taint) })
		n.Taints = append(n.Taints, wanted.Taints...)
	})
}
