// Package hetzner is the provider that runs kubeadm or k3s on Hetzner Cloud.
package hetzner

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	hetznermodel "github.com/planner/planner/models/hetzner"
	hetznertasks "github.com/planner/planner/tasks/hetzner"
)

// Provider is Hetzner Cloud.
type Provider struct{ hetznermodel.Rules }

// NewBackend implements cluster.Provider.
func (Provider) NewBackend(request *cluster.Request) cluster.Backend {
	return &backend{request: request, controllerToken: "unknown offline"}
}

type backend struct {
	request *cluster.Request

	// These are set by Connect. Until the lock is taken, the client reads a snapshot of the store.
	store     *store.Store
	client    *hetznertasks.Client
	access    *hetznerapi.Access
	userToken string

	// controllerToken is read with the claim. Only a model needs it, so only that fails on tokenErr.
	controllerToken string
	tokenErr        error
}

var (
	_ cluster.ControlPlaneOwner = (*backend)(nil)
	_ cluster.KubeconfigIssuer  = (*backend)(nil)
	_ cluster.MachineReplacer   = (*backend)(nil)
	_ cluster.MachineAccessor   = (*backend)(nil)
	_ cluster.SecretReader      = (*backend)(nil)
	_ cluster.SnapshotKeeper    = (*backend)(nil)
	_ cluster.PlanChecker       = (*backend)(nil)
	_ cluster.FailureExplainer  = (*backend)(nil)
	_ cluster.Checker           = (*backend)(nil)
)

func (b *backend) settings() *models.Hetzner { return b.request.Spec.Spec.Provider.Hetzner }

func (b *backend) Connect(ctx context.Context) (found cluster.Location, _ error) {
	options, err := apiOptions(b.request)
	if err != nil {
		return found, err
	}
	if found.Store, err = b.request.StoreOrDefault(); err != nil {
		return found, err
	}
	if b.store, err = b.request.StoreAt(found.Store); err != nil {
		return found, err
	}

	spec := b.request.Spec
	project := hetznerapi.Open(spec.Metadata.Name, options)
	layout := hetznermodel.Layout(spec.Spec)
	b.userToken = options.Token
	b.access = &hetznerapi.Access{
		Project:     project,
		Store:       b.store,
		Layout:      layout,
		K3s:         spec.Spec.Kubernetes.IsK3s(),
		SSHKeys:     hetznermodel.SSHKeys(b.settings()),
		AdminPeer:   b.settings().Endpoint == nodeconfig.WireGuard,
		Environment: b.request.Environment,
	}
	b.client = &hetznertasks.Client{
		Project: project,
		Layout:  layout,
		Nodes:   b.access,
		Login:   b.request.LoginConfig(),
		Run:     rollout.Run{RunOptions: spec.RunOptions},
	}
	for _, group := range spec.Spec.NodeGroups {
		b.client.Groups = append(b.client.Groups, group.Name)
	}
	if b.request.LostStore {
		project.AnyStore = true
		return found, nil
	}
	b.client.Store, err = b.store.Snapshot(ctx)
	return found, err
}

func (b *backend) Store() *store.Store { return b.store }

func (b *backend) Model() (models.Model, error) {
	host, err := b.request.CloudHost()
	if err != nil {
		return models.Model{}, err
	}
	if b.tokenErr != nil {
		return models.Model{}, b.tokenErr
	}
	if !b.request.Offline && !store.IsURL(b.store.Location) {
		b.request.WarnOfFolderStore(b.store)
	}
	options := hetznermodel.Options{Client: b.client, APIConfig: b.apiConfig, Token: b.controllerToken, Host: host}
	return hetznermodel.Build(b.request.Spec, options)
}

func (b *backend) apiConfig(ctx context.Context) (*rest.Config, error) {
	if login := b.request.LoginConfig(); login != nil {
		return login, nil
	}
	return b.access.Config(ctx)
}

func (b *backend) CheckClaim(ctx context.Context) error {
	err := b.client.CheckClaim(ctx)
	if err == nil && !b.request.LostStore {
		b.controllerToken, b.tokenErr = hetznermodel.ControllerToken(ctx, b.request.Spec, b.request.FS, b.client.Store, b.userToken)
	}
	return b.request.UnlessMachinesAreLost(err)
}

func (b *backend) CheckPlan(ctx context.Context, plan engine.Plan) error {
	return b.client.CheckPlan(ctx, plan)
}

func (b *backend) ExplainFailure(ctx context.Context, failure error) error {
	return b.client.ExplainFailure(ctx, failure)
}

func (b *backend) Claim(ctx context.Context) (err error) {
	b.client.StoreID, err = b.store.EnsureID(ctx)
	return err
}

func (b *backend) FinishApply(ctx context.Context) error {
	return b.store.WriteIndex(ctx, string(pki.PrivateKeys))
}

func (b *backend) Lock(ctx context.Context, operation cluster.Operation) (store.Lock, error) {
	if b.request.LostStore {
		return cluster.NoLock{}, b.client.CheckStoreIsLost(ctx, b.store)
	}
	// Taking the lock writes to the store, which must not happen to another cluster's.
	if err := b.CheckClaim(ctx); err != nil {
		return nil, err
	}
	b.client.Store = b.store
	return b.store.Lock(ctx, string(operation), b.request.WaitingForLock)
}

func (b *backend) Lease() (lease.Medium, error) { return b.store.Lease(), nil }

func (b *backend) PrepareDestroy(ctx context.Context) (cluster.Destruction, error) {
	b.client.Destroying = true
	if err := b.client.CheckLabels(ctx); err != nil {
		return cluster.Destruction{}, err
	}
	leftovers, err := b.client.Leftovers(ctx)
	empty := hetznermodel.Empty(b.request.Spec, b.client)
	return cluster.Destruction{Graph: empty.Graph, Leftovers: leftovers, Finish: b.finishDestroy}, err
}

func (b *backend) finishDestroy(ctx context.Context) error {
	if err := b.client.RemoveBuilders(ctx); err != nil {
		return err
	}
	if b.request.LostStore {
		return nil
	}
	return b.store.DeleteID(ctx)
}

func (b *backend) Secrets() []models.Secret {
	if token := b.settings().ControllerToken; token != nil {
		return []models.Secret{*token}
	}
	return nil
}

func (b *backend) Checks() cluster.Checklist {
	hasToken := func(context.Context) error {
		_, err := apiOptions(b.request)
		return err
	}
	checks := []cluster.Check{{Name: "a Hetzner token", Try: hasToken}}
	for _, group := range firstOfEachArch(b.request.Spec) {
		checks = append(checks, b.request.NodeupCheck(models.HetznerArch(group.MachineType)))
	}
	return cluster.Checklist{Checks: checks}
}
