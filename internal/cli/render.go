package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/decode"
)

func (a *app) renderCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "render UserData/GROUP | NodeupConfig/GROUP",
		Short:   "Print a group's user data or node config as its machines read it",
		Example: "  planner render --offline -f cluster.yaml UserData/workers",
		Args:    cobra.ExactArgs(1),
	}
	in.modelFlags(cmd)
	in.offlineFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, planned, err := a.openAndPlan(cmd.Context(), &in)
		if err != nil {
			return err
		} else if c.Spec.Provider.Existing != nil {
			return errNoMachines
		}
		text, exact, err := planned.render(engine.Address(args[0]))
		if err != nil {
			return err
		} else if !exact {
			a.warn("this is a preview, with stand-ins for what is not known until apply")
		}
		_, err = fmt.Fprint(a.stdout, text)
		return err
	}
	return cmd
}

func (r report) render(address engine.Address) (text string, exact bool, err error) {
	forms, ok := r.model.Documents[address]
	if !ok {
		return "", false, fmt.Errorf("there is no %s to render; %s", address, decode.Suggest(address, slices.Sorted(maps.Keys(r.model.Documents))...))
	}
	for _, form := range forms {
		if text, exact, err = engine.Peek(r.result, form); err == nil {
			break
		}
	}
	return text, exact, err
}
