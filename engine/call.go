package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// ErrAborted is a cause for a run's context to end with, which also cuts short the writes in flight, as a kill would.
var ErrAborted = errors.New("the run was aborted")

// maxBudgets bounds how often one call's budget for retries begins.
const maxBudgets = 5

// read calls a List or a lookup, which an interruption may cut short.
func (r *run) read(ctx context.Context, s *step, call func(context.Context) error) error {
	ctx = r.withLink(ctx, s.address, func() {})
	return r.retry(ctx, false, func() error { return r.inSlot(ctx, s.address, call) })
}

// write calls a Create, Update or Delete. An interruption lets it finish, and ends only its waits.
func (r *run) write(ctx context.Context, address Address, justCreated bool, call func(context.Context) error) error {
	return r.retry(r.withLink(ctx, address, func() {}), justCreated, func() error {
		return r.inSlot(ctx, address, func(ctx context.Context) error {
			writing, abort := context.WithCancel(context.WithoutCancel(ctx))
			defer context.AfterFunc(ctx, func() {
				if errors.Is(context.Cause(ctx), ErrAborted) {
					abort()
				}
			})()
			return call(writing)
		})
	})
}

// inSlot makes a call within the bound on concurrency. The slot is given up at the call's first Wait.
func (r *run) inSlot(ctx context.Context, address Address, call func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	release := func() {}
	if r.slots != nil {
		remaining := 0
		if s := r.graph.byAddress[address]; s != nil {
			remaining = r.remaining[s.index]
		}
		if err := r.slots.acquire(ctx, remaining); err != nil {
			return err
		}
		release = sync.OnceFunc(r.slots.release)
		defer release()
	}
	return call(r.withLink(ctx, address, release))
}

// retry repeats a call for as long as its error's class and the run's budget allow.
func (r *run) retry(ctx context.Context, justCreated bool, call func() error) error {
	var firstFailure time.Time
	budgets := 0
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = r.options.RetryFor / 1000
	pauses.MaxInterval = r.options.RetryFor / 10
	for attempt := 1; ; attempt++ {
		began := time.Now()
		err := call()
		class := classOf(err)
		if class != transient && class != inUse && (class != notVisible || !justCreated) {
			return err
		}
		// A call such as a rollout may work for far longer than the budget. Such an attempt starts it again, a few times.
		wasLong := time.Since(began) > r.options.RetryFor
		if attempt == 1 || (wasLong && budgets < maxBudgets) {
			firstFailure = time.Now()
			budgets++
		}
		if time.Since(firstFailure) > r.options.RetryFor {
			return fmt.Errorf("still failing after %d attempts: %w", attempt, err)
		}
		linkOf(ctx).report(Retrying, err.Error())
		if interrupted := sleep(ctx, pauses.NextBackOff()); interrupted != nil {
			return errors.Join(err, interrupted)
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
