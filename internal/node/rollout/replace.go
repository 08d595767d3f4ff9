package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
)

// replace gives each outdated machine a successor of its name. Spares, which have the numbers after the group's last, carry the load meanwhile.
// The first spare is also the trial of the new settings: nothing is drained until it is Ready.
func (r *Rollout) replace(ctx context.Context, outdated, sound []string) error {
	if len(outdated) == 0 {
		return nil
	} else if err := r.Run.takeTurn(ctx); err != nil {
		return err
	}
	defer r.Run.turn.Unlock()
	if r.isControlPlane() {
		var err error
		if outdated, err = r.replaceDead(ctx, outdated); err != nil || len(outdated) == 0 {
			return err
		}
	}
	spares := Names(r.Group, r.Count+min(r.MaxSurge, len(outdated)))[r.Count:]
	machines, err := r.list(ctx)
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(slices.Clone(spares), func(name string) bool { return !machines[name].Outdated(r.Fingerprint) })
	if err := r.retireNamed(ctx, stale); err != nil {
		return err
	} else if err := r.bringUpAll(ctx, spares); err != nil {
		return err
	} else if err := r.awaitReady(ctx, slices.Concat(sound, spares)); err != nil {
		return fmt.Errorf("%w; the old machines are still serving, and reverting the spec removes the new", err)
	}
	// One that an earlier run began to drain comes first.
	slices.SortStableFunc(outdated, func(a, b string) int { return cmp.Compare(machines[a].Phase, machines[b].Phase) })
	for batch := range slices.Chunk(outdated, max(1, len(spares)+r.MaxUnavailable)) {
		if err := r.renew(ctx, batch); err != nil {
			return err
		}
	}
	return r.retireSurplus(ctx, Names(r.Group, r.Count))
}

func (r *Rollout) renew(ctx context.Context, names []string) error {
	if err := r.retireNamed(ctx, names); err != nil {
		return err
	} else if err := r.bringUpAll(ctx, names); err != nil {
		return err
	}
	return r.awaitReady(ctx, names)
}

// replaceDead takes a snapshot, and replaces the control planes that would keep a spare out of etcd. It returns the rest.
func (r *Rollout) replaceDead(ctx context.Context, outdated []string) (rest []string, err error) {
	var dead []string
	err = engine.Wait(ctx, "etcd to have a quorum", readyLimit, func(ctx context.Context) (err error) {
		dead, err = r.ControlPlane.Unhealthy(ctx)
		return err
	})
	if err == nil {
		err = r.Run.snapshot(ctx, r.ControlPlane)
	}
	for _, name := range outdated {
		if !slices.Contains(dead, name) {
			rest = append(rest, name)
		} else if err == nil {
			err = r.renew(ctx, []string{name})
		}
	}
	return rest, err
}
