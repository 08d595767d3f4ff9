package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/fleet"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/targets/dryrun"
)

func (a *app) fleetPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan DIR",
		Short: "Show what fleet apply would change, with identical changes once",
		Long:  "plan plans each folder under DIR that has a cluster.yaml, with the files that it names, or else its manifests folder.",
		Example: "  planner fleet plan clusters --offline\n" +
			"  planner fleet plan clusters -l env=prod -o markdown --out next.plan >comment.md",
		Args: cobra.ExactArgs(1),
	}
	var in fleetInput
	in.fleetPlanFlags(cmd)
	in.offlineFlag(cmd)
	output := formatFlag(cmd, textFormat, jsonFormat, markdownFormat)
	out := cmd.Flags().String("out", "", "save the plan to a file, for \"planner fleet apply FILE\"")
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit 2 if any cluster has changes, and none has failed")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if in.options.Offline && *out != "" {
			return errOfflineSave
		}
		f, err := a.openFleet(args[0], &in, a.newFleetLog())
		if err != nil {
			return err
		}
		if _, err := f.Waves(); err != nil {
			f.Warnings = append(f.Warnings, "apply will refuse these waves: "+err.Error())
		}
		makePlan := f.Plan
		if *out != "" {
			makePlan = f.PlanToSave
		}
		plan := makePlan(cmd.Context())
		if err := a.printFleetPlan(a.stdout, plan, *output); err != nil {
			return err
		}
		if *out != "" {
			if err := a.saveFleetPlan(plan, *out); err != nil {
				return err
			}
		}
		if err := plan.Err(); err != nil {
			return err
		}
		if *detailed && plan.HasChanges() {
			return exitCode(2)
		}
		return nil
	}
	return cmd
}

func (a *app) printFleetPlan(out io.Writer, plan *fleet.Plan, output format) error {
	merged := plan.Merged()
	defer a.warn(slices.Concat(plan.Fleet.Warnings, merged.WarningLines())...)
	switch output {
	case jsonFormat:
		return printJSON(out, plan.Document(merged))
	case markdownFormat:
		return merged.WriteMarkdown(out, dryrun.MarkdownOptions{Verbose: a.verbose}, plan.Fleet.Warnings)
	}
	return merged.WriteText(out, dryrun.TextOptions{Color: wantsColor(out), Verbose: a.verbose})
}

func (a *app) saveFleetPlan(plan *fleet.Plan, path string) error {
	data, err := plan.Save()
	if err != nil {
		return fmt.Errorf("%w\nThe plan was not saved", err)
	}
	if err := files.WriteOutput(a.fs, path, data, 0o644); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Saved. `planner fleet apply %s` makes exactly these changes.\n", path)
	if plan.IsForOneHost() {
		a.warn("a cluster" + oneHostWarning)
	}
	return nil
}
