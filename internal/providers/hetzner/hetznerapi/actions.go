package hetznerapi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const (
	// actionLimit is enough for a snapshot.
	actionLimit = 30 * time.Minute
	// actionsAtOnce fit on the API's default page.
	actionsAtOnce = 25
)

// actions are Hetzner's actions that are being waited for. One request polls many, since each request spends the rate limit.
type actions struct {
	mutex  sync.Mutex
	latest map[int64]*hcloud.Action
	// polled is when they were last asked after, and added when the newest began.
	polled, added time.Time
}

func (p *Project) await(ctx context.Context, action *hcloud.Action) error {
	ctx, cancel := context.WithTimeout(ctx, actionLimit)
	defer cancel()
	defer p.actions.forget(action.ID)
	p.actions.watch(action)
	for action.Status == hcloud.ActionStatusRunning {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for Hetzner to finish %s: %w", action.Command, ctx.Err())
		case <-time.After(p.pause / 8):
		}
		var err error
		if action, err = p.poll(ctx, action.ID); err != nil {
			return err
		}
	}
	if err := action.Error(); err != nil {
		return fmt.Errorf("%s failed: %w", action.Command, err)
	}
	return nil
}

func (a *actions) watch(action *hcloud.Action) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if len(a.latest) == 0 {
		a.latest = map[int64]*hcloud.Action{}
		a.polled = time.Now()
	}
	a.latest[action.ID] = action
	a.added = time.Now()
}

func (a *actions) forget(id int64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.latest, id)
}

// poll returns an action's latest state. The first caller that finds a poll due makes it for all the actions.
func (p *Project) poll(ctx context.Context, id int64) (*hcloud.Action, error) {
	a := &p.actions
	a.mutex.Lock()
	defer a.mutex.Unlock()
	// Polls come ever more rarely while no new action begins.
	interval := min(max(p.pause, a.polled.Sub(a.added)), 4*p.pause)
	if time.Since(a.polled) < interval {
		return a.latest[id], nil
	}
	defer func() { a.polled = time.Now() }()
	hasEnded := func(id int64) bool { return a.latest[id].Status != hcloud.ActionStatusRunning }
	running := slices.DeleteFunc(slices.Sorted(maps.Keys(a.latest)), hasEnded)
	for ids := range slices.Chunk(running, actionsAtOnce) {
		err := p.Call(ctx, func() error {
			found, err := p.Action.AllWithOpts(ctx, hcloud.ActionListOpts{ID: ids})
			for _, action := range found {
				a.latest[action.ID] = action
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return a.latest[id], nil
}
