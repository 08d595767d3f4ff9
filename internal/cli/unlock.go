package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/state/lease"
)

func (a *app) awaitHolder(holder string) {
	fmt.Fprintf(a.stderr, "The lock is held by %s; waiting to see whether that is still running.\n", holder)
}

func (a *app) unlockCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "unlock",
		Short:   "Free the lock of a run that has died, without waiting for it to lapse",
		Example: "  planner unlock -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	in.clusterFlags(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.open(cmd.Context(), &in)
		if err != nil {
			return err
		}
		medium, err := c.lease()
		if err != nil {
			return err
		} else if medium == nil {
			return errors.New("a folder's lock is freed the moment that its holder ends; if a run is refused, end the process that it names")
		}
		entry, err := medium.Read(cmd.Context())
		if err != nil {
			return err
		} else if entry.Holder == "" {
			_, err = fmt.Fprintf(a.stdout, "The cluster %s is not locked.\n", c.name())
			return err
		}
		if !*yes {
			err = a.confirm(cmd.Context(), "The lock is held by "+entry.Holder+". If that is still running, it may write beside the next run. Free it? [yes/no] ", "yes", "y")
		}
		if err == nil {
			err = lease.Break(cmd.Context(), medium, entry.Holder)
		}
		if err == nil {
			_, err = fmt.Fprintf(a.stdout, "Freed the lock of %s.\n", entry.Holder)
		}
		return err
	}
	return cmd
}
