package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/engine"
)

const (
	// launchLimit bounds the wait for a pool's new machines, which may first wait for an old one's volume.
	launchLimit = 25 * time.Minute
	// turnLimit is how long a control plane keeps the turn while it waits for etcd. turnPause is long enough for another to take it.
	turnLimit, turnPause = time.Minute, 6 * time.Second
)

// A Member is one of a pool's machines.
type Member struct {
	Instance, Zone string
	Outdated       bool
	// Joined says that it has a Node, and Working that pods can run there.
	Joined, Working bool
}

// A Pool is a group that the provider keeps at a size, by launching machines that join unaided. An error that may pass is Transient.
type Pool interface {
	// Survey returns the machines that are not being terminated, and the size. It may lag behind a write.
	Survey(ctx context.Context) (members []Member, size int, err error)
	Grow(ctx context.Context, size int) error
	Drain(ctx context.Context, instances []string) error
	// Terminate has the machine replaced, unless the pool is to shrink.
	Terminate(ctx context.Context, instance string, shrink bool) error
}

// A Refresh replaces a pool's outdated machines.
type Refresh struct {
	Policy
	Pool Pool
	// Size is the pool's without spares. It rises with what someone else adds meanwhile.
	Size int
	Run  *Run

	gone []string
	// members are as last surveyed, less the gone. known is the size that the last survey and this run's writes have left.
	members []Member
	known   int
}

// Workers follows the steps of a Rollout, with spares that are the pool's own machines.
func (r *Refresh) Workers(ctx context.Context) error {
	if err := r.Run.takeTurn(ctx); err != nil {
		return err
	}
	defer r.Run.turn.Unlock()
	for {
		outdated, err := r.awaitNew(ctx)
		if err != nil && len(outdated) > 0 && ctx.Err() == nil {
			return fmt.Errorf("%w; the old machines that are left are still serving, and reverting the spec removes the new", err)
		} else if err != nil || len(outdated) == 0 {
			return err
		}
		batch := r.nextBatch(outdated)
		if err := r.Pool.Drain(ctx, batch); err != nil {
			return err
		}
		for i, instance := range batch {
			if err := r.terminate(ctx, instance, r.known > r.Size+min(r.MaxSurge, len(outdated)-i-1) && r.keepsBalance(instance)); err != nil {
				return err
			}
		}
	}
}

// keepsBalance reports whether the zones stay even without a machine. If not, EC2 would even them out with no drain,
// so the machine is replaced, and the caller removes a spare from the fullest zone.
func (r *Refresh) keepsBalance(instance string) bool {
	leaving := r.members[slices.IndexFunc(r.members, func(m Member) bool { return m.Instance == instance })]
	count := map[string]int{}
	for _, m := range r.members {
		count[m.Zone]++
	}
	return !leaving.Joined || count[leaving.Zone] == slices.Max(slices.Collect(maps.Values(count)))
}

// nextBatch takes first those that never joined, which cost nothing, and then those that do not work, as one that was being drained.
func (r *Refresh) nextBatch(outdated []Member) (instances []string) {
	rank := func(m Member) string { return fmt.Sprint(m.Joined, m.Working, m.Instance) }
	slices.SortFunc(outdated, func(a, b Member) int { return cmp.Compare(rank(a), rank(b)) })
	for _, m := range outdated[:min(len(outdated), max(1, min(r.MaxSurge, len(outdated))+r.MaxUnavailable))] {
		if m.Working == outdated[0].Working {
			instances = append(instances, m.Instance)
		}
	}
	return instances
}

func (r *Refresh) terminate(ctx context.Context, instance string, shrink bool) error {
	engine.ReportProgress(ctx, "terminating "+instance)
	r.gone, r.members = append(r.gone, instance), slices.DeleteFunc(r.members, func(m Member) bool { return m.Instance == instance })
	if shrink {
		r.known--
	}
	return r.Pool.Terminate(ctx, instance, shrink)
}

// awaitNew adds the spares, and waits until each place that no outdated machine has is filled by one that works.
func (r *Refresh) awaitNew(ctx context.Context) (outdated []Member, err error) {
	err = engine.Wait(ctx, "new machines to work", launchLimit, func(ctx context.Context) error {
		members, size, err := r.Pool.Survey(ctx)
		if err != nil {
			return err
		} else if slices.ContainsFunc(members, func(m Member) bool { return slices.Contains(r.gone, m.Instance) }) {
			return engine.Transient(errors.New("a terminated machine is still listed"))
		}
		if r.known > 0 && size > r.known {
			r.Size += size - r.known
		}
		r.members, r.known = members, max(r.known, size)
		outdated = slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !m.Outdated })
		wanted, working := r.Size+min(r.MaxSurge, len(outdated)), 0
		if size < wanted {
			r.known = wanted
			return cmp.Or(r.Pool.Grow(ctx, wanted), engine.Transient(errors.New("a spare has been asked for")))
		}
		var waiting []string
		for _, m := range members {
			if !m.Outdated && m.Working {
				working++
			} else if !m.Outdated {
				waiting = append(waiting, m.Instance)
			}
		}
		if working < size-len(outdated) {
			return engine.Transient(errors.New("there is no working Node for " + cmp.Or(strings.Join(waiting, ", "), "a machine that has not been launched")))
		}
		return nil
	})
	return outdated, err
}

// ControlPlane replaces the one machine of a pool in its slot, where the new one takes over the old one's member of etcd.
func (r *Refresh) ControlPlane(ctx context.Context, etcd Etcd, member string) error {
	r.MaxSurge = 0
	return r.Run.WithoutMember(ctx, etcd, member, func() error {
		for {
			outdated, err := r.awaitNew(ctx)
			if err != nil {
				return err
			} else if len(outdated) == 0 {
				break
			} else if err := r.Pool.Drain(ctx, []string{outdated[0].Instance}); err != nil {
				return err
			} else if err := r.terminate(ctx, outdated[0].Instance, false); err != nil {
				return err
			}
		}
		return engine.Wait(ctx, member+" to be back in etcd", readyLimit, func(ctx context.Context) error {
			dead, err := etcd.Unhealthy(ctx)
			if slices.Contains(dead, member) {
				return engine.Transient(errors.New("it does not answer"))
			}
			return err
		})
	})
}

// WithoutMember runs f in its turn, once etcd can do without a member and has a snapshot.
// It gives the turn up while it waits, since the member that it waits for may need it.
func (run *Run) WithoutMember(ctx context.Context, etcd Etcd, member string, f func() error) error {
	for waited := time.Duration(0); ; waited += turnPause {
		if err := run.takeTurn(ctx); err != nil {
			return err
		}
		began := time.Now()
		err := engine.Wait(ctx, "etcd to be healthy without "+member, turnLimit, func(ctx context.Context) error { return canSpare(ctx, etcd, member) })
		if err == nil {
			break
		}
		run.turn.Unlock()
		if waited += time.Since(began); waited > bootLimit || time.Since(began) < turnLimit {
			return err
		}
		time.Sleep(turnPause)
	}
	defer run.turn.Unlock()
	if err := run.snapshot(ctx, etcd); err != nil {
		return err
	}
	return f()
}
