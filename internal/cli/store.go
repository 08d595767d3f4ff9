package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/store"
)

func (a *app) storeCommand() *cobra.Command {
	return parentCommand("store", "Make or copy a store", a.storeCreateCommand(), a.storeCopyCommand())
}

func (a *app) storeCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create s3://BUCKET[/PREFIX]",
		Short: "Make a private, encrypted and versioned bucket for stores",
		Long: "create makes a private, encrypted and versioned bucket, and checks that it can hold a store. " +
			"A bucket that is in use is only checked.",
		Example: "  planner store create 's3://shop-clusters?region=eu-west-1'",
		Args:    cobra.ExactArgs(1),
	}
	kmsKey := cmd.Flags().String("kms-key", "", "encrypt with this KMS key, in place of the service's own")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !store.IsURL(args[0]) {
			return errors.New("a folder needs no creating: pass it with --store, or give an s3:// URL")
		}
		address, err := store.ParseURL(args[0])
		if err != nil {
			return err
		}
		report := func(step string) { fmt.Fprintln(a.stderr, step) }
		if err := store.CreateBucket(cmd.Context(), environment.Variables{}, address, *kmsKey, report); err != nil {
			return err
		}
		_, err = fmt.Fprintf(a.stdout, "%s can hold stores. Set it as spec.store.\n", args[0])
		return err
	}
	return cmd
}

func (a *app) storeCopyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "copy FOLDER|URL",
		Short:   "Copy the cluster's store, as a backup or to move it",
		Example: "  sudo planner store copy s3://shop-clusters",
		Args:    cobra.ExactArgs(1),
	}
	var in input
	in.clusterFlags(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		copied, err := c.CopyStore(ctx, args[0])
		if err != nil {
			return err
		}
		const message = "Copied %d files to %s. Use only one of the two from now on: each has a lock of its own.\n"
		_, err = fmt.Fprintf(a.stdout, message, copied.Files, copied.Place)
		return err
	})
	return cmd
}

func (a *app) unlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unlock",
		Short:   "Free the lock of a run that has died, without waiting for it to lapse",
		Example: "  planner unlock -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	var in input
	in.clusterFlags(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		holder, err := c.Unlock(ctx, func(holder string) error {
			if *yes {
				return nil
			}
			return a.confirmYes(ctx, "The lock is held by "+holder+". If that is still running, it may write beside the next run. Free it?")
		})
		if err != nil {
			return err
		}
		if holder == "" {
			_, err = fmt.Fprintf(a.stdout, "The cluster %s is not locked.\n", c.Name())
			return err
		}
		_, err = fmt.Fprintf(a.stdout, "Freed the lock of %s.\n", holder)
		return err
	})
	return cmd
}
