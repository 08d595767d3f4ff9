package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/terminal"
	"github.com/planner/planner/models"
	"github.com/planner/planner/targets/dryrun"
)

const (
	// concurrency bounds the reads and writes in flight.
	concurrency = 16
	// planConcurrency lets every kind be listed at once.
	planConcurrency = 48
)

func (a *app) planCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "plan",
		Short:   "Show what apply would change",
		Example: "  planner plan --offline -f cluster.yaml\n  planner plan -o markdown --out next.plan >comment.md\n  planner plan -o html >plan.html",
		Args:    cobra.NoArgs,
	}
	in.planFlags(cmd)
	in.offlineFlag(cmd)
	output := formatFlag(cmd, textFormat, jsonFormat, markdownFormat, htmlFormat)
	in.kubeconfigFlag(cmd)
	out := cmd.Flags().String("out", "", "save the plan to a file, for \"planner apply FILE\"")
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit 2 if there are changes")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if in.offline && *out != "" {
			return errors.New("an offline plan has not looked at the cluster, so it cannot be saved; drop --offline or --out")
		}
		c, report, err := a.openAndPlan(cmd.Context(), &in)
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
			if err := a.save(cmd.Context(), c, report, *out); err != nil {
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

func (a *app) openAndPlan(ctx context.Context, in *input) (*cluster, report, error) {
	c, err := a.openOwned(ctx, in)
	if err != nil {
		return nil, report{}, err
	}
	model, err := c.model()
	if err != nil {
		return nil, report{}, err
	}
	planned, err := c.plan(ctx, model)
	return c, planned, err
}

// A report is a plan, with what it was made from.
type report struct {
	dryrun.Report
	model  models.Model
	result *engine.Result
}

func (r report) write(w io.Writer, output format, options dryrun.TextOptions) error {
	switch output {
	case jsonFormat:
		return r.WriteJSON(w)
	case markdownFormat:
		return r.WriteMarkdown(w, dryrun.MarkdownOptions{Verbose: options.Verbose})
	case htmlFormat:
		tasks, err := r.model.Graph.Nodes()
		if err != nil {
			return err
		}
		buffered := bufio.NewWriter(w)
		return errors.Join(r.WriteHTML(buffered, dryrun.HTMLOptions{Nodes: tasks}), buffered.Flush())
	}
	return r.WriteText(w, options)
}

func (a *app) textOptions() dryrun.TextOptions {
	return dryrun.TextOptions{Color: wantsColor(a.stdout), Verbose: a.verbose}
}

func (a *app) show(r report, output format) error {
	defer a.warn(r.Warnings...)
	return r.write(a.stdout, output, a.textOptions())
}

// retryReminder is how often a plan says that it is still retrying one call.
const retryReminder = 10 * time.Second

// retryPrinter returns a receiver of a plan's events. A plan has no view of its progress, and would otherwise seem to hang.
func (a *app) retryPrinter() func(engine.Event) {
	var mutex sync.Mutex
	printed := map[engine.Address]time.Time{}
	return func(event engine.Event) {
		mutex.Lock()
		defer mutex.Unlock()
		if event.Type != engine.Retrying || time.Since(printed[event.Address]) < retryReminder {
			return
		}
		printed[event.Address] = time.Now()
		line := strings.TrimPrefix(fmt.Sprintf("%s: retrying after: %s", event.Address, event.Message), ": ")
		fmt.Fprintln(a.stderr, terminal.Printable(line))
	}
}

func refusals(plan engine.Plan) error {
	var errs []error
	for _, change := range plan.All() {
		if change.Refusal != "" {
			errs = append(errs, fmt.Errorf("%s: %s", change.Address, change.Refusal))
		}
	}
	return errors.Join(errs...)
}
