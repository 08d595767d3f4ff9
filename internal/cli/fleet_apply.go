package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/fleet"
	"github.com/planner/planner/internal/text/terminal"
)

func (a *app) fleetApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply DIR|SAVED-PLAN",
		Short: "Show the fleet's plan, ask, and make the changes in waves",
		Long: "apply shows the plan of each cluster under DIR, asks once, and makes the changes wave by wave.\n" +
			"It stops after a wave in which a cluster fails or is not ready.\n" +
			"A saved plan is applied without asking, unless it has gone stale.",
		Example: "  planner fleet apply clusters --waves canary,staging,prod\n  planner fleet apply next.plan",
		Args:    cobra.ExactArgs(1),
	}
	var in fleetInput
	var given consent
	in.fleetPlanFlags(cmd)
	given.flags(cmd)
	output := formatFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		defer outliveReader()()
		open := a.openFleet
		if isDir, err := afero.IsDir(a.fs, args[0]); err == nil && !isDir {
			open = a.openSavedFleet
			given.yes = true
		}
		log := a.newFleetLog()
		f, err := open(args[0], &in, log)
		if err != nil {
			return err
		}
		return a.applyFleet(cmd.Context(), f, given, *output, log)
	}
	return cmd
}

func (a *app) openSavedFleet(path string, in *fleetInput, log *fleetLog) (*fleet.Fleet, error) {
	if in.changesAPlan() || in.choosesClusters() {
		return nil, errors.New("a saved plan holds its own clusters and waves, so it takes no flag that chooses those or changes a plan")
	}
	options, err := a.fleetOptions(in, log)
	if err != nil {
		return nil, err
	}
	data, err := afero.ReadFile(a.fs, path)
	if err != nil {
		return nil, err
	}
	f, err := fleet.OpenSaved(data, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func (a *app) applyFleet(ctx context.Context, f *fleet.Fleet, given consent, output format, log *fleetLog) error {
	plan := f.Plan(ctx)
	forPeople := a.stdout
	if output == jsonFormat {
		forPeople = a.stderr
	}
	if err := a.printFleetPlan(forPeople, plan, textFormat); err != nil {
		return err
	}
	// The question names what is destroyed, so a yes is consent to that too.
	allowDestructive := given.allowDelete || !given.yes
	waves, err := plan.Check(allowDestructive)
	if err != nil {
		return err
	}
	if len(waves) > 1 {
		fmt.Fprintln(forPeople)
		for _, wave := range waves {
			fmt.Fprintln(forPeople, describeWave(wave))
		}
	}
	if !given.yes && plan.HasChanges() {
		if err := a.confirmYes(ctx, fleetQuestion(plan)); err != nil {
			return err
		}
	}

	options := fleet.ApplyOptions{AllowDestructive: allowDestructive, OnWave: log.printWave, OnResult: log.printResult}
	results, stopped := plan.Apply(ctx, options)
	if output == jsonFormat {
		return errors.Join(printJSON(a.stdout, f.ResultsDocument(results)), stopped)
	}
	return errors.Join(a.printResults(results), stopped)
}

func describeWave(wave fleet.Wave) string {
	name := "No wave"
	if wave.Name != "" {
		name = "Wave " + wave.Name
	}
	return terminal.Printable(name + ": " + strings.Join(wave.Labels(), ", "))
}

func fleetQuestion(plan *fleet.Plan) string {
	losses := plan.Losses()
	if len(losses) == 0 {
		return "Apply this plan?"
	}
	return "This plan is destructive to\n" + indent(terminal.Lines(strings.Join(losses, "\n")), "  ") + "\nApply this plan?"
}

var stateWords = map[fleet.State]string{
	fleet.Applied:    "applied",
	fleet.Unchanged:  "unchanged",
	fleet.NotReady:   "not ready",
	fleet.Failed:     "failed",
	fleet.NotStarted: "not started",
}

// printResults says what was done, and what was not.
func (a *app) printResults(results []fleet.Result) error {
	t := newTable(a.stdout)
	t.row("\nWAVE", "CLUSTER", "RESULT", "CHANGES MADE")
	for _, result := range results {
		t.row(terminal.Printable(result.Wave), terminal.Printable(result.Label), stateWords[result.State], changesMade(result))
	}
	if err := t.Flush(); err != nil {
		return err
	}
	for _, result := range results {
		if result.State == fleet.Failed || result.State == fleet.NotReady {
			fmt.Fprintf(a.stdout, "\n%s:%s\n", terminal.Printable(result.Label), indentBelow(terminal.Lines(result.Message)))
		}
	}
	return nil
}

func changesMade(result fleet.Result) string {
	if result.Plan == nil {
		return "none"
	}
	made := fmt.Sprintf("%d of %d", len(result.Changed), result.CountTasks())
	if result.State == fleet.Failed && result.HasBegun && len(result.Changed) < result.CountTasks() {
		return made + ", and others may be partly made"
	}
	return made
}
