package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/planner/planner/engine"
)

// A progress prints an apply's events as plain lines, each with the time since the start.
type progress struct {
	*app
	began       time.Time
	done, total int
	// replaced objects are deleted in a step that the plan counts with their replacement.
	replaced map[engine.Address]int
	orphans  map[engine.Address]bool
}

var pastTense = map[engine.Action]string{
	engine.Create: "created", engine.Update: "updated", engine.Replace: "replaced", engine.Delete: "deleted",
}

func (a *app) newProgress(plan engine.Plan) *progress {
	if len(plan.Changes) > 0 {
		fmt.Fprintln(a.stderr)
	}
	p := &progress{app: a, began: time.Now(), total: len(plan.Changes), replaced: map[engine.Address]int{}, orphans: map[engine.Address]bool{}}
	for _, change := range plan.Changes {
		p.orphans[change.Address] = change.Orphan
	}
	return p
}

func (p *progress) observe(event engine.Event) {
	var message string
	switch event.Type {
	case engine.Started:
		if !p.verbose {
			return
		}
		message = "starting to " + string(event.Action)
	case engine.Finished:
		if event.Action == engine.Delete && p.replaced[event.Address] > 0 {
			p.replaced[event.Address]--
			message = "deleted the old one"
			break
		}
		if p.done++; event.Action == engine.Replace {
			p.replaced[event.Address]++
		}
		verb := pastTense[event.Action]
		if p.orphans[event.Address] {
			verb = "orphaned"
		}
		message = fmt.Sprintf("%s in %s (%d of %d)", verb, seconds(event.Elapsed), p.done, p.total)
	case engine.Failed:
		first, _, _ := strings.Cut(event.Message, "\n")
		message = "failed: " + first
	case engine.Waiting:
		message = "waiting for " + event.Message
	case engine.Retrying:
		message = "retrying after: " + event.Message
	case engine.Progress:
		message = event.Message
	}
	fmt.Fprintf(p.stderr, "%7s  %s: %s\n", seconds(time.Since(p.began)), event.Address, message)
}

func (p *progress) finish(result *engine.Result, outcome string) {
	if p.verbose && result != nil {
		fmt.Fprintln(p.stderr, "Critical path:")
		for _, step := range result.CriticalPath() {
			fmt.Fprintf(p.stderr, "%7s  %s\n", seconds(step.Elapsed), step.Address)
		}
	}
	fmt.Fprintf(p.stderr, "%s (%s).\n", outcome, seconds(time.Since(p.began)))
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1fs", d.Seconds()) }
