package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/text/terminal"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check what the spec's provider needs, and say how to fix what it lacks",
		Long: "doctor checks what the spec's provider needs, and changes nothing. " +
			"With no spec, it checks for the one that `planner init` would write.",
		Example: "  sudo planner doctor -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	var in input
	in.clusterFlags(cmd)
	in.assetsFlag(cmd)
	in.nodeupFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.openOrStarter(&in)
		if err != nil {
			return err
		}
		if !c.Doctor(cmd.Context(), a.printCheck) {
			return exitCode(1)
		}
		return nil
	}
	return cmd
}

func (a *app) printCheck(check cluster.Check, err error) {
	if err == nil {
		fmt.Fprintln(a.stdout, "ok   ", check.Name)
		return
	}
	const margin = "      "
	fmt.Fprintln(a.stdout, "FAIL ", check.Name)
	fmt.Fprintln(a.stdout, indent(terminal.Lines(err.Error()), margin))
	if check.Remedy != "" {
		fmt.Fprintln(a.stdout, margin+"To fix it,", check.Remedy+".")
	}
}
