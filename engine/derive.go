package engine

import (
	"sync"
	"sync/atomic"
)

// A derivation is the inputs of a value that is computed from other values.
type derivation struct {
	sources []*step
	users   atomic.Int32
}

func (d *derivation) use() []*step {
	d.users.Add(1)
	return d.sources
}

// derive makes a value that a run computes once for all of its users.
func derive[T any](sources []*step, eval func(evaluator) (Value[T], error)) Value[T] {
	return Value[T]{expr: &expr[T]{inputs: &derivation{sources: sources}, eval: eval}}
}

// compute keeps a result for the rest of the run only if it has several users. A large graph has a great many with one.
func (x *expr[T]) compute(e evaluator) (Value[T], error) {
	d, isDerived := x.inputs.(*derivation)
	if !isDerived || d.users.Load() <= 1 {
		return x.eval(e)
	}
	shared := sharedResult[T](&e.run.memo, memoKey{d, e.preview})
	shared.mutex.Lock()
	defer shared.mutex.Unlock()
	if !shared.isDone {
		shared.value, shared.err = x.eval(e)
		shared.isDone = true
	}
	return shared.value, shared.err
}

// A memo has the results that the users of values share in one run.
type memo struct {
	mutex   sync.Mutex
	results map[memoKey]any // each is a *memoized of the value's type
}

type memoKey struct {
	derivation *derivation
	preview    bool
}

type memoized[T any] struct {
	mutex  sync.Mutex
	isDone bool
	value  Value[T]
	err    error
}

func sharedResult[T any](m *memo, key memoKey) *memoized[T] {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	shared, found := m.results[key].(*memoized[T])
	if !found {
		shared = &memoized[T]{}
		m.results[key] = shared
	}
	return shared
}
