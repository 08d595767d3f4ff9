package hetzner

import (
	"context"
	"errors"
	"fmt"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/tasks"
)

// CheckClaim refuses a store that belongs to another cluster, and a cluster that belongs to another store. It sets StoreID.
func (c *Client) CheckClaim(ctx context.Context) error {
	return c.explainClaim(ctx, c.checkClaim(ctx))
}

// explainClaim looks for lost labels where they may be the cause. A cluster that has lost them all seems to be elsewhere.
func (c *Client) explainClaim(ctx context.Context, err error) error {
	if errors.Is(err, hetznerapi.ErrLabels) || errors.Is(err, store.ErrElsewhere) {
		return c.ExplainFailure(ctx, err)
	}
	return err
}

func (c *Client) checkClaim(ctx context.Context) error {
	if c.Store == nil {
		return nil
	}
	id, err := c.Store.ID(ctx)
	if err != nil {
		return err
	}
	c.StoreID = id
	if err := tasks.CheckProvider(ctx, c.Store, c.Cluster, Provider); err != nil {
		return err
	}
	// Every list refuses what another store owns. This one says so once, and ahead of the lock.
	networks, err := c.Networks(ctx)
	if err != nil || len(networks) > 0 {
		return err
	}
	// The API does not say which project a token is for, so an initialised cluster with no objects is taken to be in another.
	initialised, err := rollout.Initialised(ctx, c.Store)
	if err != nil {
		return err
	}
	if !initialised {
		return c.Store.CheckFolder(ctx)
	}
	servers, err := c.ListServers(ctx)
	if err != nil || len(servers) > 0 {
		return err
	}
	const elsewhere = "the cluster %s is not in the project that %s is for; use a token of its own project; %w"
	return fmt.Errorf(elsewhere, c.Cluster, c.TokenSource, store.ErrElsewhere)
}

// CheckStoreIsLost refuses to go without a store that is the cluster's.
func (c *Client) CheckStoreIsLost(ctx context.Context, s *store.Store) error {
	networks, err := c.Networks(ctx)
	if len(networks) == 0 {
		return c.explainClaim(ctx, err)
	}
	return s.CheckLost(ctx, hetznerapi.StoreOf(networks[0].Labels))
}
