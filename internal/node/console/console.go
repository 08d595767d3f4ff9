// Package console is how a machine that planner cannot log in to tells of its boot: in lines on its serial console.
package console

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/planner/planner/internal/node/nodeconfig"
)

const (
	// Path is the console's device.
	Path = "/dev/console"
	// FailurePrefix starts the line that tells of a failed attempt to boot. The time, a colon and the cause follow it.
	FailurePrefix = "planner: the boot failed at "
)

// joinToken matches the one secret that nodeup hands to a program as text.
var joinToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)

// A Writer copies a log to a console, a line at a time, without its secrets. A console that fails does not fail the boot.
type Writer struct {
	// Device is nil for a machine that has no console.
	Device io.WriteCloser

	mutex   sync.Mutex
	pending []byte
	inKey   bool
}

// Write implements io.Writer, and never fails.
func (w *Writer) Write(data []byte) (int, error) {
	if w.Device == nil {
		return len(data), nil
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.pending = append(w.pending, data...)
	for {
		line, rest, found := bytes.Cut(w.pending, []byte("\n"))
		if !found {
			return len(data), nil
		}
		w.pending = rest
		w.writeLine(string(line))
	}
}

func (w *Writer) writeLine(line string) {
	wasInKey, namesKey := w.inKey, strings.Contains(line, "PRIVATE KEY-----")
	if namesKey {
		w.inKey = strings.LastIndex(line, "-----BEGIN") > strings.LastIndex(line, "-----END")
	}
	if wasInKey || namesKey {
		return
	}
	_, _ = fmt.Fprintln(w.Device, joinToken.ReplaceAllString(line, "(sensitive)"))
}

// ReportFailure writes the line that [LastFailure] finds.
func (w *Writer) ReportFailure(at time.Time, cause error) {
	_, _ = fmt.Fprintf(w, "\n%s%s: %s\n", FailurePrefix, at.UTC().Format(time.RFC3339), strings.Join(strings.Fields(cause.Error()), " "))
}

// Close closes the device.
func (w *Writer) Close() {
	if w.Device != nil {
		_ = w.Device.Close()
	}
}

// A Failure is one attempt to boot. The machine tries again by itself.
type Failure struct {
	// At is by the machine's clock.
	At    time.Time
	Cause string
	// Before is what the machine had printed until then.
	Before string
}

// LastFailure returns the last failure in a console's output, unless the machine has joined since.
func LastFailure(output string) (_ Failure, found bool) {
	start := strings.LastIndex(output, FailurePrefix)
	if start < 0 || strings.Contains(output[start:], "msg="+string(nodeconfig.Done)) {
		return Failure{}, false
	}
	line, _, _ := strings.Cut(output[start+len(FailurePrefix):], "\n")
	stamp, cause, _ := strings.Cut(line, ": ")
	at, err := time.Parse(time.RFC3339, stamp)
	return Failure{At: at, Cause: strings.TrimSpace(cause), Before: output[:start]}, err == nil
}
