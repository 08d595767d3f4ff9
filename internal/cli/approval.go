package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/text/terminal"
)

// consent is what the flags say about applying a plan.
type consent struct {
	yes, allowDelete bool
}

func (c *consent) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&c.allowDelete, "allow-delete", false,
		"let --yes, or a saved plan, make the changes that the plan lists as destructive")
}

// approval shows each plan, and asks about it unless the flags have answered.
func (a *app) approval(given consent) cluster.Approval {
	if given.yes {
		return cluster.Approval{Show: a.showPlan, AllowDestructive: given.allowDelete}
	}
	// The question names what is destroyed, so a yes is consent to that too.
	return cluster.Approval{Show: a.showPlan, Confirm: a.confirmPlan, AllowDestructive: true}
}

// showPlan prints the plan that is about to be applied.
func (a *app) showPlan(plan *cluster.Plan) error {
	if a.printsEvents {
		return a.showPlanAsEvents(plan)
	}
	if err := a.printPlan(plan, textFormat); err != nil {
		return err
	}
	for _, leftover := range plan.Leftovers {
		fmt.Fprintln(a.stdout, "This leaves", terminal.Printable(leftover))
	}
	return nil
}

func (a *app) showPlanAsEvents(plan *cluster.Plan) error {
	var encoded bytes.Buffer
	if err := plan.WriteJSON(&encoded); err != nil {
		return err
	}
	progress.Event{Type: "plan", Plan: encoded.Bytes()}.Print(a.stdout)
	for _, leftover := range plan.Leftovers {
		progress.Event{Type: "left", Message: leftover}.Print(a.stdout)
	}
	return nil
}

func (a *app) confirmPlan(ctx context.Context, plan *cluster.Plan) error {
	if plan.IsDestroy() {
		return a.confirm(ctx, plan.DestroyWarning+" Type its name, "+plan.Cluster+", to go ahead: ", plan.Cluster)
	}
	question := "Apply this plan?"
	if lost := plan.Losses(); len(lost) > 0 {
		question = "Apply this plan, which is destructive to " + strings.Join(lost, ", ") + "?"
	}
	return a.confirmYes(ctx, question)
}

func (a *app) confirmYes(ctx context.Context, question string) error {
	return a.confirm(ctx, question+" [yes/no] ", "yes", "y")
}

// confirm returns an error unless the user gives one of the answers, in either case.
func (a *app) confirm(ctx context.Context, question string, answers ...string) error {
	if !isTerminal(a.stdin) {
		return errors.New("there is no terminal to ask on, so nothing was changed; pass --yes to go ahead")
	}
	fmt.Fprint(a.stderr, "\n"+question)
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		typed <- strings.TrimSpace(line)
	}()
	select {
	case line := <-typed:
		if slices.ContainsFunc(answers, func(answer string) bool { return strings.EqualFold(answer, line) }) {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("not confirmed, so nothing was changed")
}

// outliveReader keeps a command that writes from being ended by a reader of its output that goes away. It returns the way to undo that.
func outliveReader() (undo func()) {
	// Not signal.Ignore, which child processes would inherit.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	return func() { signal.Stop(brokenPipes) }
}
