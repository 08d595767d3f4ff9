package progress_test

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/internal/testing/testrig"
)

var plan = engine.Plan{Changes: []engine.Change{{Address: "A/a", Action: engine.Replace}, {Address: "B/b", Action: engine.Create}}}

// A screen obeys the one escape that the live view sends: up some rows, and erase from there.
type screen struct {
	sync.Mutex
	rows []string
}

var erase = regexp.MustCompile(`^\r\x1b\[(\d*)A\x1b\[J`)

func (s *screen) Write(data []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	if match := erase.FindSubmatch(data); match != nil {
		up, _ := strconv.Atoi(string(match[1]))
		s.rows = s.rows[:len(s.rows)-max(up, 1)]
	}
	for row := range strings.Lines(string(erase.ReplaceAll(data, nil))) {
		s.rows = append(s.rows, row)
	}
	return len(data), nil
}

func (s *screen) String() string {
	s.Lock()
	defer s.Unlock()
	return strings.Join(s.rows, "")
}

func TestTheLiveView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s screen
		view, _ := progress.Live(progress.Screen{Writer: &s, Size: func() (int, int) { return 60, 24 }}, plan, false)
		view.Observe(engine.Event{Type: engine.Started, Address: "A/a", Action: engine.Replace})
		time.Sleep(time.Second)
		view.Observe(engine.Event{Type: engine.Started, Address: "B/b", Action: engine.Create})
		view.Observe(engine.Event{Type: engine.Finished, Address: "B/b", Action: engine.Create})
		view.Observe(engine.Event{Type: engine.Waiting, Address: "B/b", Message: "\x1b[2J" + strings.Repeat("long ", 20)})
		time.Sleep(2*time.Second + time.Millisecond)
		testrig.Equal(t, "the screen", s.String(), `
   1.0s  B/b: created in 0.0s (1 of 2)

   3.0s  ██████████░░░░░░░░░░ 1 of 2 done, 2 running
   3.0s  A/a  replacing
   2.0s  B/b  waiting for \x1b[2Jlong long long long long …
`)
		view.Observe(engine.Event{Type: engine.Done, Address: "B/b"})
		time.Sleep(time.Second)
		testrig.Lacks(t, s.String(), "waiting")
		view.Close()
		view.Finish("Ready", []engine.Timing{{Address: "A/a", Elapsed: time.Second}, {Address: "B/b"}})
		const atTheEnd = "\n   1.0s  B/b: created in 0.0s (1 of 2)\nCritical path:\n   1.0s  A/a\nReady (4.0s).\n"
		testrig.Equal(t, "the screen at the end", s.String(), atTheEnd)
	})
}

func TestEventsCountAReplacementOnce(t *testing.T) {
	var out strings.Builder
	view := progress.Events(&out, plan)
	for _, event := range []engine.Event{
		{Type: engine.Done, Address: "C/unchanged"},
		{Type: engine.Finished, Address: "A/a", Action: engine.Replace},
		{Type: engine.Done, Address: "A/a"},
		{Type: engine.Finished, Address: "A/a", Action: engine.Delete},
		{Type: engine.Finished, Address: "B/b", Action: engine.Create},
	} {
		view.Observe(event)
	}
	view.Finish("Ready", nil)
	var seen []string
	for line := range strings.Lines(out.String()) {
		var event progress.Event
		testrig.Must(t, json.Unmarshal([]byte(line), &event))
		seen = append(seen, event.Type+strconv.Itoa(event.Completed))
	}
	testrig.Equal(t, "the events", seen, []string{"finished1", "done0", "finished0", "finished2", "result0"})
}
