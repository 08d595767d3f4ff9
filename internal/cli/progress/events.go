package progress

import (
	"encoding/json"
	"io"
	"time"

	"github.com/planner/planner/engine"
)

const formatVersion = 1

// An Event is one line of `-o json`. docs/commands.md describes it.
type Event struct {
	FormatVersion int             `json:"formatVersion"`
	Time          time.Time       `json:"time"`
	Type          string          `json:"type"`
	Address       engine.Address  `json:"address,omitempty"`
	Action        engine.Action   `json:"action,omitempty"`
	Message       string          `json:"message,omitempty"`
	Seconds       float64         `json:"seconds,omitempty"`
	Completed     int             `json:"completed,omitempty"`
	Total         int             `json:"total,omitempty"`
	Plan          json.RawMessage `json:"plan,omitempty"`
	CriticalPath  []timing        `json:"criticalPath,omitempty"`
}

type timing struct {
	Address engine.Address `json:"address"`
	Seconds float64        `json:"seconds"`
}

// Print writes the event. A reader that has gone is no reason to stop an apply, so a failure is dropped.
func (e Event) Print(out io.Writer) {
	e.FormatVersion = formatVersion
	e.Time = time.Now().UTC()
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(e)
}

type events struct {
	tally
	out io.Writer
	// open are the addresses that have had an event, and are not done.
	open map[engine.Address]bool
}

// Events returns the view for a program.
func Events(out io.Writer, plan engine.Plan) View {
	return &events{tally: newTally(plan), out: out, open: map[engine.Address]bool{}}
}

func (e *events) Observe(event engine.Event) {
	wasOpen := e.open[event.Address]
	e.open[event.Address] = event.Type != engine.Done
	if event.Type == engine.Done && !wasOpen {
		return
	}
	line := Event{
		Type:    string(event.Type),
		Address: event.Address,
		Action:  event.Action,
		Message: event.Message,
		Seconds: event.Elapsed.Seconds(),
	}
	if event.Type == engine.Finished && e.count(event) {
		line.Completed, line.Total = e.done, e.total
	}
	line.Print(e.out)
}

func (*events) Close() {}

func (e *events) Finish(outcome string, path []engine.Timing) {
	line := Event{Type: "result", Message: outcome, Seconds: time.Since(e.began).Seconds()}
	for _, step := range path {
		line.CriticalPath = append(line.CriticalPath, timing{step.Address, step.Elapsed.Seconds()})
	}
	line.Print(e.out)
}
