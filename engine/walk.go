package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// walk visits each node of an acyclic graph the moment that all it needs have
// been visited without error. A failure holds back its dependants and nothing
// else. Once ctx ends, no further node starts. It returns each node's error.
func walk(ctx context.Context, needs [][]int, visit func(node int) error) []error {
	waiting := make([]atomic.Int32, len(needs))
	dependants := make([][]int, len(needs))
	for node, needed := range needs {
		for _, need := range needed {
			waiting[node].Add(1)
			dependants[need] = append(dependants[need], node)
		}
	}

	errs := make([]error, len(needs))
	// Not errgroup.WithContext: a failure must not cancel a sibling in mid-create.
	var workers errgroup.Group
	var start func(node int)
	start = func(node int) {
		workers.Go(func() error {
			// One dependant stays on this goroutine, whose stack has grown already.
			for next := -1; node >= 0 && ctx.Err() == nil; node, next = next, -1 {
				errs[node] = recovering(func() error { return visit(node) })
				if errs[node] != nil {
					break
				}
				for _, dependant := range dependants[node] {
					if waiting[dependant].Add(-1) != 0 {
						continue
					}
					if next < 0 {
						next = dependant
					} else {
						start(dependant)
					}
				}
			}
			return nil
		})
	}
	for node := range needs {
		if len(needs[node]) == 0 {
			start(node)
		}
	}
	_ = workers.Wait() // the errors are in errs
	return errs
}

func recovering(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return f()
}
