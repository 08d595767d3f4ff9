package hetznerrig

import (
	"context"
	"sync"
	"time"

	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/testing/testrig"
)

// Nodes implements hetzner.Nodes, for a project whose servers do not run.
type Nodes struct {
	Cluster *testrig.Cluster

	mutex sync.Mutex
	// Peers holds the peers that each node was last told about, by the node's name.
	Peers map[string][]nodeconfig.Peer
}

// API implements hetzner.Nodes, as do the methods below.
func (n *Nodes) API(context.Context) (rollout.API, error) { return n.Cluster, nil }

// Keys are the same in every cluster.
func (*Nodes) Keys(context.Context) (mesh.Keys, error) { return mesh.Keys{Secret: "test"}, nil }

// Agent delivers nothing.
func (n *Nodes) Agent(_ context.Context, s hetznerapi.Server, _ hetznerapi.Delivery) (rollout.Agent, error) {
	return n.Cluster.Agent(rollout.Machine{Name: s.Name, Instance: s.Seed, Running: s.Running}, s.Role)
}

// Share records the peers.
func (n *Nodes) Share(_ context.Context, s hetznerapi.Server, peers []nodeconfig.Peer, _ bool) error {
	return n.Cluster.Fuse.Write(func() error {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		if n.Peers == nil {
			n.Peers = map[string][]nodeconfig.Peer{}
		}
		n.Peers[s.Name] = peers
		return nil
	})
}

// ControlPlane is the cluster.
func (n *Nodes) ControlPlane() rollout.ControlPlane { return n.Cluster }

// BootID is empty.
func (*Nodes) BootID(context.Context, hetznerapi.Server) (string, error) { return "", nil }

// BootLog is empty.
func (*Nodes) BootLog(context.Context, hetznerapi.Server) (string, error) { return "", nil }

// Open returns a client of the project that never leaves this process, and whose writes pass a fuse.
func (p *Project) Open(cluster string, fuse *testrig.Fuse, pause time.Duration) *hetznerapi.Project {
	return hetznerapi.Open(cluster, hetznerapi.Options{
		Token:     Token,
		Endpoint:  "http://hetzner.test",
		Transport: fuse.Transport(p),
		Pause:     pause,
	})
}
