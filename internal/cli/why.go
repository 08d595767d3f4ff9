package cli

import (
	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why ADDRESS",
		Short: "Trace a change in the plan back to the spec field that causes it",
		Long: "why plans, and follows one task's change back to a field of the input. " +
			"Either that field has been edited, or what exists has drifted from it.",
		Example: "  sudo planner why local.NodeGroup/workers",
		Args:    cobra.ExactArgs(1),
	}
	in := input{explains: true}
	in.planFlags(cmd)
	in.offlineFlag(cmd)
	in.kubeconfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		plan, err := a.openAndPlan(cmd.Context(), &in)
		if err != nil {
			return err
		}
		return plan.Why(a.stdout, engine.Address(args[0]), a.textOptions())
	}
	return cmd
}
