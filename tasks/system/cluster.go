// Package system holds the kinds that read back what a cluster is made of: its Nodes, and kubeadm's own add-ons.
//
// Node groups and kubeadm make these, so the kinds here only repair and tune. They compare what the plan's survey found,
// and do not look again as the apply begins: by then a rollout may be replacing Nodes, which is no drift.
package system

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeaddons"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/store"
)

// A Cluster is what the kinds act through. It serves one plan, and the apply of that plan.
type Cluster struct {
	// Config returns the client settings for the API server.
	Config func(context.Context) (*rest.Config, error)
	// Groups has the labels and taints that each group's Nodes keep, by the group's name.
	Groups map[string]kubeapi.LabelsAndTaints
	// Unwanted has those that a group's Nodes join with and must not keep.
	Unwanted map[string]kubeapi.LabelsAndTaints
	// RestartKubelet is nil where planner cannot log in to a machine.
	RestartKubelet func(ctx context.Context, machine string) error
	// K3s says that the kubelet is a part of k3s.
	K3s bool
	// HasPodNetwork is false where the user is to bring one, so that waiting for a Node would be in vain.
	HasPodNetwork bool

	// Addons are kubeadm's add-ons that planner keeps in repair.
	// Their settings come from the node configs that Store has for the groups named in ControlPlanes.
	Addons        []kubeaddons.Name
	Store         *store.Store
	ControlPlanes []string
	// Tuning is what the spec says of the add-ons.
	Tuning kubeaddons.Tuning
	// Declared are the objects of the input.
	Declared []objects.Key
	// HadPlainSecrets is set for a cluster that turned encryption on while it ran, once every API server encrypts.
	HadPlainSecrets bool

	mutex sync.Mutex
	// changing are the groups that had a change pending in the plan.
	changing map[string]bool
}

// A Machine is a machine of the cluster, as its provider lists it.
type Machine struct {
	// Name is the name of its Node, or the last part of its Node's provider ID.
	Name, Group string
	// Stays is set for a machine that has joined, and that this run does not remove.
	Stays   bool
	Running bool
	// Outdated machines keep the labels and taints that they booted with.
	Outdated bool
	// Remedy is what the user can do about a Node of it that planner cannot repair.
	Remedy string
	// Launched is set where a machine joins by itself, which takes a while.
	Launched time.Time
}

func (c *Cluster) connect(ctx context.Context) (kubernetes.Interface, error) {
	config, err := c.Config(ctx)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

func (c *Cluster) api(ctx context.Context) (*kubeapi.Client, error) {
	config, err := c.Config(ctx)
	if err != nil {
		return nil, err
	}
	return kubeapi.Connect(config)
}

// isChanging reports whether a group has had a change pending at any time that this was asked.
func (c *Cluster) isChanging(group string, pending bool) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.changing == nil {
		c.changing = map[string]bool{}
	}
	c.changing[group] = c.changing[group] || pending
	return c.changing[group]
}
