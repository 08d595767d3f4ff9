package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/files"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

// concurrency bounds the reads and writes in flight.
const concurrency = 16

// A format is the value of -o.
type format string

const (
	textFormat format = "text"
	jsonFormat format = "json"
)

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "text|json" }

func (f *format) Set(value string) error {
	if *f = format(value); *f != textFormat && *f != jsonFormat {
		return errors.New("it must be text or json")
	}
	return nil
}

func formatFlag(cmd *cobra.Command) *format {
	f := textFormat
	cmd.Flags().VarP(&f, "output", "o", "the output's format")
	return &f
}

func (a *app) planCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "plan",
		Short:   "Show what apply would change",
		Example: "  planner plan --offline -f cluster.yaml\n  planner plan --out next.plan",
		Args:    cobra.NoArgs,
	}
	in.planFlags(cmd)
	in.offlineFlag(cmd)
	output := formatFlag(cmd)
	out := cmd.Flags().String("out", "", "save the plan to a file, for \"planner apply FILE\"")
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit 2 if there are changes")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if in.offline && *out != "" {
			return errors.New("an offline plan has not looked at the cluster, so it cannot be saved; drop --offline or --out")
		}
		c, err := a.openOwned(cmd.Context(), &in)
		if err != nil {
			return err
		}
		model, err := c.model()
		if err != nil {
			return err
		}
		report, err := c.plan(cmd.Context(), model)
		if err != nil {
			return err
		}
		plan := report.Plan
		if err := a.show(report, *output); err != nil {
			return err
		}
		if err := refusals(plan); err != nil {
			return err
		}
		if *out != "" {
			if err := a.save(c, plan, *out); err != nil {
				return err
			}
		}
		switch {
		case plan.Incomplete():
			return errors.New("the plan is incomplete")
		case *detailed && len(plan.Changes) > 0:
			return exitCode(2)
		}
		return nil
	}
	return cmd
}

func (a *app) show(report dryrun.Report, output format) error {
	for _, change := range report.Plan.Changes {
		if change.Blocker != "" {
			report.Warnings = append(report.Warnings, fmt.Sprintf("apply will refuse this plan because of %s", change.Address))
		}
	}
	var err error
	if output == jsonFormat {
		err = report.WriteJSON(a.stdout)
	} else {
		err = report.WriteText(a.stdout, dryrun.TextOptions{Color: a.wantsColor(), Verbose: a.verbose})
	}
	a.warn(report.Warnings...)
	return err
}

func refusals(plan engine.Plan) error {
	var errs []error
	for _, change := range plan.Changes {
		if change.Refusal != "" {
			errs = append(errs, fmt.Errorf("%s: %s", change.Address, change.Refusal))
		}
	}
	return errors.Join(errs...)
}

// save makes the input's paths absolute, so that the plan can be applied from any folder.
func (a *app) save(c *cluster, plan engine.Plan, path string) (err error) {
	if err := (cloud.Approval{Plan: plan, Destructive: true}).Check(); err != nil {
		return fmt.Errorf("%w\nThe plan was not saved", err)
	}
	in := *c.input
	if in.Sources, err = c.WithoutSecrets(in.Sources); err != nil {
		return err
	}
	paths := []*string{&in.Assets, &in.Nodeup}
	for i := range in.Sources {
		paths = append(paths, &in.Sources[i].Dir)
	}
	for _, p := range paths {
		if *p == "" {
			continue
		}
		absolute, err := filepath.Abs(*p)
		if err != nil {
			return err
		}
		*p = absolute
	}
	data, err := cloud.SavedPlan[input]{Input: in, Changes: plan.Changes, Deferred: plan.Deferred}.Marshal()
	if err == nil {
		err = files.WriteOutput(a.fs, path, data, 0o644)
	}
	if err == nil {
		fmt.Fprintf(a.stderr, "Saved. `planner apply %s` makes exactly these changes.\n", path)
	}
	return err
}
