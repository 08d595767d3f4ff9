package contents

import (
	"cmp"
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/kube"
)

// AddAround is Add for a cluster with groups of workers, which come after the bootstrap add-ons and ahead of the others.
func AddAround[R, O any](scope *engine.Scope[*kube.Client], cluster *models.Cluster, workers []engine.Ref[R, O], options Options) error {
	for _, group := range workers {
		options.Workers = append(options.Workers, Settled(group))
	}
	bootstrap, err := Add(scope, cluster, options)
	for _, group := range workers {
		for _, addon := range bootstrap {
			group.DependsOn(addon)
		}
	}
	return err
}

// A Way returns how to reach a cluster's API server, or engine.ErrNotYet while there is none.
type Way func(context.Context) (*rest.Config, error)

// ConfigOnceInitialised takes the way to a control plane that planner runs, if the store says that there has been one.
func ConfigOnceInitialised(ctx context.Context, s *store.Store, way Way) (*rest.Config, error) {
	initialised, err := rollout.Initialised(ctx, s)
	if err != nil || !initialised {
		return nil, cmp.Or(err, engine.ErrNotYet)
	}
	return way(ctx)
}

// A Server is a cluster's API server, as a run has found it.
type Server struct {
	graph *engine.Graph
	way   Way
	// config is nil while there is no cluster, and unknown offline.
	config engine.Value[*rest.Config]
}

// FindServer looks the API server up once a scope's client is there. One that does not answer makes the plan incomplete.
func FindServer[C any](g *engine.Graph, scope *engine.Scope[C], way Way) Server {
	return Server{g, way, engine.Lookup(scope, "the API server", func(ctx context.Context, _ C) (*rest.Config, error) {
		config, err := way(ctx)
		if errors.Is(err, engine.ErrNotYet) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return config, kubeapi.Probe(ctx, config)
	})}
}

// Scope returns that of the cluster's contents.
func (s Server) Scope(cluster *models.Cluster) *engine.Scope[*kube.Client] {
	connect := func(ctx context.Context, config *rest.Config) (*kube.Client, error) {
		if config == nil {
			return nil, engine.ErrNotYet
		}
		return Connect(ctx, cluster, config, objects.Home{Owner: cluster.ShortName(), Namespace: metav1.NamespaceSystem}, false)
	}
	return NewScope(s.graph, engine.Lookup(engine.NewScope(s.graph, "kubernetes", s.config), "the inventory", connect))
}
