package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/hetzner"
)

func (a *app) hetznerWireGuardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wireguard",
		Short:   "Print the administrator's WireGuard config, for a Hetzner cluster whose endpoint is wireguard",
		Example: "  planner wireguard --out edge.conf && sudo wg-quick up ./edge.conf",
		Args:    cobra.NoArgs,
		GroupID: runGroup,
	}
	var in input
	in.clusterFlags(cmd)
	out := secretOutFlag(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		config, err := hetzner.WireGuardConfig(ctx, c)
		if err != nil {
			return err
		}
		return a.printSecret(config, *out)
	})
	return cmd
}
