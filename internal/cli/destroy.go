package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/internal/text/terminal"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

func (a *app) destroyCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "destroy",
		Short:   "Delete the cluster, with its machines, data and keys",
		Long:    "destroy deletes the cluster, with its machines, data and keys. Of an existing cluster it removes only what the spec owns there.",
		Example: "  sudo planner destroy -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	in.clusterFlags(cmd)
	a.eventsFlag(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask for the cluster's name")
	cmd.Flags().BoolVar(&in.lostStore, "lost-store", false, "delete the cluster's machines without its store, and leave any store as it is")
	cmd.Flags().BoolVar(&in.lostMachines, "lost-machines", false, "empty the store although the cluster was made on another host or in another folder, account or region")
	cmd.Flags().BoolVar(&in.deleteVolumes, "delete-volumes", false, "on AWS, also delete the volumes of the cluster's PersistentVolumes, and those that its groups keep")
	cmd.MarkFlagsMutuallyExclusive("lost-store", "lost-machines")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.open(cmd.Context(), &in)
		if err != nil {
			return err
		}
		if c.Spec.DeletionProtection {
			return fmt.Errorf("%s: deletionProtection is on; set it to false and apply, then destroy", c.Locate("spec.deletionProtection"))
		}
		return c.locked(cmd.Context(), "destroy", func(held cloud.Lock) error { return a.destroy(cmd.Context(), c, held, *yes) })
	}
	return cmd
}

func (a *app) destroy(ctx context.Context, c *cluster, held cloud.Lock, yes bool) error {
	if err := c.checkClaim(ctx); err != nil {
		return err
	}
	work, err := c.demolition(ctx)
	if err != nil {
		return err
	}
	plan, _, err := dryrun.Plan(ctx, work.graph, engine.Options{Concurrency: concurrency, Destroy: true, OnEvent: c.onPlanEvent})
	if err != nil {
		return err
	}
	if err := a.announce(report{Report: dryrun.Report{Cluster: c.name(), Plan: plan}}); err != nil {
		return err
	}
	for _, left := range work.left {
		if a.events {
			progress.Event{Type: "left", Message: left}.Print(a.stdout)
		} else {
			fmt.Fprintln(a.stdout, "This leaves", terminal.Printable(left))
		}
	}
	approval := cloud.Approval{Plan: plan, Destructive: true}
	if err := approval.Check(); err != nil {
		return err
	}
	if !yes && len(plan.Changes) > 0 {
		if err := a.confirm(ctx, work.warning+" Type its name, "+c.name()+", to go ahead: ", c.name()); err != nil {
			return err
		}
	}
	return a.follow(ctx, work.graph, approval, held, true, func(ctx context.Context, _ progress.View) (string, error) {
		return work.outcome, work.finish(ctx)
	})
}
