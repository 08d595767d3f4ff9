package engine

import "errors"

// ErrTokenSpent is what Create returns when its token was used for an object
// that has since been deleted. The engine tries again with the next token.
var ErrTokenSpent = errors.New("the idempotency token belongs to a deleted object")

// ErrNotYet is what a lookup returns when its subject is still to be made. Its value is then unknown.
var ErrNotYet = errors.New("it does not exist yet")

// class says what may be done about an error. An unclassified one is permanent.
type class int

const (
	permanent class = iota
	transient
	notVisible
	inUse
	unreachable
)

type classified struct {
	error
	class class
}

func (c classified) Unwrap() error { return c.error }

func classify(err error, c class) error {
	if err == nil {
		return nil
	}
	return classified{err, c}
}

func classOf(err error) class {
	c, _ := errors.AsType[classified](err)
	return c.class
}

// Transient marks an error that may pass by itself, such as throttling. The call is retried. Like the other marks, it leaves nil alone.
func Transient(err error) error { return classify(err, transient) }

// Cheap marks the [Transient] error of a probe that costs next to nothing, so that [Wait] looks again sooner.
func Cheap(err error) error {
	if err == nil {
		return nil
	}
	return cheapError{Transient(err)}
}

type cheapError struct{ error }

func (c cheapError) Unwrap() error { return c.error }

// NotVisible marks a "not found" that may be the API lagging behind a write. The
// call is retried only if this run created the task's object or one that it refers to.
func NotVisible(err error) error { return classify(err, notVisible) }

// InUse marks a Delete that something still holds up. It is retried, and then everything is listed again.
func InUse(err error) error { return classify(err, inUse) }

// Unreachable marks a List or lookup whose server exists but cannot be reached.
// The run goes on without what depends on it, prunes nothing, and is incomplete.
func Unreachable(err error) error { return classify(err, unreachable) }
