package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/term"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/text/terminal"
	"github.com/planner/planner/targets/dryrun"
)

func (a *app) printError(err error) {
	fmt.Fprintln(a.stderr, "Error:"+indentBelow(terminal.Lines(err.Error())))
	if a.printsEvents {
		progress.Event{Type: "error", Message: err.Error()}.Print(a.stdout)
	}
	if a.opened == nil {
		return
	}
	if advice := a.opened.Advice(err); advice != "" {
		fmt.Fprintln(a.stderr, advice)
	}
}

// indentBelow starts a message of several lines on a line of its own, so that they align.
func indentBelow(message string) string {
	if !strings.Contains(message, "\n") {
		return " " + message
	}
	return "\n" + indent(message, "  ")
}

func indent(text, prefix string) string { return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) }

func (a *app) warn(warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(a.stderr, "Warning:", terminal.Lines(warning))
	}
}

func printJSON[Result any](out io.Writer, result Result) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// A printout is all that it takes to print a plan. Unlike the plan, it does not hold on to the model.
type printout struct {
	dryrun.Report
	format format
	// tasks are set for HTML, which draws them.
	tasks []engine.Node
}

func printoutOf(plan *cluster.Plan, output format) (p printout, err error) {
	p = printout{Report: plan.Report, format: output}
	if output == htmlFormat {
		p.tasks, err = plan.Tasks()
	}
	return p, err
}

func (a *app) printPlan(plan *cluster.Plan, output format) error {
	p, err := printoutOf(plan, output)
	if err != nil {
		return err
	}
	return a.print(p)
}

func (a *app) print(p printout) error {
	defer a.warn(p.Warnings...)
	switch p.format {
	case jsonFormat:
		return p.WriteJSON(a.stdout)
	case markdownFormat:
		return p.WriteMarkdown(a.stdout, dryrun.MarkdownOptions{Verbose: a.verbose})
	case htmlFormat:
		buffered := bufio.NewWriter(a.stdout)
		return errors.Join(p.WriteHTML(buffered, dryrun.HTMLOptions{Nodes: p.tasks}), buffered.Flush())
	}
	return p.WriteOutline(a.stdout, a.textOptions())
}

func (a *app) textOptions() dryrun.TextOptions {
	return dryrun.TextOptions{Color: wantsColor(a.stdout), Verbose: a.verbose}
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// obeysEscapes reports whether a stream can be drawn on. Windows's old console cannot, and sets neither variable.
func obeysEscapes(stream io.Writer) bool {
	isOldConsole := runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == "" && os.Getenv("TERM") == ""
	return isTerminal(stream) && os.Getenv("TERM") != "dumb" && !isOldConsole
}

func wantsColor(stream io.Writer) bool { return obeysEscapes(stream) && os.Getenv("NO_COLOR") == "" }
