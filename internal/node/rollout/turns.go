package rollout

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/planner/planner/engine"
)

// queueLimit bounds a wait for other groups, each of whose own waits is bounded.
const queueLimit = 7 * 24 * time.Hour

// turns let a limited number of groups do something at once. The zero value has none taken.
type turns struct {
	mutex sync.Mutex
	taken int
	// limit is that of the groups that have a turn now.
	limit int
}

// take waits until fewer than limit groups have a turn. A limit below two is for a group that shares with no other.
func (t *turns) take(ctx context.Context, what string, limit int) error {
	limit = max(limit, 1)
	return engine.Wait(ctx, what, queueLimit, func(context.Context) error {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		if t.taken > 0 && t.taken >= min(limit, t.limit) {
			return engine.Transient(errors.New("it is still going"))
		}
		t.taken++
		t.limit = limit
		return nil
	})
}

func (t *turns) end() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.taken--
}
