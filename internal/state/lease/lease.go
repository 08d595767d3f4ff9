// Package lease is a lock that its holder keeps renewing, so that a dead holder's frees itself.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

const maxConflicts = 5

// ErrConflict is what a Medium returns when its entry is no longer the version that was read.
var ErrConflict = errors.New("the lock has changed since it was read")

// An Entry is what a lock says. The zero Entry is no lock.
type Entry struct {
	Holder string
	// Term is how long it outlasts a dead holder.
	Term time.Duration
	// Version changes with every write.
	Version string
}

// A Medium keeps one Entry, and writes it only if it is still at the given version.
type Medium interface {
	fmt.Stringer
	Read(ctx context.Context) (Entry, error)
	Write(ctx context.Context, entry Entry) error
	Delete(ctx context.Context, version string) error
}

// A Request asks for a lock.
type Request struct {
	Medium Medium
	// Holder describes this process to a rival.
	Holder string
	Term   time.Duration
	// Waiting is told of a holder that may be dead.
	Waiting func(holder string)
}

// A Lock is being renewed.
type Lock struct {
	Request
	stop    context.CancelFunc
	stopped sync.WaitGroup

	mutex   sync.Mutex
	renewed time.Time
	taken   bool
}

// Acquire refuses a holder that it sees renew, and takes over from one that has
// been silent for its whole term. It trusts no other machine's clock.
func Acquire(ctx context.Context, request Request) (*Lock, error) {
	request.Holder += " [" + strings.ToLower(rand.Text()[:6]) + "]" // two containers may share a name, a pid and a second
	l := &Lock{Request: request}
	var first Entry
	var began time.Time
	for conflicts := 0; ; {
		seen, err := l.Medium.Read(ctx)
		switch {
		case err != nil:
		// It is this holder's own if the reply to a write was lost.
		case seen.Holder == "" || seen.Holder == l.Holder || (seen == first && time.Since(began) >= seen.Term):
			if err = l.take(ctx, seen.Version); err == nil {
				renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
				l.stop = stop
				l.stopped.Go(func() { l.renew(renewing) })
				return l, nil
			}
		case first.Holder == "":
			first, began = seen, time.Now()
			l.Waiting(seen.Holder)
		case seen != first:
			return nil, fmt.Errorf("the cluster is locked by %s; %s frees itself when that process ends", seen.Holder, l.Medium)
		}
		if errors.Is(err, ErrConflict) && conflicts < maxConflicts {
			conflicts++
		} else if err != nil {
			return nil, fmt.Errorf("taking %s: %w", l.Medium, err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(l.Term / 50):
		}
	}
}

func (l *Lock) take(ctx context.Context, version string) error {
	asked := time.Now()
	err := l.Medium.Write(ctx, Entry{l.Holder, l.Term, version})
	if err == nil {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.renewed = asked
	}
	return err
}

func (l *Lock) renew(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.Term / 10):
		}
		// It is read afresh, since a renewal whose reply was lost has changed its version.
		attempt, cancel := context.WithTimeout(ctx, l.Term/3)
		seen, err := l.Medium.Read(attempt)
		if err == nil && seen.Holder == l.Holder {
			_ = l.take(attempt, seen.Version) // Held notices if this keeps failing
		}
		cancel()
		if err == nil && seen.Holder != l.Holder {
			l.mutex.Lock()
			l.taken = true
			l.mutex.Unlock()
			return
		}
	}
}

// Held gives up a third of a term before a rival may take over, which leaves time for the write that follows.
func (l *Lock) Held() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// The wall clock too, since the monotonic one stands still while a laptop sleeps.
	silent := max(time.Since(l.renewed), time.Since(l.renewed.Round(0)))
	if l.taken {
		return fmt.Errorf("the lock was lost: %s was deleted or taken over", l.Medium)
	} else if silent > l.Term*2/3 {
		return fmt.Errorf("the lock was lost: %s could not be renewed for %s", l.Medium, silent.Round(time.Second))
	}
	return nil
}

// Bound returns a context for a write, which ends with its retries before a rival may take over.
func (l *Lock) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return context.WithDeadline(ctx, l.renewed.Add(l.Term*5/6))
}

// Release frees the lock, unless it has become another's.
func (l *Lock) Release(ctx context.Context) error {
	l.stop()
	l.stopped.Wait()
	return Break(ctx, l.Medium, l.Holder)
}

// Break frees a lock if it is still a given holder's.
func Break(ctx context.Context, medium Medium, holder string) (err error) {
	for range maxConflicts { // a renewal may land in between
		var seen Entry
		if seen, err = medium.Read(ctx); err != nil || seen.Holder != holder {
			return err
		} else if err = medium.Delete(ctx, seen.Version); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return err
}
