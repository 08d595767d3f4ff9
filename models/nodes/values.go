package nodes

import (
	"context"
	"sync"

	"github.com/planner/planner/engine"
)

// LookupOnce is [engine.Lookup], except that it keeps its first answer.
// An apply walks the graph twice, and must make what its plan found.
func LookupOnce[C, T any](scope *engine.Scope[C], name string, find func(context.Context, C) (T, error)) engine.Value[T] {
	return LookupOnceWith(scope, name, engine.Known(struct{}{}), func(ctx context.Context, client C, _ struct{}) (T, error) {
		return find(ctx, client)
	})
}

// LookupOnceWith is [LookupOnce] with an input.
func LookupOnceWith[C, A, T any](
	scope *engine.Scope[C], name string, input engine.Value[A], find func(context.Context, C, A) (T, error),
) engine.Value[T] {
	var mutex sync.Mutex
	var found *T
	return engine.LookupWith(scope, name, input, func(ctx context.Context, client C, input A) (T, error) {
		mutex.Lock()
		defer mutex.Unlock()
		if found != nil {
			return *found, nil
		}
		answer, err := find(ctx, client, input)
		if err == nil {
			found = &answer
		}
		return answer, err
	})
}

// UnknownIfNil returns a scope's client, which an offline plan does not have.
func UnknownIfNil[C any](client *C) engine.Value[*C] {
	if client == nil {
		return engine.Unknown[*C]()
	}
	return engine.Known(client)
}

// Pick is [engine.Map] for a function that cannot fail.
func Pick[A, T any](from engine.Value[A], f func(A) T) engine.Value[T] {
	return engine.Map(from, func(a A) (T, error) { return f(a), nil })
}

// After has a task wait for others, and returns it.
func After[R, O any](task engine.Ref[R, O], needs ...engine.Task) engine.Ref[R, O] {
	for _, need := range needs {
		task.DependsOn(need)
	}
	return task
}
