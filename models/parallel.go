package models

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// sideBySide returns the result of f for each item, in their order, and uses every core for that.
// A panic is passed on to the caller, so that a process that works on many clusters can survive it.
func sideBySide[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var taken atomic.Int64
	var workers errgroup.Group
	// A goroutine takes one item after another, so that its stack grows only once.
	for range min(len(items), runtime.GOMAXPROCS(0)) {
		workers.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			for i := int(taken.Add(1)) - 1; i < len(items); i = int(taken.Add(1)) - 1 {
				results[i] = f(items[i])
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		panic(err)
	}
	return results
}
