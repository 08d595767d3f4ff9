package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/savedplan"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply [SAVED-PLAN]",
		Short:   "Show the plan, ask, and make the changes",
		Long:    "apply shows the plan, asks, and makes the changes. A saved plan is applied without asking, unless it has gone stale.",
		Example: "  sudo planner apply -f cluster.yaml\n  sudo planner apply next.plan",
		Args:    cobra.MaximumNArgs(1),
	}
	var in input
	var given consent
	in.planFlags(cmd)
	given.flags(cmd)
	a.eventsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		defer outliveReader()()
		if len(args) == 0 {
			c, err := a.open(&in)
			if err != nil {
				return err
			}
			return c.Apply(cmd.Context(), a.approval(given))
		}

		saved, err := a.openSaved(args[0], &in)
		if err != nil {
			return err
		}
		given.yes = true
		return saved.Apply(cmd.Context(), a.approval(given))
	}
	return cmd
}

func (a *app) openSaved(path string, in *input) (*cluster.Saved, error) {
	if in.changesAPlan() {
		return nil, errors.New("a saved plan holds its own input, so it takes neither -f nor any flag that changes a plan")
	}
	data, err := afero.ReadFile(a.fs, path)
	if err != nil {
		return nil, err
	}
	file, err := savedplan.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	saved, err := cluster.OpenSaved(file, a.optionsOf(in))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	a.opened = saved.Cluster
	return saved, nil
}
