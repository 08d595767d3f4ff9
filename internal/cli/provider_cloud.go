package cli

import (
	"context"

	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
)

// A cloudProvider is what the clouds have in common: a store that holds the keys and the lock.
type cloudProvider struct {
	*app
	spec  *models.Cluster
	input *input
	// store is the live one, while a provider's client has a snapshot of it until the lock is taken.
	store *store.Store
}

func (p *cloudProvider) keys() *store.Store { return p.store }

func (p *cloudProvider) lease() (lease.Medium, error) { return p.store.Lease(), nil }

func (p *cloudProvider) settle(ctx context.Context) error {
	return p.store.WriteIndex(ctx, string(pki.PrivateKeys))
}

func (p *cloudProvider) warnOfFolder() {
	p.spec.Warnings = append(p.spec.Warnings, "the store "+p.store.String()+" is a folder, so only this host can plan and apply the cluster; `planner store copy` moves it to S3")
}

// noLock is all that there is without a store.
type noLock struct{}

func (noLock) Held() error                   { return nil }
func (noLock) Release(context.Context) error { return nil }
