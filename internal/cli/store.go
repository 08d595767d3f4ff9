package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/environment"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/state/store"
)

func (a *app) storeCommand() *cobra.Command {
	return parentCommand("store", "Make or copy a store", a.storeCreateCommand(), a.storeCopyCommand())
}

func (a *app) storeCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create s3://BUCKET[/PREFIX]",
		Short:   "Make a private, encrypted and versioned bucket for stores",
		Long:    "create makes a private, encrypted and versioned bucket, and checks that it can hold a store. A bucket that is in use is only checked.",
		Example: "  planner store create 's3://shop-clusters?region=eu-west-1'",
		Args:    cobra.ExactArgs(1),
	}
	kmsKey := cmd.Flags().String("kms-key", "", "encrypt with this KMS key, in place of the service's own")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !store.IsURL(args[0]) {
			return errors.New("a folder needs no creating: pass it with --store, or give an s3:// URL")
		}
		address, err := store.ParseURL(args[0])
		if err == nil {
			err = store.CreateBucket(cmd.Context(), environment.Variables{}, address, *kmsKey, func(step string) { fmt.Fprintln(a.stderr, step) })
		}
		if err == nil {
			_, err = fmt.Fprintf(a.stdout, "%s can hold stores. Set it as spec.store.\n", args[0])
		}
		return err
	}
	return cmd
}

func (a *app) storeCopyCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "copy FOLDER|URL",
		Short:   "Copy the cluster's store, as a backup or to move it",
		Example: "  sudo planner store copy s3://shop-clusters",
		Args:    cobra.ExactArgs(1),
	}
	in.clusterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, source, err := a.openKeys(cmd.Context(), &in)
		if err != nil {
			return err
		}
		target, err := store.At(a.fs, c.Environment, args[0], c.name())
		if local, isLocal := source.(*localProvider); err == nil && isLocal {
			err = machines.Access{Host: local.Host, Store: target}.CheckFolders()
		}
		if err != nil {
			return err
		}
		return a.copyStore(cmd.Context(), source.keys(), target)
	}
	return cmd
}

func (a *app) copyStore(ctx context.Context, source, target *store.Store) (err error) {
	if err := source.CheckCopy(ctx, target); err != nil { // ahead of the lock, which tidies the folder
		return err
	}
	for _, s := range []*store.Store{source, target} {
		held, lockErr := s.Lock(ctx, "store copy", a.awaitHolder)
		if lockErr != nil {
			return lockErr
		}
		defer func() { err = errors.Join(err, held.Release(context.WithoutCancel(ctx))) }()
	}
	count, err := source.CopyTo(ctx, target)
	if err == nil {
		_, err = fmt.Fprintf(a.stdout, "Copied %d files to %s. Use only one of the two from now on: each has a lock of its own.\n", count, target)
	}
	return err
}
