// Package existing is the provider for a cluster that something else made. planner manages only its contents.
package existing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	existingmodel "github.com/planner/planner/models/existing"
	"github.com/planner/planner/tasks/system"
)

const leaseTerm = 15 * time.Second

var errNoMachines = errors.New("the existing provider has no machines or keys of its own; use kubectl, with the kubeconfig that you have")

// Provider is a cluster in a kubeconfig.
type Provider struct{ existingmodel.Rules }

// NewBackend implements cluster.Provider.
func (Provider) NewBackend(request *cluster.Request) cluster.Backend {
	return &backend{request: request}
}

type backend struct {
	request *cluster.Request
	// config is nil until the backend is connected.
	config *rest.Config
}

var (
	_ cluster.LoginChecker = (*backend)(nil)
	_ cluster.Checker      = (*backend)(nil)
	_ cluster.Explainer    = (*backend)(nil)
)

func (b *backend) home() objects.Home { return existingmodel.Home(b.request.Spec) }

func (b *backend) Connect(context.Context) (found cluster.Location, err error) {
	request := b.request
	if request.LostStore || request.LostMachines {
		return found, errNoMachines
	}
	// A controller's flags are for all of its clusters, and its resources choose their kubeconfigs.
	confined := request.Environment.IsConfined()
	if !confined && !request.IsOneOfMany && (request.Store != "" || request.Assets != "" || request.Nodeup != "") {
		return found, errors.New("the existing provider makes no machines and has no store, " +
			"so --store, --assets and --nodeup would do nothing; leave them out")
	}
	if request.Login != nil {
		b.config = request.Login.Config
		return b.checkServer("--kubeconfig")
	}

	const path = "spec.provider.existing"
	var chosen string
	if b.config, chosen, err = b.ownConfig(); err != nil {
		return found, request.Spec.ErrorAt(path, err)
	}
	if !confined && !b.namesItsCluster() {
		request.Warn(path + ".context is not set, so this is for the current context, " + chosen)
	}
	return b.checkServer("the context " + chosen)
}

// checkServer keeps a saved plan from being applied to another cluster than the one that it was made for.
func (b *backend) checkServer(source string) (cluster.Location, error) {
	found := cluster.Location{Server: b.config.Host}
	if saved := b.request.Server; saved != "" && saved != found.Server {
		const message = "the saved plan is for the cluster at %s, and %s now leads to %s; nothing was changed"
		return found, fmt.Errorf(message, saved, source, found.Server)
	}
	return found, nil
}

func (b *backend) Model() (models.Model, error) {
	options := existingmodel.Options{Config: b.config, FS: b.request.FS, Upgrade: b.request.Upgrade}
	model, err := existingmodel.Build(b.request.Spec, options)
	model.Survey = b.survey
	return model, err
}

// survey only says what it sees of the Nodes, since they are not planner's.
func (b *backend) survey(ctx context.Context) (system.Survey, error) {
	survey, err := new(system.Cluster).Survey(ctx, b.config, nil)
	if apierrors.IsForbidden(err) {
		return survey, cluster.ErrCannotSeeNodes
	}
	return survey, err
}

// Each object has its own mark of ownership, so there is no claim on the whole.
func (*backend) CheckClaim(context.Context) error  { return nil }
func (*backend) Claim(context.Context) error       { return nil }
func (*backend) FinishApply(context.Context) error { return nil }

func (b *backend) Lease() (lease.Medium, error) {
	client, err := kubeapi.Connect(b.config)
	if err != nil {
		return nil, err
	}
	return client.Lease(b.home().Namespace, b.home().Name()), nil
}

func (b *backend) Lock(ctx context.Context, operation cluster.Operation) (store.Lock, error) {
	medium, err := b.Lease()
	if err != nil {
		return nil, err
	}
	holder := store.DescribeHolder(string(operation))
	return lease.Acquire(ctx, lease.Request{Medium: medium, Holder: holder, Term: leaseTerm, Waiting: b.request.WaitingForLock})
}

func (b *backend) PrepareDestroy(context.Context) (cluster.Destruction, error) {
	return cluster.Destruction{
		Graph:   existingmodel.Empty(b.request.Spec, b.config).Graph,
		Warning: "This removes what the spec has put in the cluster.",
		Outcome: "planner owns nothing in " + b.request.Spec.Metadata.Name + " any more",
		Finish:  b.deleteInventory,
	}, nil
}

func (b *backend) deleteInventory(ctx context.Context) error {
	client, err := objects.Connect(ctx, b.config, b.home())
	if err != nil {
		return err
	}
	return client.DeleteInventory(ctx)
}

func (b *backend) Status(ctx context.Context) (cluster.Status, error) {
	status, nodes := cluster.AskServer(ctx, b.config)
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		status.Machines = append(status.Machines, cluster.MachineStatus{Name: name, Node: nodes[name].Status, Version: nodes[name].Version})
	}
	return status, nil
}

func (b *backend) Checks() cluster.Checklist {
	answers := cluster.Check{Name: "the API server answers", Try: b.checkReady, Remedy: "make `kubectl get nodes` work with that context"}
	return cluster.Checklist{Checks: []cluster.Check{answers}}
}

func (b *backend) checkReady(ctx context.Context) error {
	if _, err := b.Connect(ctx); err != nil {
		return err
	}
	api, err := kubeapi.Connect(b.config)
	if err != nil {
		return err
	}
	return api.Ready(ctx)
}

func (*backend) Explain(cluster.Feature) error { return errNoMachines }
