package nodes

import (
	"context"
	"sync"

	"github.com/planner/planner/engine"
)

// LookupOnce keeps its first answer. An apply walks the graph twice, and is to make what its plan found.
func LookupOnce[C, T any](scope *engine.Scope[C], name string, find func(context.Context, C) (T, error)) engine.Value[T] {
	var mutex sync.Mutex
	var found *T
	return engine.Lookup(scope, name, func(ctx context.Context, client C) (answer T, err error) {
		mutex.Lock()
		defer mutex.Unlock()
		if found != nil {
			return *found, nil
		} else if answer, err = find(ctx, client); err == nil {
			found = &answer
		}
		return answer, err
	})
}
