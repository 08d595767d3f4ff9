package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/text/terminal"
)

// eventsFlag adds -o to a command that applies a plan.
func (a *app) eventsFlag(cmd *cobra.Command) {
	output := formatFlag(cmd, textFormat, jsonFormat)
	cmd.PreRun = func(*cobra.Command, []string) { a.printsEvents = *output == jsonFormat }
}

func (a *app) printEvent(event cluster.Event) {
	switch event := event.(type) {
	case cluster.Notice:
		fmt.Fprintln(a.stderr, event)
	case cluster.NextStep:
		fmt.Fprintf(a.stderr, "\n%s\n\n", event)
	case cluster.Reading:
		a.retries.print(engine.Event(event))
	case cluster.Started:
		view, aside := a.newView(event.Plan)
		a.view = view
		a.aside.Store(&aside)
	case cluster.Progress:
		a.view.Observe(engine.Event(event))
	case cluster.Ended:
		a.view.Close()
		if event.Err == nil {
			a.view.Finish(event.Outcome, event.CriticalPath)
		}
	}
}

// newView returns the view that suits the output, and where to write beside it.
func (a *app) newView(plan engine.Plan) (progress.View, io.Writer) {
	if a.printsEvents {
		return progress.Events(a.stdout, plan), a.stderr
	}
	if !obeysEscapes(a.stderr) {
		return progress.Lines(a.stderr, plan, a.verbose), a.stderr
	}
	return progress.Live(progress.Screen{Writer: a.stderr, Color: wantsColor(a.stderr), Size: a.screenSize}, plan, a.verbose)
}

func (a *app) screenSize() (columns, rows int) {
	columns, rows, err := term.GetSize(int(a.stderr.(*os.File).Fd()))
	if err != nil || columns <= 0 {
		return 80, 24
	}
	return columns, rows
}

// retryReminder is how often a plan says that it is still retrying one call.
const retryReminder = 10 * time.Second

// A retryPrinter shows what holds a plan up. A plan has no view of its progress, and would otherwise seem to hang.
type retryPrinter struct {
	out     io.Writer
	mutex   sync.Mutex
	printed map[engine.Address]time.Time
}

func (p *retryPrinter) print(event engine.Event) {
	if event.Type != engine.Retrying {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if time.Since(p.printed[event.Address]) < retryReminder {
		return
	}
	if p.printed == nil {
		p.printed = map[engine.Address]time.Time{}
	}
	p.printed[event.Address] = time.Now()
	line := "retrying after: " + event.Message
	if event.Address != "" {
		line = string(event.Address) + ": " + line
	}
	fmt.Fprintln(p.out, terminal.Printable(line))
}
