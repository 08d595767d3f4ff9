// Package eks is the provider whose control plane EKS runs.
package eks

import (
	"cmp"
	"context"
	"errors"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/aws"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/models"
	eksmodel "github.com/planner/planner/models/eks"
	awstasks "github.com/planner/planner/tasks/aws"
	ekstasks "github.com/planner/planner/tasks/eks"
)

// Provider is EKS.
type Provider struct{ eksmodel.Rules }

// NewBackend implements cluster.Provider.
func (Provider) NewBackend(request *cluster.Request) cluster.Backend {
	return &backend{Account: aws.Account{Request: request}}
}

// TakesCloudOptions implements cluster.CloudOptionsTaker.
func (Provider) TakesCloudOptions() {}

type backend struct {
	aws.Account
	selected selected
}

var (
	_ cluster.StoreOwner       = (*backend)(nil)
	_ cluster.KubeconfigIssuer = (*backend)(nil)
	_ cluster.LoginChecker     = (*backend)(nil)
	_ cluster.MachineReplacer  = (*backend)(nil)
	_ cluster.Checker          = (*backend)(nil)
	_ cluster.Explainer        = (*backend)(nil)
)

func (b *backend) Connect(ctx context.Context) (cluster.Location, error) {
	location, err := b.Request.StoreOrDefault()
	if err != nil {
		return cluster.Location{}, err
	}
	found, err := b.ConnectWithStore(ctx, location)
	if err != nil {
		return found, err
	}
	b.Client.EKS = ekstasks.Service{}
	if b.Request.ReadsOnce {
		b.Client.EKS = ekstasks.NewReadingService()
	}
	return found, nil
}

func (b *backend) Model() (models.Model, error) {
	options, err := b.ModelOptions()
	if err != nil {
		return models.Model{}, err
	}
	if b.HasFolderStore() {
		b.Request.WarnOfFolderStore(b.Store())
	}
	if b.selected.err != nil {
		return models.Model{}, b.selected.err
	}
	eksmodel.UseMachineTypes(b.Request.Spec, b.selected.types)
	return eksmodel.Build(b.Request.Spec, options)
}

func (b *backend) Status(ctx context.Context) (cluster.Status, error) {
	status, err := b.MachineStatus(ctx, awsapi.GroupTag, awstasks.ManagedGroupTag)
	if err != nil {
		return status, err
	}
	addons, err := ekstasks.FindAddonHealth(ctx, b.Client)
	for _, addon := range addons {
		status.Addons = append(status.Addons, cluster.AddonStatus(addon))
	}
	for _, account := range b.Request.Spec.Spec.Provider.EKS.ServiceAccounts {
		name := account.Namespace + "/" + account.Name
		arn := cmp.Or(account.ARN, b.Client.RoleARN(name, account.RoleName))
		status.Roles = append(status.Roles, cluster.RoleStatus{ServiceAccount: name, ARN: arn})
	}
	return status, err
}

// Checks accepts any store, since no machine reads it.
func (b *backend) Checks() cluster.Checklist {
	return b.Checklist(func(string) error { return nil })
}

func (b *backend) Explain(missing cluster.Feature) error {
	if missing == cluster.ControlPlaneFeature {
		return errors.New("EKS keeps this cluster's etcd and keys, and lets nobody at them")
	}
	return b.Account.Explain(missing)
}
