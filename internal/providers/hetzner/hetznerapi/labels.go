package hetznerapi

import (
	"context"
	"fmt"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// The labels that say whose an object is. They are a stored format.
const (
	clusterLabel = "planner/cluster"
	storeLabel   = "planner/store"
	formatLabel  = "planner/format"
	roleLabel    = "planner/role"
	// NameLabel holds the name of the object's task.
	NameLabel = "planner/name"

	formatVersion = "1"
	// perPage is the most that the API gives.
	perPage = 50
)

// Labels returns those of a task's new object.
func (p *Project) Labels(task string) map[string]string {
	return map[string]string{clusterLabel: p.Cluster, storeLabel: p.StoreID, formatLabel: formatVersion, NameLabel: task}
}

// FullName returns the name that an object has in the project, which for a server is its host name.
func FullName(cluster, name string) string { return strings.ReplaceAll(cluster, ".", "-") + "-" + name }

// Selector matches a cluster's servers of a role, or with none all its objects.
func Selector(cluster string, role nodeconfig.Role) string {
	if role == "" {
		return clusterLabel + "=" + cluster
	}
	return clusterLabel + "=" + cluster + "," + roleLabel + "=" + string(role)
}

// Targets matches the control planes that are not on their way out.
func Targets(cluster string) string {
	return fmt.Sprintf("%s,%[2]s!=%s,%[2]s!=%[4]s", Selector(cluster, nodeconfig.ControlPlane), phaseLabel, rollout.Draining, rollout.Deleting)
}

// Owned returns the cluster's objects of one sort, from every page. It refuses those of another store, and of a newer planner.
func Owned[T any](ctx context.Context, p *Project, list func(hcloud.ListOpts) ([]*T, error), labelsOf func(*T) map[string]string) (all []*T, _ error) {
	err := p.Call(ctx, func() (err error) {
		all, err = list(hcloud.ListOpts{PerPage: perPage, LabelSelector: Selector(p.Cluster, "")})
		return err
	})
	for _, object := range all {
		if labels := labelsOf(object); labels[formatLabel] != formatVersion {
			return nil, fmt.Errorf("%s of the cluster %s has labels of format %q, and this planner reads %s; use a newer one", labels[NameLabel], p.Cluster, labels[formatLabel], formatVersion)
		} else if labels[storeLabel] != p.StoreID && !p.AnyStore {
			return nil, fmt.Errorf("the project has a cluster named %s that was made with another store; use that store, or choose another name. If it is lost, `planner destroy --lost-store` deletes the cluster", p.Cluster)
		}
	}
	return all, err
}

// Networks returns the cluster's.
func (p *Project) Networks(ctx context.Context) ([]*hcloud.Network, error) {
	return Owned(ctx, p, func(o hcloud.ListOpts) ([]*hcloud.Network, error) {
		return p.Network.AllWithOpts(ctx, hcloud.NetworkListOpts{ListOpts: o})
	}, func(n *hcloud.Network) map[string]string { return n.Labels })
}

// StoreOf returns the ID of the store that an object's labels name.
func StoreOf(labels map[string]string) string { return labels[storeLabel] }
