package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/targets/cloud"
)

// eventsFlag adds -o to a command that applies a plan.
func (a *app) eventsFlag(cmd *cobra.Command) {
	output := formatFlag(cmd, textFormat, jsonFormat)
	cmd.PreRun = func(*cobra.Command, []string) { a.events = *output == jsonFormat }
}

// announce shows the plan that is about to be applied.
func (a *app) announce(r report) error {
	if !a.events {
		return a.show(r, textFormat)
	}
	var plan bytes.Buffer
	err := r.WriteJSON(&plan)
	progress.Event{Type: "plan", Plan: plan.Bytes()}.Print(a.stdout)
	return err
}

// A conclusion comes after a run's last change, and returns the outcome to report.
type conclusion func(ctx context.Context, view progress.View) (outcome string, err error)

// follow applies a plan under the view that suits the output.
func (a *app) follow(
	ctx context.Context, graph *engine.Graph, approval cloud.Approval, held cloud.Lock, destroy bool, conclude conclusion,
) error {
	view, aside := a.view(approval.Plan)
	defer view.Close()
	a.aside.Store(&aside)
	options := engine.Options{Concurrency: concurrency, Destroy: destroy, OnEvent: view.Observe}
	result, err := cloud.Apply(ctx, graph, approval, held, options)
	if err != nil {
		return err
	}
	outcome, err := conclude(ctx, view)
	if err != nil {
		return err
	}
	view.Close()
	view.Finish(outcome, result.CriticalPath())
	return nil
}

func (a *app) view(plan engine.Plan) (progress.View, io.Writer) {
	if a.events {
		return progress.Events(a.stdout, plan), a.stderr
	} else if !drawsOn(a.stderr) {
		return progress.Lines(a.stderr, plan, a.verbose), a.stderr
	}
	return progress.Live(progress.Screen{Writer: a.stderr, Color: wantsColor(a.stderr), Size: func() (int, int) {
		if columns, rows, err := term.GetSize(int(a.stderr.(*os.File).Fd())); err == nil && columns > 0 {
			return columns, rows
		}
		return 80, 24
	}}, plan, a.verbose)
}

// drawsOn reports whether a stream obeys escape codes, which Windows's old console does not.
func drawsOn(stream io.Writer) bool {
	return isTerminal(stream) && os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION")+os.Getenv("TERM") != "")
}

func wantsColor(stream io.Writer) bool { return drawsOn(stream) && os.Getenv("NO_COLOR") == "" }
