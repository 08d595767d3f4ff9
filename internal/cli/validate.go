package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
)

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate",
		Short:   "Check a spec, and list every mistake in it",
		Example: "  planner validate -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	in := input{options: cluster.Options{Offline: true}}
	in.specFlags(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		warnings, err := c.Validate(ctx)
		if err != nil {
			return err
		}
		a.warn(warnings...)
		_, err = fmt.Fprintf(a.stdout, "The spec of %s is valid.\n", c.Name())
		return err
	})
	return cmd
}
