package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/tasks/eks"
)

var errNotMade = errors.New("that cluster has not been made yet, so plan without the flag")

// checkLogin refuses a --kubeconfig that leads to another cluster than the spec's. It reads no private key.
func (c *cluster) checkLogin(ctx context.Context) error {
	if err := c.bindLogin(ctx); err != nil {
		return fmt.Errorf("--kubeconfig %s leads to %s, which cannot be taken for the cluster %s: %w",
			c.input.kubeconfig, c.input.login.Host, c.name(), err)
	}
	return nil
}

func (c *cluster) bindLogin(ctx context.Context) error {
	if p, isExisting := c.provider.(*existingProvider); isExisting {
		return p.checkLogin(ctx)
	}
	bundle, err := c.authorities(ctx)
	if err != nil {
		return err
	}
	return kubeapi.Bind(ctx, c.input.login, bundle)
}

// authorities returns the CAs of a cluster that planner makes.
func (c *cluster) authorities(ctx context.Context) ([]byte, error) {
	p, isAWS := c.provider.(*awsProvider)
	if !isAWS || !p.isEKS() {
		return storedAuthorities(ctx, c.provider.(keyKeeper).keys())
	}
	plane, err := eks.FindControlPlane(ctx, p.client)
	if errors.Is(err, eks.ErrNoControlPlane) {
		return nil, errNotMade
	}
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(plane.CA)
}

func storedAuthorities(ctx context.Context, s *store.Store) ([]byte, error) {
	keyset, found, err := pki.Keysets.Row(pki.ClusterCA).Read(ctx, s)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, errNotMade
	}
	bundle, err := keyset.Bundle()
	return []byte(bundle), err
}
