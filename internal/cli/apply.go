package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/internal/state/savedplan"
	"github.com/planner/planner/models"
	"github.com/planner/planner/targets/cloud"
)

type applyOptions struct {
	yes, allowDelete bool
	saved            *savedplan.File[input]
	// prepare, if set, comes between the consent and the first change.
	prepare func(context.Context) error
}

func (options *applyOptions) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&options.allowDelete, "allow-delete", false, "let --yes, or a saved plan, make the changes that the plan lists as destructive")
}

func (a *app) applyCommand() *cobra.Command {
	var in input
	var options applyOptions
	cmd := &cobra.Command{
		Use:     "apply [SAVED-PLAN]",
		Short:   "Show the plan, ask, and make the changes",
		Long:    "apply shows the plan, asks, and makes the changes. A saved plan is applied without asking, unless it has gone stale.",
		Example: "  sudo planner apply -f cluster.yaml\n  sudo planner apply next.plan",
		Args:    cobra.MaximumNArgs(1),
	}
	in.planFlags(cmd)
	options.flags(cmd)
	a.eventsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 1 {
			if options.saved, err = a.readSaved(args[0], &in); err != nil {
				return err
			}
		}
		c, err := a.open(cmd.Context(), &in)
		if err != nil {
			return err
		}
		return c.locked(cmd.Context(), "apply", func(held cloud.Lock) error { return a.apply(cmd.Context(), c, held, options) })
	}
	return cmd
}

func (a *app) apply(ctx context.Context, c *cluster, held cloud.Lock, options applyOptions) error {
	if err := c.checkClaim(ctx); err != nil {
		return err
	}
	warnings := slices.Clone(c.Warnings)
	model, err := c.model()
	if err != nil {
		return err
	}
	first, err := c.plan(ctx, model)
	if err != nil {
		return err
	}
	err = a.applyPlan(ctx, c, first, held, options)
	switch {
	case options.saved != nil:
		return err
	case errors.Is(err, cloud.ErrIncomplete): // what could not be read may just have been repaired, as after a reboot
		fmt.Fprint(a.stderr, "\nThat plan was incomplete. Planning again.\n\n")
	case errors.Is(err, errDrifted):
		fmt.Fprint(a.stderr, "\nThe cluster needs repairs that the plan could not foresee. Planning again.\n\n")
	default:
		return err
	}
	// The rest gets a plan of its own, in which nothing that has been done is asked for again.
	c.Warnings, c.RunOptions.Replace = warnings, notReplaced(c.RunOptions.Replace, first.Plan)
	options.prepare = nil
	if model, err = c.model(); err != nil {
		return err
	}
	return a.applyOnce(ctx, c, model, held, options)
}

// notReplaced returns those of the groups and machines to replace that a plan has left out.
func notReplaced(ordered []string, plan engine.Plan) []string {
	var replaced []string
	for _, change := range plan.Changes {
		for _, field := range change.Fields {
			var machines []string
			if field.Path == "replace" && json.Unmarshal(field.After, &machines) == nil {
				replaced = slices.Concat(replaced, machines, []string{change.Name})
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(ordered), func(name string) bool { return slices.Contains(replaced, name) })
}

func (a *app) applyOnce(ctx context.Context, c *cluster, model models.Model, held cloud.Lock, options applyOptions) error {
	report, err := c.plan(ctx, model)
	if err != nil {
		return err
	}
	return a.applyPlan(ctx, c, report, held, options)
}

func (a *app) applyPlan(ctx context.Context, c *cluster, report report, held cloud.Lock, options applyOptions) error {
	plan := report.Plan
	if options.saved != nil {
		if err := a.checkSaved(ctx, options.saved, report); err != nil {
			return err
		}
	}
	if err := a.announce(report); err != nil {
		return err
	}

	ask := !options.yes && options.saved == nil && len(plan.Changes) > 0
	approval := cloud.Approval{Plan: plan, Destructive: options.allowDelete || ask}
	if err := approval.Check(); errors.Is(err, cloud.ErrDestructive) {
		return fmt.Errorf("%w\nNothing was changed; pass --allow-delete if that is meant", err)
	} else if err != nil {
		return fmt.Errorf("%w\nNothing was changed", err)
	}
	if ask {
		if err := a.confirm(ctx, applyQuestion(plan), "yes", "y"); err != nil {
			return err
		}
	}
	if err := c.claim(ctx); err != nil {
		return err
	}
	if options.prepare != nil {
		if err := options.prepare(ctx); err != nil {
			return err
		}
	}
	// An empty plan is applied too: the last run may have died before the cluster was ready.
	return a.follow(ctx, report.model.Graph, approval, held, false, func(ctx context.Context, view progress.View) (string, error) {
		if err := c.settle(ctx); err != nil {
			return "", err
		}
		return c.awaitReady(ctx, report.model, view)
	})
}

func applyQuestion(plan engine.Plan) string {
	var lost []string
	for _, change := range plan.All() {
		for _, loss := range change.Losses {
			lost = append(lost, loss.Subject)
		}
		if change.Destructive && len(change.Losses) == 0 {
			lost = append(lost, string(change.Address))
		}
	}
	if len(lost) == 0 {
		return "Apply this plan? [yes/no] "
	}
	slices.Sort(lost)
	return "Apply this plan, which is destructive to " + strings.Join(slices.Compact(lost), ", ") + "? [yes/no] "
}

// confirm returns an error unless the user gives one of the answers.
func (a *app) confirm(ctx context.Context, question string, answers ...string) error {
	if !isTerminal(a.stdin) {
		return errors.New("there is no terminal to ask on, so nothing was changed; pass --yes to go ahead")
	}
	fmt.Fprint(a.stderr, "\n"+question)
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		if slices.Contains(answers, answer) {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("not confirmed, so nothing was changed")
}
