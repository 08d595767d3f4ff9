package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/cluster/folders"
	"github.com/planner/planner/internal/cluster/golden"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/text/terminal"
)

func (a *app) testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test DIR",
		Short: "Compare offline plans with the golden files beside each spec",
		Long: "test plans each folder under DIR that has a cluster.yaml, with the files that it names, or else its manifests folder.\n" +
			"It compares the result with plan.txt, plan.json and, for each group with user data of its own, userdata-GROUP.txt.\n" +
			"It needs no network, store or root.",
		Example: "  planner test clusters --update\n  planner test clusters",
		Args:    cobra.ExactArgs(1),
	}
	// The environment is left out, so that a golden plan is the same on every host.
	in := input{options: cluster.Options{Offline: true, Environment: environment.Of(nil)}}
	in.unsupportedFlag(cmd)
	update := cmd.Flags().Bool("update", false, "write the golden files; read their diff before you commit them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.testCases(cmd.Context(), args[0], &in, *update)
	}
	return cmd
}

func (a *app) testCases(ctx context.Context, root string, in *input, update bool) error {
	found, err := folders.Find(a.fs, root)
	if err != nil {
		return err
	}
	a.warn(found.Warnings...)
	cases := golden.WithoutPartialBases(found.Specs, a.optionsOf(in))
	failed := 0
	for _, dir := range cases {
		result, err := golden.Check(ctx, dir, a.optionsOf(in), update)
		for _, warning := range result.Warnings {
			a.warn(dir + ": " + warning)
		}
		switch {
		case err != nil:
			failed++
			fmt.Fprintln(a.stdout, "FAIL ", terminal.Printable(dir))
			fmt.Fprintln(a.stdout, indent(terminal.Lines(strings.TrimSpace(err.Error())), "  "))
		case result.Updated:
			fmt.Fprintln(a.stdout, "new  ", terminal.Printable(dir))
		default:
			fmt.Fprintln(a.stdout, "ok   ", terminal.Printable(dir))
		}
	}
	switch {
	case failed == 0:
		return nil
	case update:
		return fmt.Errorf("%d of %d cases could not be updated", failed, len(cases))
	}
	return fmt.Errorf("%d of %d cases failed; --update accepts a difference that is meant", failed, len(cases))
}
