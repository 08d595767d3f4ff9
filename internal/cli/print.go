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

func (a *app) printPlan(plan *cluster.Plan, output format) error {
	defer a.warn(plan.Warnings...)
	switch output {
	case jsonFormat:
		return plan.WriteJSON(a.stdout)
	case markdownFormat:
		return plan.WriteMarkdown(a.stdout, dryrun.MarkdownOptions{Verbose: a.verbose})
	case htmlFormat:
		tasks, err := plan.Tasks()
		if err != nil {
			return err
		}
		buffered := bufio.NewWriter(a.stdout)
		return errors.Join(plan.WriteHTML(buffered, dryrun.HTMLOptions{Nodes: tasks}), buffered.Flush())
	}
	return plan.WriteOutline(a.stdout, a.textOptions())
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
