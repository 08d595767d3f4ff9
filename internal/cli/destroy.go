package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/machines"
	localmodel "github.com/planner/planner/models/local"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

func (a *app) destroyCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "destroy",
		Short:   "Delete the cluster, with its machines, data and keys",
		Example: "  sudo planner destroy -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	in.clusterFlags(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask for the cluster's name")
	lostStore := cmd.Flags().Bool("lost-store", false, "delete the cluster's machines without its store, and leave any store as it is")

	lostMachines := cmd.Flags().Bool("lost-machines", false, "empty the store although the cluster was made on another host, or in another folder")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.open(&in)
		if err != nil {
			return err
		}
		if c.Spec.DeletionProtection {
			return fmt.Errorf("%s: deletionProtection is on; set it to false and apply, then destroy", c.Locate("spec.deletionProtection"))
		}
		if *lostStore {
			if err := c.CheckStoreIsLost(cmd.Context()); err != nil {
				return err
			}
			c.Store = nil
		}
		return c.locked(cmd.Context(), "destroy", func(held locks) error { return a.destroy(cmd.Context(), c, held, *yes, *lostMachines) })
	}
	return cmd
}

func (a *app) destroy(ctx context.Context, c *cluster, held locks, yes, lostMachines bool) error {
	if c.Store != nil {
		if err := c.CheckClaim(ctx); err != nil && (!lostMachines || !errors.Is(err, machines.ErrMachinesElsewhere)) {
			return err
		}
	}
	client := c.client()
	client.Destroying = true
	graph := localmodel.Empty(c.Cluster, client).Graph
	options := engine.Options{Concurrency: concurrency, Destroy: true}
	plan, _, err := dryrun.Plan(ctx, graph, options)
	if err != nil {
		return err
	}
	c.Warnings = nil
	if err := a.show(c, plan, textFormat); err != nil {
		return err
	}
	approval := cloud.Approval{Plan: plan, Destructive: true}
	if err := approval.Check(); err != nil {
		return err
	}
	if !yes && len(plan.Changes) > 0 {
		if err := a.confirm(ctx, "This deletes the cluster with all its data. Type its name, "+c.name()+", to go ahead: ", c.name()); err != nil {
			return err
		}
	}

	progress := a.newProgress(plan)
	options.Observe = progress.observe
	if _, err := cloud.Apply(ctx, graph, approval, held, options); err != nil {
		return err
	}
	if err := c.Disclaim(ctx); err != nil {
		return err
	}
	progress.finish(nil, "The cluster "+c.name()+" is gone")
	return nil
}
