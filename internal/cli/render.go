package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
)

func (a *app) renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "render UserData/GROUP | NodeupConfig/GROUP",
		Short:   "Print a group's user data or node config as its machines read it",
		Example: "  planner render --offline -f cluster.yaml UserData/workers",
		Args:    cobra.ExactArgs(1),
	}
	var in input
	in.modelFlags(cmd)
	in.offlineFlag(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		text, exact, err := c.Render(ctx, engine.Address(args[0]))
		if err != nil {
			return err
		}
		if !exact {
			a.warn("this is a preview, with stand-ins for what is not known until apply")
		}
		_, err = fmt.Fprint(a.stdout, text)
		return err
	})
	return cmd
}
