package objects

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/planner/planner/engine"
)

// AwaitGone waits until an object that is being deleted has gone. A timeout names its finalizers.
func (c *Client) AwaitGone(ctx context.Context, deleted *Object, limit time.Duration) error {
	return engine.Wait(ctx, KeyOf(deleted).String()+" to go", limit, func(ctx context.Context) error {
		live, err := c.Get(ctx, deleted)
		if err != nil || live == nil || live.GetUID() != deleted.GetUID() {
			return err
		}
		if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
			names := strings.Join(finalizers, ", ")
			return engine.Transient(fmt.Errorf("it is held by the finalizer %s; see that its controller is running", names))
		}
		return engine.Transient(errors.New("it is still terminating"))
	})
}

// AwaitCurrent waits until each object's controller has caught up with it. One that has gone is not waited for.
func (c *Client) AwaitCurrent(ctx context.Context, what string, limit time.Duration, pending ...*Object) error {
	return engine.Wait(ctx, what, limit, func(ctx context.Context) error {
		for ; len(pending) > 0; pending = pending[1:] {
			if err := c.isCurrent(ctx, pending[0]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Client) isCurrent(ctx context.Context, o *Object) error {
	live, err := c.Get(ctx, o)
	if err != nil || live == nil {
		return err
	}
	result, err := status.Compute(live)
	if err == nil && result.Status != status.CurrentStatus {
		err = engine.Transient(errors.New(KeyOf(o).String() + ": " + result.Message))
	}
	return err
}
