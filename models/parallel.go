package models

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// sideBySide returns the result of f for each item, in their order, and uses every core for that.
// A panic is passed on to the caller, so that a process that works on many clusters can survive it.
func sideBySide[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, item := range items {
		workers.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			results[i] = f(item)
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		panic(err)
	}
	return results
}
