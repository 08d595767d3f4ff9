package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/targets/cloud"
)

func (a *app) snapshotCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{Use: "snapshot", Short: "Save etcd's data to the store", Example: "  sudo planner snapshot", Args: cobra.NoArgs}
	in.clusterFlags(cmd)
	list := cmd.Flags().Bool("list", false, "print the names of those that the store has, oldest first, and take none")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		c, keeper, err := a.openControlPlane(ctx, &in)
		if err != nil {
			return err
		} else if *list {
			names, err := rollout.Snapshots(ctx, keeper.keys())
			for _, name := range names {
				fmt.Fprintln(a.stdout, name)
			}
			return err
		}
		return c.locked(ctx, "snapshot", func(cloud.Lock) error {
			plane, err := keeper.controlPlane(ctx)
			if err != nil {
				return err
			}
			name, err := plane.etcd.Snapshot(ctx)
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, name)
			}
			return err
		})
	}
	return cmd
}
