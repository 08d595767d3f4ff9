package lease_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planner/planner/internal/state/lease"
)

// must and fails are not testrig's, whose libraries take minutes to compile for the race detector.
func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got %v", want, err)
	}
}

type medium struct {
	mutex  sync.Mutex
	entry  lease.Entry
	writes int
	// cutOff is a holder whose writes do not arrive, and loseReply has the next one land and report a conflict, as its retry would.
	cutOff    string
	loseReply bool
}

func (*medium) String() string { return "the medium" }

func (m *medium) Read(context.Context) (lease.Entry, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.entry, nil
}

func (m *medium) Write(_ context.Context, entry lease.Entry) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.cutOff != "" && strings.HasPrefix(entry.Holder, m.cutOff) {
		return errors.New("no route")
	}
	if entry.Version != m.entry.Version {
		return lease.ErrConflict
	}
	m.writes++
	m.entry = lease.Entry{Holder: entry.Holder, Term: entry.Term, Version: strconv.Itoa(m.writes)}
	if m.loseReply {
		m.loseReply = false
		return lease.ErrConflict
	}
	return nil
}

func (m *medium) Delete(_ context.Context, version string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if version != m.entry.Version {
		return lease.ErrConflict
	}
	m.entry = lease.Entry{}
	return nil
}

func (m *medium) acquire(t *testing.T, holder string) (*lease.Lock, error) {
	return lease.Acquire(t.Context(), lease.Request{Medium: m, Holder: holder, Term: time.Minute, Waiting: func(string) {}})
}

func TestALiveHolderKeepsTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &medium{loseReply: true}
		first, err := m.acquire(t, "first")
		must(t, err)
		time.Sleep(time.Hour)
		_, err = m.acquire(t, "first")
		fails(t, err, "locked by first")
		must(t, errors.Join(first.Held(), first.Release(t.Context())))
		if m.entry != (lease.Entry{}) {
			t.Errorf("the release left %+v", m.entry)
		}
	})
}

func TestASilentHolderStopsBeforeARivalStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &medium{}
		first, err := m.acquire(t, "first")
		must(t, err)
		m.mutex.Lock()
		m.cutOff = "first"
		m.mutex.Unlock()
		time.AfterFunc(41*time.Second, func() { fails(t, first.Held(), "could not be renewed") })
		write, cancel := first.Bound(t.Context())
		defer cancel()
		began := time.Now()
		second, err := m.acquire(t, "second")
		must(t, err)
		if waited := time.Since(began); waited < time.Minute {
			t.Errorf("it waited %s, which is less than a term", waited)
		}
		fails(t, write.Err(), "deadline exceeded")
		must(t, first.Release(t.Context()))
		time.Sleep(time.Hour)
		must(t, second.Held())

		must(t, lease.Break(t.Context(), m, second.Holder))
		time.Sleep(7 * time.Second)
		fails(t, second.Held(), "deleted or taken over")
		must(t, second.Release(t.Context()))
	})
}
