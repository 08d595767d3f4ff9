package rollout

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/planner/planner/engine"
)

const (
	bootLimit  = 15 * time.Minute
	readyLimit = 5 * time.Minute
	drainLimit = 5 * time.Minute
	callLimit  = 2 * time.Minute
)

// balancerLimit is how long the connections through a load balancer get to end before their Node is drained.
const balancerLimit = 2 * time.Minute

// forcedDrainLimit is how long pods get to leave by themselves when a drain is forced.
const forcedDrainLimit = 30 * time.Second

// call makes a request that is safe to repeat, until the API server takes it.
func call(ctx context.Context, what string, request func(context.Context) error) error {
	return engine.Wait(ctx, "the API server to "+what, callLimit, request)
}

// Each runs f on all the names at once. One's failure does not stop another.
func Each(names []string, f func(name string) error) error {
	errs := make([]error, len(names))
	var workers sync.WaitGroup
	for i, name := range names {
		workers.Go(func() {
			// The engine cannot recover a panic on this goroutine.
			defer func() {
				if cause := recover(); cause != nil {
					errs[i] = fmt.Errorf("%s: panic: %v", name, cause)
				}
			}()
			errs[i] = f(name)
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}
