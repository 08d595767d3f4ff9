package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/existing"
	"github.com/planner/planner/tasks/system"
)

const leaseTerm = 15 * time.Second

var errNoMachines = errors.New("the existing provider has no machines or keys of its own; use kubectl, with the kubeconfig that you have")

// An existingProvider is a cluster in a kubeconfig. Offline, it has no config.
type existingProvider struct {
	*app
	spec   *models.Cluster
	input  *input
	config *rest.Config
}

func (a *app) openExisting(spec *models.Cluster, in *input) (p *existingProvider, err error) {
	p = &existingProvider{app: a, spec: spec, input: in}
	switch {
	case in.offline:
		return p, nil
	case in.lostStore || in.lostMachines:
		return nil, errNoMachines
	case in.Store+in.Assets+in.Nodeup != "":
		return nil, errors.New("the existing provider makes no machines and has no store, so --store, --assets and --nodeup would do nothing; leave them out")
	}
	const path = "spec.provider.existing"
	kubeconfig, context := spec.Spec.Provider.Existing.Kubeconfig, spec.Spec.Provider.Existing.Context
	if in.kubeconfig != "" {
		kubeconfig, context = in.kubeconfig, ""
	} else if kubeconfig != "" {
		kubeconfig = spec.Path(kubeconfig)
	}
	var chosen string
	if p.config, chosen, err = kubeapi.FromKubeconfig(kubeconfig, context); err != nil {
		return nil, spec.Blame(path, err)
	} else if context == "" && kubeconfig == "" {
		spec.Warnings = append(spec.Warnings, path+".context is not set, so this is for the current context, "+chosen)
	}
	if in.Server != "" && in.Server != p.config.Host {
		return nil, fmt.Errorf("the saved plan is for the cluster at %s, and the context %s now leads to %s; nothing was changed", in.Server, chosen, p.config.Host)
	}
	in.Server = p.config.Host
	return p, nil
}

func (p *existingProvider) model() (models.Model, error) {
	model, err := existing.Build(p.spec, existing.Options{Config: p.config, FS: p.fs, Upgrade: p.input.Upgrade})
	// The Nodes are not planner's, so it only says what it sees of them.
	model.Survey = func(ctx context.Context) (system.Survey, error) {
		return new(system.Cluster).Survey(ctx, p.config, nil)
	}
	return model, err
}

// checkLogin compares the cluster that --kubeconfig leads to with that of the spec's own context, where this host has that.
func (p *existingProvider) checkLogin(ctx context.Context) error {
	own := p.spec.Spec.Provider.Existing
	if own.Kubeconfig == "" && own.Context == "" {
		return p.warnIfUnknown(ctx)
	}
	path := own.Kubeconfig
	if path != "" {
		path = p.spec.Path(path)
	}
	named, _, err := kubeapi.FromKubeconfig(path, own.Context)
	if err != nil {
		return p.warnIfUnknown(ctx)
	}
	if named.Host == p.config.Host {
		return nil
	}
	// The CA that a file names may be a proxy's, which many clusters share. So the server is asked for its own.
	authorities, err := kubeapi.TrustedCAs(named)
	if err == nil {
		err = kubeapi.CheckPublishedCA(ctx, p.config, authorities)
	}
	if err != nil {
		return fmt.Errorf("the spec's own context leads to %s, and %w", named.Host, err)
	}
	return nil
}

// warnIfUnknown goes by the inventory, for want of anything else that says which cluster is the spec's.
func (p *existingProvider) warnIfUnknown(ctx context.Context) error {
	client, err := objects.Connect(ctx, p.config, existing.Home(p.spec))
	if err == nil && len(client.Tracked()) == 0 { // the plan reports a server that does not answer
		p.spec.Warnings = append(p.spec.Warnings, fmt.Sprintf("%s has never been applied to the cluster at %s, and nothing on this host "+
			"says which cluster is the spec's; check that --kubeconfig is the right file", p.spec.Metadata.Name, p.config.Host))
	}
	return ctx.Err()
}

// Each object has its own mark of ownership, so there is no claim on the whole.
func (*existingProvider) checkClaim(context.Context) error { return nil }
func (*existingProvider) claim(context.Context) error      { return nil }

func (*existingProvider) settle(context.Context) error { return nil }

func (p *existingProvider) lease() (lease.Medium, error) {
	client, err := kubeapi.Connect(p.config)
	if err != nil {
		return nil, err
	}
	home := existing.Home(p.spec)
	return client.Lease(home.Namespace, home.Name()), nil
}

func (p *existingProvider) lock(ctx context.Context, operation string) (store.Lock, error) {
	medium, err := p.lease()
	if err != nil {
		return nil, err
	}
	return lease.Acquire(ctx, lease.Request{Medium: medium, Holder: store.DescribeHolder(operation), Term: leaseTerm, Waiting: p.awaitHolder})
}

func (p *existingProvider) demolition(context.Context) (demolition, error) {
	return demolition{
		graph:   existing.Empty(p.spec, p.config).Graph,
		warning: "This removes what the spec has put in the cluster.", outcome: "planner owns nothing in " + p.spec.Metadata.Name + " any more",
		finish: func(ctx context.Context) error {
			client, err := objects.Connect(ctx, p.config, existing.Home(p.spec))
			if err != nil {
				return err
			}
			return client.DeleteInventory(ctx)
		},
	}, nil
}

func (p *existingProvider) status(ctx context.Context) (clusterStatus, error) {
	status, nodes := askServer(ctx, p.spec, p.config)
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		status.Machines = append(status.Machines, machineStatus{Name: name, Node: nodes[name].Status, Version: nodes[name].Version})
	}
	return status, nil
}
