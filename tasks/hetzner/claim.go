package hetzner

import (
	"context"
	"fmt"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/tasks"
)

// CheckClaim refuses a store and a cluster of which either is tied to another. It sets StoreID.
func (c *Client) CheckClaim(ctx context.Context) (err error) {
	if c.Store == nil {
		return nil
	} else if c.StoreID, err = c.Store.ID(ctx); err != nil {
		return err
	} else if err := tasks.CheckProvider(ctx, c.Store, c.Cluster, Provider); err != nil {
		return err
	}
	// Every list refuses what another store owns. This one says so once, and ahead of the lock.
	if networks, err := c.Networks(ctx); err != nil || len(networks) > 0 {
		return err
	}
	// The API does not say which project a token is of.
	if initialised, err := rollout.Initialised(ctx, c.Store); err != nil {
		return err
	} else if !initialised {
		return c.Store.CheckFolder(ctx)
	} else if servers, err := c.ListServers(ctx); err != nil || len(servers) > 0 {
		return err
	}
	return fmt.Errorf("the cluster %s is not in the project that %s is for; use a token of its own project; %w", c.Cluster, hetznerapi.TokenVariable, store.ErrElsewhere)
}

// CheckStoreIsLost refuses to go without a store that is the cluster's.
func (c *Client) CheckStoreIsLost(ctx context.Context, s *store.Store) error {
	networks, err := c.Networks(ctx)
	if len(networks) == 0 {
		return err
	}
	return s.CheckLost(ctx, hetznerapi.StoreOf(networks[0].Labels))
}
