// Package aws is the provider that runs kubeadm on EC2. It also has what the eks provider shares with it.
package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	awsmodel "github.com/planner/planner/models/aws"
	awstasks "github.com/planner/planner/tasks/aws"
)

// Provider is kubeadm on EC2.
type Provider struct{ awsmodel.Rules }

// NewBackend implements cluster.Provider.
func (Provider) NewBackend(request *cluster.Request) cluster.Backend {
	return &backend{Account{Request: request}}
}

// TakesCloudOptions implements cluster.CloudOptionsTaker.
func (Provider) TakesCloudOptions() {}

type backend struct{ Account }

var (
	_ cluster.ControlPlaneOwner = (*backend)(nil)
	_ cluster.RestorePreparer   = (*backend)(nil)
	_ cluster.KubeconfigIssuer  = (*backend)(nil)
	_ cluster.MachineReplacer   = (*backend)(nil)
	_ cluster.PlanChecker       = (*backend)(nil)
	_ cluster.Checker           = (*backend)(nil)
	_ cluster.ConsoleReader     = (*backend)(nil)
	_ cluster.Explainer         = (*backend)(nil)
)

func (b *backend) settings() *models.AWS { return b.Request.Spec.Spec.Provider.AWS }

func (b *backend) Connect(ctx context.Context) (cluster.Location, error) {
	location, err := b.Request.ChosenStore()
	if err != nil {
		return cluster.Location{}, err
	}
	if location == "" {
		return cluster.Location{}, errors.New("a cluster on AWS needs a store: pass --store s3://BUCKET/PREFIX, " +
			"or set spec.store or $PLANNER_STORE; `planner store create` makes a bucket")
	}
	return b.ConnectWithStore(ctx, location)
}

func (b *backend) Model() (models.Model, error) {
	options, err := b.ModelOptions()
	if err != nil {
		return models.Model{}, err
	}
	if b.HasFolderStore() {
		const warning = "the store %s is a folder, which locks only this host and which machines cannot read; apply needs an s3:// store"
		b.Request.Warn(fmt.Sprintf(warning, b.Store()))
	}
	return awsmodel.Build(b.Request.Spec, options)
}

func (b *backend) Lock(ctx context.Context, operation cluster.Operation) (store.Lock, error) {
	if operation != cluster.Applying || !b.HasFolderStore() {
		return b.Account.Lock(ctx, operation)
	}
	// A cluster that is another's is the graver mistake, so it is the one to report.
	if err := b.CheckClaim(ctx); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("the store %s cannot be this cluster's: %w; pass --store s3://BUCKET/PREFIX", b.Store(), store.ErrNotShared)
}

func (b *backend) PrepareDestroy(ctx context.Context) (cluster.Destruction, error) {
	destruction, err := b.Destruction(ctx, awsmodel.Empty)
	if dns := b.settings().API.DNS; dns != nil && b.Request.LostStore {
		destruction.Leftovers = append(destruction.Leftovers, "the record "+dns.Name+", since only the store says whose it is")
		slices.Sort(destruction.Leftovers)
	}
	return destruction, err
}

func (b *backend) ControlPlane(context.Context) (cluster.ControlPlane, error) {
	return cluster.ControlPlane{Etcd: b.Client.Etcd(), Config: b.Client.APIConfig}, nil
}

// serverURL returns the API server's URL for people, which has the spec's DNS name if there is one.
func (b *backend) serverURL(ctx context.Context) (string, error) {
	server, err := b.Client.Server(ctx)
	if err != nil {
		return "", err
	}
	if dns := b.settings().API.DNS; dns != nil {
		port := server[strings.LastIndex(server, ":"):]
		server = "https://" + dns.Name + port
	}
	return server, nil
}

func (b *backend) Kubeconfig(ctx context.Context, login kubeapi.Login) ([]byte, error) {
	server, err := b.serverURL(ctx)
	if err != nil {
		return nil, err
	}
	return b.Request.IssueKubeconfig(ctx, b.Store(), server, awstasks.ServerName, login)
}

func (b *backend) Status(ctx context.Context) (cluster.Status, error) {
	status, err := b.MachineStatus(ctx, awsapi.GroupTag)
	for _, role := range b.settings().ServiceAccounts {
		status.Roles = append(status.Roles, cluster.RoleStatus{
			ServiceAccount: role.Namespace + "/" + role.Name,
			ARN:            b.Client.RoleARN(awsmodel.ServiceAccountTask(role), ""),
		})
	}
	return status, err
}

func (b *backend) Checks() cluster.Checklist {
	return b.Checklist(func(location string) error {
		if !store.IsURL(location) {
			return errors.New("machines on EC2 read their config from a bucket, and none is given")
		}
		return nil
	})
}
