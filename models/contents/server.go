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

// A ConfigFunc returns how to reach a cluster's API server, or engine.ErrNotYet while there is none.
type ConfigFunc func(context.Context) (*rest.Config, error)

// ConfigOnceInitialised calls getConfig only if the store says that the control plane has been initialised.
func ConfigOnceInitialised(ctx context.Context, s *store.Store, getConfig ConfigFunc) (*rest.Config, error) {
	initialised, err := rollout.Initialised(ctx, s)
	if err != nil || !initialised {
		return nil, cmp.Or(err, engine.ErrNotYet)
	}
	return getConfig(ctx)
}

// A Server is a cluster's API server, as a run has found it.
type Server struct {
	graph     *engine.Graph
	getConfig ConfigFunc
	lookups   *engine.Scope[ConfigFunc]
	// config is nil while there is no cluster, and unknown offline.
	config engine.Value[*rest.Config]
}

// FindServer looks the API server up once the value after is known. A server that does not answer makes the plan incomplete.
func FindServer[T any](g *engine.Graph, after engine.Value[T], getConfig ConfigFunc) Server {
	lookups := engine.NewScope(g, "kubernetes", engine.Known(getConfig))
	config := engine.LookupWith(lookups, "the API server", after, probe[T])
	return Server{graph: g, getConfig: getConfig, lookups: lookups, config: config}
}

func probe[T any](ctx context.Context, getConfig ConfigFunc, _ T) (*rest.Config, error) {
	config, err := getConfig(ctx)
	if errors.Is(err, engine.ErrNotYet) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return config, kubeapi.Probe(ctx, config)
}

// Scope returns the scope of the cluster's contents.
func (s Server) Scope(cluster *models.Cluster) *engine.Scope[*kube.Client] {
	connect := func(ctx context.Context, _ ConfigFunc, config *rest.Config) (*kube.Client, error) {
		if config == nil {
			return nil, engine.ErrNotYet
		}
		return Connect(ctx, cluster, config, objects.Home{Owner: cluster.ShortName(), Namespace: metav1.NamespaceSystem}, false)
	}
	return NewScope(s.graph, engine.LookupWith(s.lookups, "the inventory", s.config, connect))
}
