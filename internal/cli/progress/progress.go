// Package progress shows an apply as it goes: as plain lines, as a live view, or as JSON events.
package progress

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/terminal"
)

// A View follows one apply. Observe must not be called after Close.
type View interface {
	Observe(engine.Event)
	// Close ends the view of a run, whether or not that succeeded.
	Close()
	// Finish reports a success. path is the run's critical path.
	Finish(outcome string, path []engine.Timing)
}

// A tally counts the planned changes that have been made.
type tally struct {
	began       time.Time
	done, total int
	// replaced objects are deleted in a step that the plan counts with their replacement.
	replaced map[engine.Address]int
}

func newTally(plan engine.Plan) tally {
	return tally{began: time.Now(), total: len(plan.Changes), replaced: map[engine.Address]int{}}
}

// count reports whether a Finished event is one of the plan's changes.
func (t *tally) count(event engine.Event) bool {
	if event.Action == engine.Delete && t.replaced[event.Address] > 0 {
		t.replaced[event.Address]--
		return false
	}
	t.done++
	if event.Action == engine.Replace {
		t.replaced[event.Address]++
	}
	return true
}

// lines prints each event with the time since the start.
type lines struct {
	tally
	out     io.Writer
	verbose bool
	orphans map[engine.Address]bool
}

// Lines returns the view for a log.
func Lines(out io.Writer, plan engine.Plan, verbose bool) View { return newLines(out, plan, verbose) }

func newLines(out io.Writer, plan engine.Plan, verbose bool) *lines {
	if len(plan.Changes) > 0 {
		fmt.Fprintln(out)
	}
	l := &lines{tally: newTally(plan), out: out, verbose: verbose, orphans: map[engine.Address]bool{}}
	for _, change := range plan.Changes {
		l.orphans[change.Address] = change.Orphan
	}
	return l
}

var pastTense = map[engine.Action]string{
	engine.Create:  "created",
	engine.Update:  "updated",
	engine.Replace: "replaced",
	engine.Delete:  "deleted",
}

func (l *lines) Observe(event engine.Event) { fmt.Fprint(l.out, l.line(event)) }

// line counts an event, and returns "" if it is not worth printing.
func (l *lines) line(event engine.Event) string {
	message := doing(event)
	switch {
	case event.Type == engine.Done || (event.Type == engine.Started && !l.verbose):
		return ""
	case event.Type == engine.Started:
		message = "starting to " + string(event.Action)
	case event.Type == engine.Failed:
		first, _, _ := strings.Cut(event.Message, "\n")
		message = "failed: " + first
	case event.Type == engine.Finished && !l.count(event):
		message = "deleted the old one"
	case event.Type == engine.Finished:
		verb := pastTense[event.Action]
		if l.orphans[event.Address] {
			verb = "orphaned"
		}
		message = fmt.Sprintf("%s in %s (%d of %d)", verb, seconds(event.Elapsed), l.done, l.total)
	}
	return fmt.Sprintf("%7s  %s\n", seconds(time.Since(l.began)), terminal.Printable(string(event.Address)+": "+message))
}

func doing(event engine.Event) string {
	switch event.Type {
	case engine.Started:
		return strings.TrimSuffix(string(event.Action), "e") + "ing"
	case engine.Waiting:
		return "waiting for " + event.Message
	case engine.Retrying:
		return "retrying after: " + event.Message
	}
	return event.Message
}

func (*lines) Close() {}

func (l *lines) Finish(outcome string, path []engine.Timing) {
	heading := "Critical path:\n"
	for _, step := range path {
		if l.verbose || (l.total > 0 && step.Elapsed >= 50*time.Millisecond) {
			fmt.Fprintf(l.out, "%s%7s  %s\n", heading, seconds(step.Elapsed), terminal.Printable(string(step.Address)))
			heading = ""
		}
	}
	fmt.Fprintf(l.out, "%s (%s).\n", outcome, seconds(time.Since(l.began)))
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1fs", d.Seconds()) }
