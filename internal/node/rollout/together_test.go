package rollout_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
)

// A gauge counts what is going on, and keeps the most that it has counted.
type gauge struct {
	mutex     sync.Mutex
	now, most int
}

func (g *gauge) add(n int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
}

// A slowPool takes a minute to drain. It counts as rolling for as long as it has a spare.
type slowPool struct {
	*fakePool
	rolling, draining *gauge
}

func (p slowPool) Grow(ctx context.Context, size int) error {
	p.rolling.add(1)
	return p.fakePool.Grow(ctx, size)
}

func (p slowPool) Drain(ctx context.Context, instances []string) error {
	p.draining.add(1)
	defer p.draining.add(-1)
	time.Sleep(time.Minute)
	return p.fakePool.Drain(ctx, instances)
}

func (p slowPool) Terminate(ctx context.Context, instance string, shrink bool) error {
	if shrink {
		p.rolling.add(-1)
	}
	return p.fakePool.Terminate(ctx, instance, shrink)
}

func TestPoolsRollTogetherAndDrainInTurn(t *testing.T) {
	for limit, most := range map[int]int{0: 1, 1: 1, 2: 2, 9: 3} {
		synctest.Test(t, func(t *testing.T) {
			var rolling, draining gauge
			run := new(rollout.Run)
			testrig.Must(t, rollout.Each([]string{"a", "b", "c", "alone"}, func(name string) error {
				if name == "alone" {
					time.Sleep(time.Second)
					return run.InTurn(t.Context(), func(context.Context) error {
						time.Sleep(time.Minute)
						if rolling.now > 0 {
							t.Errorf("%d pools rolled in a turn that is not shared", rolling.now)
						}
						return nil
					})
				}
				pool := slowPool{newPool(2), &rolling, &draining}
				refresh := &rollout.Refresh{Policy: rollout.Policy{MaxSurge: 1, MaxGroups: limit}, Pool: pool, Size: 2, Run: run}
				return refresh.Workers(t.Context())
			}))
			testrig.Equal(t, "the most pools that rolled at once", rolling.most, most)
			testrig.Equal(t, "the most pools that drained at once", draining.most, 1)
		})
	}
}
