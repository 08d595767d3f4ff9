package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/savedplan"
)

var errOfflineSave = errors.New("an offline plan has not looked at the cluster, so it cannot be saved; drop --offline or --out")

// oneHostWarning follows the cluster whose saved plan has a key of this host's.
const oneHostWarning = " has no Secret yet, so only this user on this host can apply the saved plan; to apply it elsewhere, set " +
	savedplan.KeyVariable + " in both places"

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what apply would change",
		Example: "  planner plan --offline -f cluster.yaml\n" +
			"  planner plan -o markdown --out next.plan >comment.md\n" +
			"  planner plan -o html >plan.html",
		Args: cobra.NoArgs,
	}
	var in input
	in.planFlags(cmd)
	in.offlineFlag(cmd)
	in.kubeconfigFlag(cmd)
	output := formatFlag(cmd, textFormat, jsonFormat, markdownFormat, htmlFormat)
	out := cmd.Flags().String("out", "", "save the plan to a file, for \"planner apply FILE\"")
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit 2 if there are changes")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if in.options.Offline && *out != "" {
			return errOfflineSave
		}
		plan, err := a.openAndPlan(cmd.Context(), &in)
		if err != nil {
			return err
		}
		shown, err := printoutOf(plan, *output)
		if err != nil {
			return err
		}
		if *out == "" {
			plan = nil // Only saving needs its model, which is half of a large plan's memory.
			collectIfLarge()
		}
		if err := a.print(shown); err != nil {
			return err
		}
		if err := shown.Refusals(); err != nil {
			return err
		}
		if *out != "" {
			if err := a.save(cmd.Context(), plan, *out); err != nil {
				return err
			}
		}
		if shown.Plan.Incomplete() {
			return errors.New("the plan is incomplete")
		}
		if *detailed && len(shown.Plan.Changes) > 0 {
			return exitCode(2)
		}
		return nil
	}
	return cmd
}

func (a *app) save(ctx context.Context, plan *cluster.Plan, path string) error {
	saved, err := plan.Save(ctx)
	if err != nil {
		return fmt.Errorf("%w\nThe plan was not saved", err)
	}
	data, err := saved.Marshal()
	if err != nil {
		return err
	}
	if err := files.WriteOutput(a.fs, path, data, 0o644); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Saved. `planner apply %s` makes exactly these changes.\n", path)
	if saved.Seals != nil && saved.Seals.IsForOneHost() {
		a.warn("the cluster" + oneHostWarning)
	}
	return nil
}
