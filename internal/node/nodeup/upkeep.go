package nodeup

import (
	"context"
	"net"
	"time"

	"github.com/planner/planner/internal/kube/etcd"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// snapshotPause is how often a cloud's control plane looks whether a snapshot is due.
const snapshotPause = 10 * time.Minute

// takeDueSnapshot runs on every control plane. The first to look takes it, and two at once do no harm.
func (n *nodeup) takeDueSnapshot(ctx context.Context) error {
	if isDue, err := rollout.SnapshotIsDue(ctx, n.store); err != nil || !isDue {
		return err
	}
	name, err := controlplane.Etcd{
		Store: n.store,
		Hosts: func(context.Context) ([]controlplane.Host, error) {
			return []controlplane.Host{{Name: n.instance.ID()}}, nil
		},
		Dial: func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", etcd.LocalAddress)
		},
	}.Snapshot(ctx)
	if err == nil {
		n.log.Info("saved a snapshot", "name", name)
	}
	return err
}

// upgradeAddons moves kubeadm's own to this machine's version, once every control plane has that. kube-proxy goes last, as the sign that it is done.
func (n *nodeup) upgradeAddons(ctx context.Context, api *kubeapi.Client) error {
	wanted := n.config.ProxyImage()
	if running, err := api.ProxyImage(ctx); err != nil || running == "" || running.Tag() == wanted.Tag() {
		return err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return err
	}
	var controlPlanes []string
	for name, node := range nodes {
		if !node.IsControlPlane {
			continue
		} else if node.Version == nodes[n.instance.ID()].Version {
			controlPlanes = append(controlPlanes, name)
		} else if gone, err := n.instance.IsGone(ctx, node.Instance); !gone {
			return err
		}
	}
	kubeadm := func() error {
		return n.Exec(ctx, kubeadmPath, "init", "phase", "addon", "coredns", "--config", nodeconfig.ClusterConfigPath)
	}
	if err := api.MoveDNS(ctx, n.config.Preloaded("coredns"), kubeadm); err != nil {
		return err
	}
	return api.MoveProxy(ctx, wanted, controlPlanes)
}
