package aws

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/tasks/aws"
)

// addContents puts the bootstrap add-ons between the control planes and the workers, and the other add-ons after both.
// A destroy leaves all this out, since it goes with the machines.
func (b *builder) addContents(groups addedGroups) error {
	cluster := *b.Cluster
	options := contents.Options{FS: b.FS, Offline: b.Client == nil, Upgrade: b.Upgrade, NoClusterYet: b.BeforeInitialising, Values: b.addonValues()}
	if err := b.addKarpenter(groups.karpenter, &cluster, &options); err != nil || b.CloudOnly {
		return err
	}
	client := b.client
	for _, group := range groups.controlPlanes {
		client = engine.After(client, group)
	}
	server := contents.FindServer(b.Graph, engine.NewScope(b.Graph, "aws", client), b.apiConfig)
	b.addSystem(server, &cluster, b.settledByGroup(groups))
	return contents.AddAround(server.Scope(&cluster), &cluster, groups.workers, options)
}

func (b *builder) apiConfig(ctx context.Context) (*rest.Config, error) {
	if serving, err := rollout.Serving(ctx, b.Client.Store); !serving {
		return nil, cmp.Or(err, engine.ErrNotYet)
	}
	config, err := b.Client.APIConfig(ctx)
	if errors.Is(err, aws.ErrNoBalancer) {
		return nil, engine.Unreachable(err)
	}
	return config, err
}

// settledByGroup returns a value for each group that is unknown while one of its scaling groups has a change pending.
func (b *builder) settledByGroup(groups addedGroups) map[string][]engine.Value[struct{}] {
	settled := map[string][]engine.Value[struct{}]{}
	for _, task := range slices.Concat(groups.controlPlanes, groups.workers) {
		group := b.groupOf(path.Base(string(task.Address())))
		settled[group] = append(settled[group], contents.Settled(task))
	}
	return settled
}
