package local

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
)

// addContents puts the bootstrap add-ons between the control plane and the workers, and the other add-ons after both.
// A destroy leaves all this out, since it goes with the machines.
func (b *builder) addContents(options Options, controlPlane groupRef, workers []groupRef) error {
	ready := engine.After(nodes.AfterRestore(b.found.Rollouts, b.client), controlPlane)
	server := contents.FindServer(b.Graph, ready, func(ctx context.Context) (*rest.Config, error) {
		return contents.ConfigOnceInitialised(ctx, options.Client.Store, options.apiConfig)
	})
	if c := options.Client; c != nil {
		contents.AddOwnSystem(b.Builder, server, contents.OwnMachines[machines.Machine]{
			Store:        c.Store,
			ControlPlane: c.Nodes.ControlPlane(),
			Found:        b.found.Machines,
			List:         c.Host.Machines,
			GroupOf:      func(m machines.Machine) string { return m.Group },
			Prefix:       func(group string) string { return group },
		})
	}
	cluster := *b.Cluster
	inside := contents.NewOptions(nodes.Host{FS: options.FS, Upgrade: options.Upgrade}, options.Client == nil, b.BeforeInitialising)
	inside.Obstacles = presetObstacles(options)
	if err := inside.TuneSystem(b.Builder, &cluster, b.apiServers); err != nil {
		return err
	}
	if err := b.addPorts(&inside, &cluster); err != nil {
		return err
	}
	if err := b.addProvisioner(&inside, &cluster, controlPlane); err != nil {
		return err
	}
	return contents.AddAround(server.Scope(&cluster), &cluster, workers, inside)
}

func (o Options) apiConfig(ctx context.Context) (*rest.Config, error) {
	_, found, running, err := o.Client.Host.Balancer(ctx)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, engine.Unreachable(errors.New("it has no load balancer"))
	case o.Login != nil:
		return o.Login, nil
	case !running: // Something else may have its port by now.
		return nil, engine.Unreachable(errors.New("its load balancer is stopped; apply starts the cluster, and then plans the rest"))
	}
	return machines.Access{Host: o.Client.Host, Store: o.Client.Store}.Config(ctx)
}
