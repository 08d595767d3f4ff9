package cli

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/targets/cloud"
)

func (a *app) restoreCommand() *cobra.Command {
	var in input
	var options applyOptions
	cmd := &cobra.Command{
		Use:   "restore [SNAPSHOT]",
		Short: "Take the cluster back to a snapshot, by default the last",
		Long: "restore shows its plan, asks, and rebuilds the control plane from a snapshot. What is left of the old one is deleted, " +
			"after a last snapshot if etcd answers.\nIt then plans and applies the rest of the spec. If it is cut short, apply finishes it.",
		Example: "  sudo planner restore",
		Args:    cobra.MaximumNArgs(1),
	}
	in.planFlags(cmd)
	options.flags(cmd)
	a.eventsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		c, keeper, err := a.openControlPlane(ctx, &in)
		if err != nil {
			return err
		}
		if c.Spec.Kubernetes.IsK3s() {
			return errors.New("planner does not restore k3s yet; " +
				"the store's secrets/snapshots has files for `k3s server --cluster-reset-restore-path`, compressed with gzip")
		}
		return c.locked(ctx, "restore", func(held cloud.Lock) error {
			snapshot, err := chooseSnapshot(ctx, keeper.keys(), args)
			if err != nil {
				return err
			}
			return a.restore(ctx, c, keeper, held, options, snapshot)
		})
	}
	return cmd
}

// restore plans twice. The first plan rebuilds the control plane, and the second is of the cluster that the snapshot brings back.
func (a *app) restore(ctx context.Context, c *cluster, keeper keyKeeper, held cloud.Lock, options applyOptions, snapshot string) error {
	if err := c.checkClaim(ctx); err != nil {
		return err
	}
	begin, err := planRestore(ctx, c, keeper, snapshot)
	if err != nil {
		return err
	}
	model, err := c.model()
	if err != nil {
		return err
	}
	begun := false
	first := options
	first.prepare = func(ctx context.Context) error {
		err := begin(ctx)
		begun = err == nil
		return err
	}
	err = a.applyOnce(ctx, c, model, held, first)
	if err == nil || !begun {
		return err
	}
	if !errors.Is(err, cloud.ErrIncomplete) {
		return fmt.Errorf("%w\nThe restore is on record, so the next `planner apply` finishes it", err)
	}

	endRestore(c, keeper)
	fmt.Fprintf(a.stderr, "\nThe control plane is back, from the snapshot %s. Planning the rest.\n\n", snapshot)
	if err := a.apply(ctx, c, held, options); err != nil {
		return fmt.Errorf("%w\nThe restore is not to be run again; `planner apply` does the rest", err)
	}
	return nil
}

// planRestore has the cluster's next model plan a restore, and returns the function that puts that on record.
func planRestore(ctx context.Context, c *cluster, keeper keyKeeper, snapshot string) (begin func(context.Context) error, _ error) {
	c.RunOptions.Restore = snapshot
	if onAWS, isAWS := keeper.(*awsProvider); isAWS {
		return onAWS.planRestore(ctx, snapshot)
	}
	return func(ctx context.Context) error { return rollout.BeginRestore(ctx, keeper.keys(), snapshot) }, nil
}

// endRestore has the next model plan the cluster as it is.
func endRestore(c *cluster, keeper keyKeeper) {
	c.RunOptions.Restore = ""
	if onAWS, isAWS := keeper.(*awsProvider); isAWS {
		onAWS.client.Run.Restore = ""
	}
}

// chooseSnapshot returns one that can be read, since a restore deletes the present data before it uses the snapshot.
func chooseSnapshot(ctx context.Context, s *store.Store, given []string) (string, error) {
	standing, err := rollout.ReadControlPlaneState(ctx, s, "")
	if err != nil {
		return "", err
	}
	if !standing.Serving && !standing.Restore.Begun {
		return "", rollout.ErrNothingToRestore
	}
	names, err := rollout.Snapshots(ctx, s)
	if err != nil {
		return "", err
	}
	var name string
	switch {
	case len(names) == 0:
		return "", errors.New("the store has no snapshot to go back to; if the control plane is lost, `planner destroy` clears the rest")
	case len(given) > 0:
		name = given[0]
	case standing.Restore.Begun: // Not the last, which the run that was cut short may have taken.
		name = standing.Restore.Snapshot
	default:
		name = names[len(names)-1]
	}
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("the store has no snapshot %q; `planner snapshot --list` prints their names", name)
	}
	return name, checkSnapshot(ctx, s, name)
}

func checkSnapshot(ctx context.Context, s *store.Store, name string) error {
	compressed, err := s.Get(ctx, rollout.SnapshotKey(name))
	if err != nil {
		return err
	}
	data, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		_, err = io.Copy(io.Discard, data)
	}
	if err != nil {
		return fmt.Errorf("the snapshot %s is damaged: %w; `planner snapshot --list` names the others", name, err)
	}
	return nil
}
