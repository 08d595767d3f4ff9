package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
)

func (a *app) destroyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destroy",
		Short: "Delete the cluster, with its machines, data and keys",
		Long: "destroy deletes the cluster, with its machines, data and keys. " +
			"From an existing cluster it removes only what the spec owns there.",
		Example: "  sudo planner destroy -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	var in input
	var given consent
	in.clusterFlags(cmd)
	a.eventsFlag(cmd)
	cmd.Flags().BoolVarP(&given.yes, "yes", "y", false, "do not ask for the cluster's name")
	cmd.Flags().BoolVar(&in.options.LostStore, "lost-store", false,
		"delete the cluster's machines without its store, and leave any store as it is")
	cmd.Flags().BoolVar(&in.options.LostMachines, "lost-machines", false,
		"empty the store although the cluster was made on another host or in another folder, account or region")
	cmd.Flags().BoolVar(&in.options.DeleteVolumes, "delete-volumes", false,
		"on AWS, also delete the volumes of the cluster's PersistentVolumes, and those that its groups keep")
	cmd.MarkFlagsMutuallyExclusive("lost-store", "lost-machines")
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		defer outliveReader()()
		if err := c.Destroy(ctx, a.approval(given)); err != nil {
			return err
		}
		a.removeContexts(c)
		return nil
	})
	return cmd
}
