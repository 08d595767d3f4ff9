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

// ErrLocked marks a lock whose holder is alive.
var ErrLocked = errors.New("locked")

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
	// The suffix is needed because two containers may share a host name, a pid and a second.
	request.Holder += " [" + strings.ToLower(rand.Text()[:6]) + "]"
	l := &Lock{Request: request}
	var watched watch
	conflicts := 0
	for {
		acquired, err := l.try(ctx, &watched)
		switch {
		case acquired:
			renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
			l.stop = stop
			l.stopped.Go(func() { l.renew(renewing) })
			return l, nil
		case errors.Is(err, ErrConflict) && conflicts < maxConflicts:
			conflicts++
		case err != nil:
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(l.Term / 50):
		}
	}
}

// A watch is another holder's entry, and when it was first seen.
type watch struct {
	entry Entry
	since time.Time
}

// try takes the lock if it is free or has expired. It returns false and no error while the holder may be dead.
func (l *Lock) try(ctx context.Context, watched *watch) (acquired bool, err error) {
	seen, err := l.Medium.Read(ctx)
	if err != nil {
		return false, fmt.Errorf("taking %s: %w", l.Medium, err)
	}
	// The entry is this holder's own if the reply to an earlier write was lost.
	isFree := seen.Holder == "" || seen.Holder == l.Holder
	hasExpired := seen == watched.entry && time.Since(watched.since) >= seen.Term
	switch {
	case isFree || hasExpired:
		if err := l.take(ctx, seen.Version); err != nil {
			return false, fmt.Errorf("taking %s: %w", l.Medium, err)
		}
		return true, nil
	case watched.entry.Holder == "":
		*watched = watch{entry: seen, since: time.Now()}
		l.Waiting(seen.Holder)
	case seen != watched.entry:
		return false, fmt.Errorf("the cluster is %w by %s; %s frees itself when that process ends", ErrLocked, seen.Holder, l.Medium)
	}
	return false, nil
}

func (l *Lock) take(ctx context.Context, version string) error {
	asked := time.Now()
	if err := l.Medium.Write(ctx, Entry{Holder: l.Holder, Term: l.Term, Version: version}); err != nil {
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.renewed = asked
	return nil
}

func (l *Lock) renew(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.Term / 10):
		}
		if lost := l.renewOnce(ctx); lost {
			l.mutex.Lock()
			l.taken = true
			l.mutex.Unlock()
			return
		}
	}
}

// renewOnce reports whether the lock has been deleted or taken over. It ignores other failures, which Held notices if they go on.
func (l *Lock) renewOnce(ctx context.Context) (lost bool) {
	ctx, cancel := context.WithTimeout(ctx, l.Term/3)
	defer cancel()
	// The entry is read afresh, since a renewal whose reply was lost has changed its version.
	seen, err := l.Medium.Read(ctx)
	if err != nil {
		return false
	}
	if seen.Holder != l.Holder {
		return true
	}
	_ = l.take(ctx, seen.Version)
	return false
}

// Held returns an error once the lock has been lost.
// It gives up a third of a term before another process may take over, which leaves time for the write that follows.
func (l *Lock) Held() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// The wall clock counts too, since the monotonic one stands still while a laptop sleeps.
	silent := max(time.Since(l.renewed), time.Since(l.renewed.Round(0)))
	if l.taken {
		return fmt.Errorf("the lock was lost: %s was deleted or taken over", l.Medium)
	}
	if silent > l.Term*2/3 {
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
		seen, err = medium.Read(ctx)
		if err != nil || seen.Holder != holder {
			return err
		}
		err = medium.Delete(ctx, seen.Version)
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return err
}
