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

// actions are those that are being waited for. One request asks after many, since each spends the rate limit.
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
	for p.actions.watch(action); action.Status == hcloud.ActionStatusRunning; {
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
		a.latest, a.polled = map[int64]*hcloud.Action{}, time.Now()
	}
	a.latest[action.ID], a.added = action, time.Now()
}

func (a *actions) forget(id int64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.latest, id)
}

// poll returns the latest of an action. The first to find a poll due makes it for all.
func (p *Project) poll(ctx context.Context, id int64) (*hcloud.Action, error) {
	a := &p.actions
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if time.Since(a.polled) < min(max(p.pause, a.polled.Sub(a.added)), 4*p.pause) { // ever more rarely, while no new one begins
		return a.latest[id], nil
	}
	defer func() { a.polled = time.Now() }()
	running := slices.DeleteFunc(slices.Sorted(maps.Keys(a.latest)), func(id int64) bool { return a.latest[id].Status != hcloud.ActionStatusRunning })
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
