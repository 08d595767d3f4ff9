package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/terminal"
)

const (
	frameTime = 200 * time.Millisecond
	barWidth  = 20
	maxRows   = 12
)

// A Screen is a terminal.
type Screen struct {
	io.Writer
	Size  func() (columns, rows int)
	Color bool
}

// live shows what is running below the lines of what has ended.
// It leaves the cursor and the terminal's modes alone, since the process may be killed.
type live struct {
	*lines
	screen Screen
	stop   chan struct{}

	mutex   sync.Mutex
	closed  bool
	drawn   int
	running []activity // oldest first
}

type activity struct {
	address engine.Address
	since   time.Time
	doing   string
}

// Live returns the view for a terminal, and a writer for whatever else must be said while it is open.
func Live(screen Screen, plan engine.Plan, verbose bool) (View, io.Writer) {
	l := &live{lines: newLines(screen, plan, verbose), screen: screen, stop: make(chan struct{})}
	go func() {
		ticks := time.Tick(frameTime)
		for {
			select {
			case <-ticks:
				l.draw("")
			case <-l.stop:
				return
			}
		}
	}()
	return l, l
}

func (l *live) Write(text []byte) (int, error) {
	l.draw(string(text))
	return len(text), nil
}

func (l *live) Observe(event engine.Event) {
	l.mutex.Lock()
	line := l.line(event)
	i := slices.IndexFunc(l.running, func(a activity) bool { return a.address == event.Address })
	ends := event.Type == engine.Finished || event.Type == engine.Failed || event.Type == engine.Done
	switch {
	case ends && i >= 0:
		l.running = slices.Delete(l.running, i, i+1)
	case ends:
	case i >= 0:
		l.running[i].doing = doing(event)
	default:
		l.running = append(l.running, activity{event.Address, time.Now(), doing(event)})
	}
	l.mutex.Unlock()
	if line != "" && (l.verbose || event.Type != engine.Waiting) {
		l.draw(line)
	}
}

func (l *live) Close() {
	l.mutex.Lock()
	if !l.closed {
		l.closed = true
		close(l.stop)
	}
	l.mutex.Unlock()
	l.draw("")
}

// draw replaces the frame, with some lines above it that stay.
func (l *live) draw(above string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var out strings.Builder
	if l.drawn > 0 {
		out.WriteString("\r" + ansi.CursorUp(l.drawn) + ansi.EraseScreenBelow)
	}
	out.WriteString(above)
	columns, rows := l.screen.Size()
	frame := l.frame(min(maxRows, rows-4))
	for _, row := range frame {
		out.WriteString(ansi.Truncate(row, columns-1, "…") + "\n") // one that wrapped could not be erased
	}
	l.drawn = len(frame)
	fmt.Fprint(l.screen, out.String())
}

func (l *live) frame(rows int) (frame []string) {
	if l.closed || (l.total == 0 && len(l.running) == 0) {
		return nil
	}
	filled := barWidth * min(l.done, l.total) / max(l.total, 1)
	bar := l.paint(lipgloss.NewStyle().Foreground(lipgloss.Green), strings.Repeat("█", filled)) + strings.Repeat("░", barWidth-filled)
	status := fmt.Sprintf("%7s  %s %d of %d done, %d running", seconds(time.Since(l.began)), bar, l.done, l.total, len(l.running))
	frame = append(frame, "", status)
	for i, a := range l.running {
		if i >= rows {
			return append(frame, fmt.Sprintf("%7s  and %d more", "", len(l.running)-i))
		}
		address := l.paint(lipgloss.NewStyle().Bold(true), terminal.Printable(string(a.address)))
		doing := strings.ReplaceAll(terminal.Printable(a.doing), "\t", " ")
		frame = append(frame, fmt.Sprintf("%7s  %s  %s", seconds(time.Since(a.since)), address, doing))
	}
	return frame
}

func (l *live) paint(style lipgloss.Style, text string) string {
	if !l.screen.Color {
		return text
	}
	return style.Render(text)
}
