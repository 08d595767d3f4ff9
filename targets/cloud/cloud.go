// Package cloud is the target that makes changes: only those that an approved
// plan showed, and only while holding the cluster's lock.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/planner/planner/engine"
)

// ErrIncomplete ends the apply of an incomplete plan, which leaves work undone.
var ErrIncomplete = errors.New("a part of the cluster could not be read, so it was left alone and nothing was pruned; plan again")

// ErrDestructive marks a change that lacks the consent of Approval.Destructive.
var ErrDestructive = errors.New("is destructive")

// lockCheck is how often an apply asks whether it still holds the lock.
const lockCheck = 200 * time.Millisecond

// A Lock keeps other writers out.
type Lock interface {
	// Held returns an error once the lock has been lost.
	Held() error
}

// An Approval is a plan that someone has agreed to.
type Approval struct {
	// Plan must have been made by this process: its JSON leaves out what secrets are compared by.
	Plan engine.Plan
	// Destructive is the separate consent that destructive changes need.
	Destructive bool
}

// Check returns the reasons why the plan cannot be applied.
func (a Approval) Check() error {
	var errs []error
	for _, change := range a.Plan.All() {
		if err := a.objection(change); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", change.Address, err))
		}
	}
	return errors.Join(errs...)
}

func (a Approval) objection(change engine.Change) error {
	switch {
	case change.Refusal != "":
		return errors.New(change.Refusal)
	case change.Blocker != "":
		return errors.New(change.Blocker)
	case len(change.Losses) > 0 && !a.Destructive:
		return fmt.Errorf("this %w: %s %s", ErrDestructive, change.Losses[0].Subject, change.Losses[0].Reason)
	case change.Destructive && !a.Destructive:
		return fmt.Errorf("this %s %w", change.Action, ErrDestructive)
	}
	return nil
}

// Apply walks the graph and makes the approved changes. It writes nothing if any of them is refused.
func Apply(ctx context.Context, g *engine.Graph, approval Approval, lock Lock, options engine.Options) (*engine.Result, error) {
	if err := approval.Check(); err != nil {
		return nil, err
	}
	ctx, stop := whileHeld(ctx, lock)
	defer stop()
	result, err := engine.Run(ctx, g, &live{guard: newGuard(approval), lock: lock}, options)
	switch {
	case err != nil && errors.Is(context.Cause(ctx), engine.ErrAborted):
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case len(result.Unreachable) > 0:
		return nil, fmt.Errorf("%s\n%w", strings.Join(result.Unreachable, "\n"), ErrIncomplete)
	case approval.Plan.Incomplete():
		return nil, ErrIncomplete
	}
	return result, nil
}

// whileHeld aborts the run once the lock is lost, since one change, such as a rollout, may go on writing for hours.
func whileHeld(ctx context.Context, lock Lock) (_ context.Context, stop func()) {
	ctx, end := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(lockCheck):
				if err := lock.Held(); err != nil {
					end(fmt.Errorf("%w, since %w", engine.ErrAborted, err))
				}
			}
		}
	})
	return ctx, func() {
		end(nil)
		watcher.Wait()
	}
}

type live struct {
	guard *guard
	lock  Lock
}

func (l *live) Change(_ context.Context, change engine.Change, perform func() error) (bool, error) {
	if l.guard.defers(change) {
		return false, nil
	}
	if err := l.guard.permit(change); err != nil {
		return false, err
	}
	if err := l.lock.Held(); err != nil {
		return false, err
	}
	err := perform()
	return err == nil, err
}

// Begin holds the first part of a create to the same checks as the whole.
func (l *live) Begin(ctx context.Context, change engine.Change, begin func() error) error {
	_, err := l.Change(ctx, change, begin)
	return err
}

// Await passes over a deferred task, which may need another that has been left as it was.
func (l *live) Await(_ context.Context, address engine.Address, wait func() error) error {
	if l.guard.deferred[address] {
		return nil
	}
	return wait()
}
