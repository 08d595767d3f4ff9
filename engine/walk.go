package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/errgroup"
)

// walk visits each node of an acyclic graph the moment that all it needs have
// been visited without error. A failure holds back its dependants and nothing
// else. Once ctx ends, no further node starts. It returns each node's error.
func walk(ctx context.Context, nodes int, all edges, visit func(node int) error) []error {
	w := &walker{visit: visit, dependants: reversed(nodes, all), waiting: make([]int32, nodes), errs: make([]error, nodes)}
	for node := range all {
		w.waiting[node]++
	}
	for node, needs := range w.waiting {
		if needs == 0 {
			w.ready = append(w.ready, int32(node))
		}
	}
	w.startSpare(ctx)
	_ = w.workers.Wait() // the errors are in errs
	return w.errs
}

// A walker has a goroutine to spare whenever a node is ready, so no node waits for a visit that blocks.
// A goroutine that has finished a visit takes the next node, so there are thousands only while thousands of visits block.
type walker struct {
	visit      func(node int) error
	dependants adjacency
	errs       []error
	// Not errgroup.WithContext: a failure must not cancel a sibling in mid-create.
	workers errgroup.Group

	mutex    sync.Mutex
	waiting  []int32 // by node, how many of its needs are left
	ready    []int32
	hasSpare bool // a goroutine has been started, and has yet to look for a node
}

func (w *walker) startSpare(ctx context.Context) {
	w.hasSpare = true
	w.workers.Go(func() error {
		w.work(ctx)
		return nil
	})
}

// work visits nodes until none is ready.
func (w *walker) work(ctx context.Context) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.hasSpare = false
	for len(w.ready) > 0 && ctx.Err() == nil {
		node := int(w.ready[0])
		w.ready = w.ready[1:]
		if len(w.ready) > 0 && !w.hasSpare {
			w.startSpare(ctx)
		}
		if w.visitUnlocked(node) != nil {
			continue
		}
		for _, dependant := range w.dependants.of(node) {
			w.waiting[dependant]--
			if w.waiting[dependant] == 0 {
				w.ready = append(w.ready, dependant)
			}
		}
	}
}

func (w *walker) visitUnlocked(node int) error {
	w.mutex.Unlock()
	defer w.mutex.Lock()
	w.errs[node] = recovering(func() error { return w.visit(node) })
	return w.errs[node]
}

func recovering(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return f()
}
