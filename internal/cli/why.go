package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/decode"
)

func (a *app) whyCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "why ADDRESS",
		Short:   "Trace a change in the plan back to the spec field that causes it",
		Long:    "why plans, and follows one task's change back to the input. A field that it ends at has been edited, or else what exists has drifted from it.",
		Example: "  sudo planner why local.NodeGroup/workers",
		Args:    cobra.ExactArgs(1),
	}
	in.planFlags(cmd)
	in.offlineFlag(cmd)
	in.kubeconfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, planned, err := a.openAndPlan(cmd.Context(), &in)
		if err != nil {
			return err
		}
		tasks, err := planned.model.Graph.Nodes()
		if err != nil {
			return err
		}
		var known []engine.Address
		for _, task := range tasks {
			known = append(known, task.Address)
		}
		for _, change := range planned.Plan.All() {
			known = append(known, change.Address)
		}
		address := engine.Address(args[0])
		if !slices.Contains(known, address) {
			return fmt.Errorf("there is no task %q; %s", address, decode.Suggest(address, slices.Compact(slices.Sorted(slices.Values(known)))...))
		} else if slices.Contains(planned.Plan.Deferred, address) {
			return fmt.Errorf("%s could not be planned: %s", address, planned.Plan.Unreachable[0])
		}
		return planned.WriteWhy(a.stdout, address, planned.model.Origin(c.Cluster), a.textOptions())
	}
	return cmd
}
