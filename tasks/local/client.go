// Package local holds the kinds of the local provider, whose machines are Linux namespaces on this host.
package local

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/store"
)

// A Client is what the local kinds act through.
type Client struct {
	Host *machines.Host
	// Store is nil when a cluster is destroyed without it.
	Store *store.Store
	// Nodes reaches into the cluster.
	Nodes Nodes
	// Login, if set, is how a plan looks inside the cluster, in place of the CA's key.
	Login *rest.Config
	// Destroying skips the draining of machines, since there is nowhere left to drain to.
	Destroying bool
	Run        rollout.Run
}

// Nodes is the way to a cluster's API server and to nodeup on its machines.
type Nodes interface {
	API(ctx context.Context) (rollout.API, error)
	Agent(ctx context.Context, machine string) (rollout.Agent, error)
	ControlPlane() rollout.ControlPlane
}

// A State is whether something runs. After a reboot of the host, nothing does.
type State string

// Running is the only State that a task asks for.
const (
	Running State = "running"
	stopped State = "stopped"
)

func stateOf(running bool) State {
	if running {
		return Running
	}
	return stopped
}

// Manage has every kind of this package listed, and so pruned.
func Manage(scope *engine.Scope[*Client]) {
	engine.Manage(scope, Network{})
	engine.Manage(scope, LoadBalancer{})
	engine.Manage(scope, Ports{})
	engine.Manage(scope, Image{})
	engine.Manage(scope, Mirror{})
	engine.Manage(scope, NodeGroup{})
	engine.Manage(scope, Mounts{})
	engine.Manage(scope, Volumes{})
	engine.Manage(scope, Provisioner{})
	engine.DestroyBefore(scope, NodeGroup{}, Mounts{}, Volumes{})
}
