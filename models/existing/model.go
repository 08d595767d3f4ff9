// Package existing turns a spec into the contents of a cluster that something else provisioned.
package existing

import (
	"context"

	"github.com/spf13/afero"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/kube"
)

// Options are what a model needs beyond the spec.
type Options struct {
	// Config is nil for an offline plan.
	Config *rest.Config
	FS     afero.Fs
	// Upgrade moves the presets to this planner's versions.
	Upgrade bool
}

// Home returns where planner keeps its lock and inventory in the cluster.
func Home(cluster *models.Cluster) objects.Home {
	return objects.Home{Owner: cluster.Metadata.Name, Namespace: cluster.Spec.Provider.Existing.Namespace}
}

// Build returns the model of a spec whose provider is existing.
func Build(cluster *models.Cluster, options Options) (models.Model, error) {
	g, scope := connect(cluster, options.Config, false)
	_, err := contents.Add(scope, cluster, contents.Options{FS: options.FS, Offline: options.Config == nil, Upgrade: options.Upgrade})
	return models.Model{Graph: g}, err
}

// Empty returns the model in which nothing is wanted, whose plan removes all that the spec owns.
func Empty(cluster *models.Cluster, config *rest.Config) models.Model {
	g, _ := connect(cluster, config, true)
	return models.Model{Graph: g}
}

func connect(cluster *models.Cluster, config *rest.Config, destroy bool) (*engine.Graph, *engine.Scope[*kube.Client]) {
	g := cluster.NewGraph()
	server := engine.NewScope(g, "existing", nodes.UnknownIfNil(config))
	client := engine.Lookup(server, "the API server", func(ctx context.Context, config *rest.Config) (*kube.Client, error) {
		return contents.Connect(ctx, cluster, config, Home(cluster), destroy)
	})
	return g, contents.NewScope(g, client)
}
