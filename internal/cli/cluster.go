package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/store"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/models"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

// A cluster is a spec, and the provider that it names.
type cluster struct {
	*models.Cluster
	provider
	input *input
	// onPlanEvent shows what holds a plan up.
	onPlanEvent func(engine.Event)
}

// A provider is where a cluster is. Offline, only its model may be asked for.
type provider interface {
	model() (models.Model, error)
	// checkClaim refuses a cluster that is another's. claim comes ahead of an apply's first write.
	checkClaim(ctx context.Context) error
	claim(ctx context.Context) error
	// settle comes after an apply's last.
	settle(ctx context.Context) error
	// lock makes this process the cluster's only writer.
	lock(ctx context.Context, operation string) (store.Lock, error)
	// lease returns where that lock is kept, or nil if the kernel keeps it.
	lease() (lease.Medium, error)
	status(ctx context.Context) (clusterStatus, error)
	// demolition returns how to destroy the cluster.
	demolition(ctx context.Context) (demolition, error)
}

// A keyKeeper is a provider that makes the cluster's keys.
type keyKeeper interface {
	keys() *store.Store
	kubeconfig(ctx context.Context, login kubeapi.Login) ([]byte, error)
	controlPlane(ctx context.Context) (controlPlane, error)
}

// A controlPlane is one that planner runs.
type controlPlane struct {
	etcd   rollout.Etcd
	config func(context.Context) (*rest.Config, error)
}

// A loginKeeper is a provider that can log in to its machines.
type loginKeeper interface {
	keyKeeper
	// hosts lists the machines, which the other methods need.
	hosts(ctx context.Context) ([]controlplane.Host, error)
	login(ctx context.Context, machine string) (*remote.Client, error)
	bootLog(ctx context.Context, machine string) (string, error)
}

type demolition struct {
	graph *engine.Graph
	// warning says what is lost, and outcome what has been done.
	warning, outcome string
	// left says what stays.
	left []string
	// finish removes what no task stands for.
	finish func(context.Context) error
}

// wholeDemolition is that of a provider whose machines go too.
func wholeDemolition(empty models.Model, spec *models.Cluster, finish func(context.Context) error) demolition {
	return demolition{graph: empty.Graph, finish: finish, warning: "This deletes the cluster with all its data.", outcome: "The cluster " + spec.Metadata.Name + " is gone"}
}

func (c *cluster) name() string { return c.Metadata.Name }

// open reads the spec and finds the cluster, changing nothing.
func (a *app) open(ctx context.Context, in *input) (*cluster, error) {
	spec, err := a.load(in)
	if err != nil {
		return nil, err
	}
	c := &cluster{Cluster: spec, input: in, onPlanEvent: a.retryPrinter()}
	spec.RunOptions = in.RunOptions
	if err := checkRunOptions(spec); err != nil {
		return nil, err
	}
	if in.kubeconfig != "" {
		if in.login, _, err = kubeapi.FromKubeconfig(in.kubeconfig, ""); err != nil {
			return nil, err
		}
	}
	switch {
	case spec.Spec.Provider.AWSSettings() != nil:
		c.provider, err = a.openAWS(ctx, spec, in)
	case in.CloudOnly || in.deleteVolumes:
		err = errors.New("--cloud-only and --delete-volumes are for the aws and eks providers")
	case spec.Spec.Provider.Hetzner != nil:
		c.provider, err = a.openHetzner(ctx, spec, in)
	case spec.Spec.Provider.Existing != nil:
		c.provider, err = a.openExisting(spec, in)
	default:
		c.provider, err = a.openLocal(spec, in)
	}
	return c, err
}

// openOwned is open, for a command that only reads.
func (a *app) openOwned(ctx context.Context, in *input) (*cluster, error) {
	c, err := a.open(ctx, in)
	if err == nil && !in.offline {
		err = c.checkClaim(ctx)
	}
	if err == nil && in.kubeconfig != "" {
		err = c.checkLogin(ctx)
	}
	return c, err
}

// openKeys is openOwned, for a command that needs the cluster's store.
func (a *app) openKeys(ctx context.Context, in *input) (*cluster, keyKeeper, error) {
	spec, err := a.load(in)
	if err != nil {
		return nil, nil, err
	} else if spec.Spec.Provider.Existing != nil {
		return nil, nil, errNoMachines
	}
	c, err := a.openOwned(ctx, in)
	if err != nil {
		return nil, nil, err
	}
	return c, c.provider.(keyKeeper), nil
}

// openControlPlane is openKeys, for a command that works on a control plane of planner's own.
func (a *app) openControlPlane(ctx context.Context, in *input) (*cluster, keyKeeper, error) {
	if spec, err := a.load(in); err == nil && spec.Spec.Provider.EKS != nil {
		return nil, nil, errors.New("EKS keeps this cluster's etcd and keys, and lets nobody at them")
	}
	return a.openKeys(ctx, in)
}

// locked runs f as the cluster's only writer.
func (c *cluster) locked(ctx context.Context, operation string, f func(cloud.Lock) error) (err error) {
	// A reader of the output that goes away must not end a writer. Not Ignore, which child processes would inherit.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)
	held, err := c.lock(ctx, operation)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Release(context.WithoutCancel(ctx))) }()
	return f(held)
}

// plan returns what an apply of the model would do.
func (c *cluster) plan(ctx context.Context, model models.Model) (report, error) {
	plan, result, err := dryrun.Plan(ctx, model.Graph, engine.Options{Concurrency: planConcurrency, OnEvent: c.onPlanEvent})
	if err != nil {
		return report{}, err
	}
	warnings, _, err := engine.Peek(result, model.Warnings)
	warnings = slices.Concat(c.Warnings, warnings)
	for _, change := range plan.Changes {
		if change.Blocker != "" {
			warnings = append(warnings, "apply will refuse this plan because of "+string(change.Address))
		}
	}
	cost, _, costErr := engine.Peek(result, model.Cost)
	return report{dryrun.Report{Cluster: c.name(), Warnings: warnings, Plan: plan, Cost: dryrun.Cost(cost)}, model, result}, errors.Join(err, costErr)
}
