package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/fleet"
	"github.com/planner/planner/internal/text/terminal"
)

// A fleetLog prints the progress of many clusters at once, each line after its cluster's name.
type fleetLog struct {
	out     io.Writer
	verbose bool

	mutex   sync.Mutex
	members map[*fleet.Member]*memberLog
}

// A memberLog is one cluster's part of a fleetLog.
type memberLog struct {
	out     io.Writer
	retries retryPrinter
	view    progress.View
}

func (a *app) newFleetLog() *fleetLog {
	return &fleetLog{out: a.stderr, verbose: a.verbose, members: map[*fleet.Member]*memberLog{}}
}

// of needs the mutex.
func (l *fleetLog) of(m *fleet.Member) *memberLog {
	if l.members[m] == nil {
		out := prefixWriter{out: l.out, prefix: "[" + terminal.Printable(m.Label) + "] "}
		l.members[m] = &memberLog{out: out, retries: retryPrinter{out: out}}
	}
	return l.members[m]
}

func (l *fleetLog) printEvent(m *fleet.Member, event cluster.Event) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	log := l.of(m)
	switch event := event.(type) {
	case cluster.Notice, cluster.NextStep:
		fmt.Fprintln(log.out, event)
	case cluster.Reading:
		log.retries.print(engine.Event(event))
	case cluster.Started:
		log.view = progress.Lines(log.out, event.Plan, l.verbose)
	case cluster.Progress:
		log.view.Observe(engine.Event(event))
	case cluster.Ended:
		log.view.Close()
	}
}

func (l *fleetLog) printWave(wave fleet.Wave) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	fmt.Fprintf(l.out, "\n%s\n", describeWave(wave))
}

func (l *fleetLog) printResult(result fleet.Result) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	fmt.Fprintln(l.of(result.Member).out, stateWords[result.State]+": "+terminal.Lines(result.Message))
}

// A prefixWriter must be given whole lines. It drops the empty ones.
type prefixWriter struct {
	out    io.Writer
	prefix string
}

func (w prefixWriter) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		if line == "\n" {
			continue
		}
		if _, err := io.WriteString(w.out, w.prefix+line); err != nil {
			return 0, err
		}
	}
	return len(text), nil
}
