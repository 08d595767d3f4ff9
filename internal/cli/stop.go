package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
)

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Shut a local cluster down, and keep its data",
		Long: "stop shuts a local cluster down cleanly, which frees the host's memory and ports. " +
			"It keeps the machines' disks and the volumes, and `planner apply` starts the cluster again.",
		Example: "  sudo planner stop -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	var in input
	in.clusterFlags(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		defer outliveReader()()
		if err := c.Stop(ctx); err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "The cluster %s is stopped; `planner apply` starts it again.\n", c.Name())
		return nil
	})
	return cmd
}
