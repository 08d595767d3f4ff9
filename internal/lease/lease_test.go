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

	"github.com/planner/planner/internal/lease"
	"github.com/planner/planner/internal/testrig"
)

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
	} else if entry.Version != m.entry.Version {
		return lease.ErrConflict
	}
	m.writes++
	if m.entry = (lease.Entry{Holder: entry.Holder, Term: entry.Term, Version: strconv.Itoa(m.writes)}); m.loseReply {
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
		testrig.Must(t, err)
		time.Sleep(time.Hour)
		_, err = m.acquire(t, "first")
		testrig.Fails(t, err, "locked by first")
		testrig.Must(t, errors.Join(first.Held(), first.Release(t.Context())))
		testrig.Equal(t, "the entry", m.entry, lease.Entry{})
	})
}

func TestASilentHolderStopsBeforeARivalStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &medium{}
		first, err := m.acquire(t, "first")
		testrig.Must(t, err)
		m.mutex.Lock()
		m.cutOff = "first"
		m.mutex.Unlock()
		time.AfterFunc(41*time.Second, func() { testrig.Fails(t, first.Held(), "could not be renewed") })
		write, cancel := first.Bound(t.Context())
		defer cancel()
		began := time.Now()
		second, err := m.acquire(t, "second")
		testrig.Must(t, err)
		testrig.Equal(t, "whether it waited a term", time.Since(began) >= time.Minute, true)
		testrig.Fails(t, write.Err(), "deadline exceeded")
		testrig.Must(t, first.Release(t.Context()))
		time.Sleep(time.Hour)
		testrig.Must(t, second.Held())

		testrig.Must(t, lease.Break(t.Context(), m, second.Holder))
		time.Sleep(7 * time.Second)
		testrig.Fails(t, second.Held(), "deleted or taken over")
		testrig.Must(t, second.Release(t.Context()))
	})
}
