package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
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
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		plan, err := a.openAndPlan(cmd.Context(), &in)
		if err != nil {
			return err
		}
		text, exact, err := plan.Render(engine.Address(args[0]))
		if err != nil {
			return err
		}
		if !exact {
			a.warn("this is a preview, with stand-ins for what is not known until apply")
		}
		_, err = fmt.Fprint(a.stdout, text)
		return err
	}
	return cmd
}
