package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

// A site builds what is the same whoever runs the control plane.
type site struct {
	*nodes.Builder
	Options
	place *models.AWSSettings
	// path is that of the provider's fields in the spec.
	path   string
	names  awsapi.Names
	client engine.Value[*aws.Client]
	cloud  *engine.Scope[*aws.Client]
	network
	zoneIDs  engine.Value[map[string]string]
	scaling  engine.Value[[]scalingGroup]
	rollouts nodes.Rollouts
}

// Names returns those of a cluster's resources.
func Names(cluster *models.Cluster) awsapi.Names {
	return awsapi.Names{Region: cluster.Spec.Provider.AWSSettings().Region, Cluster: cluster.Metadata.Name}
}

func newSite(cluster *models.Cluster, options Options) *site {
	var s *store.Store
	if options.Client != nil {
		s = options.Client.Store
	}
	provider := cluster.Spec.Provider
	b := &site{Builder: nodes.New(cluster, s), Options: options, place: provider.AWSSettings(), path: provider.Path(), names: Names(cluster), client: nodes.UnknownIfNil(options.Client)}
	b.cloud = engine.NewScope(b.Graph, "aws", b.client)
	aws.Manage(b.cloud)
	eks.Manage(b.cloud)
	return b
}

// groups returns each group with its path in the spec.
func (b *site) groups(yield func(string, models.NodeGroup) bool) {
	for i, group := range b.Cluster.Spec.NodeGroups {
		if !yield(fmt.Sprintf("spec.nodeGroups[%d]", i), group) {
			return
		}
	}
}

func (b *site) has(match func(models.NodeGroup) bool) bool {
	return slices.ContainsFunc(b.Cluster.Spec.NodeGroups, match)
}

func isKarpenter(group models.NodeGroup) bool { return group.Manager == models.Karpenter }

// tags returns the spec's, with others laid over them.
func (b *site) tags(others ...map[string]string) aws.Tags {
	tags := aws.Tags{}
	for _, more := range append([]map[string]string{b.place.Tags}, others...) {
		maps.Copy(tags, more)
	}
	return tags
}

// clusterTag is how the cloud controller knows the cluster's subnets, machines, and one security group of each.
func (b *site) clusterTag() map[string]string {
	return map[string]string{b.names.KubernetesTag(): "owned"}
}

// check fails the plan if something that the spec names is not as it says. Offline it is taken as given.
func (b *site) check(name string, f func(context.Context, *aws.Client) error) {
	engine.Lookup(b.cloud, name, func(ctx context.Context, c *aws.Client) (struct{}, error) { return struct{}{}, f(ctx, c) })
}

func existing[R any](ids ...string) (values []engine.Value[engine.ID[R]]) {
	for _, id := range ids {
		values = append(values, engine.Known(engine.ID[R](id)))
	}
	return values
}
