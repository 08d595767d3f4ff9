package console

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

type device struct{ strings.Builder }

func (*device) Close() error { return nil }

func TestNoSecretReachesTheConsole(t *testing.T) {
	var screen device
	w := &Writer{Device: &screen}
	const log = "join --token abcdef.0123456789abcdef\n-----BEGIN EC PRIVATE KEY-----\nMHcCAQ\n-----END EC PRIVATE KEY-----\njoined\n"
	for _, letter := range log { // A program's output may be cut anywhere.
		fmt.Fprintf(w, "%c", letter)
	}
	if want := "join --token (sensitive)\njoined\n"; screen.String() != want {
		t.Fatalf("the console has %q, and not %q", screen.String(), want)
	}
}

func TestTheLastFailureIsReadBack(t *testing.T) {
	var screen device
	w := &Writer{Device: &screen}
	if _, found := LastFailure("msg=installing\n"); found {
		t.Fatal("a boot that is going well has a failure")
	}
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	w.ReportFailure(at.Add(-time.Minute), errors.New("earlier"))
	fmt.Fprint(w, "half a line")
	w.ReportFailure(at, errors.New("kubeadm: exit status 1\nand more"))
	fmt.Fprintln(w, "msg=installing")
	failure, found := LastFailure(screen.String())
	if !found || !failure.At.Equal(at) || failure.Cause != "kubeadm: exit status 1 and more" {
		t.Fatalf("got %+v", failure)
	}
	fmt.Fprintln(w, "msg=done")
	if _, found := LastFailure(screen.String()); found {
		t.Fatal("a machine that has joined in the end has a failure")
	}
}
