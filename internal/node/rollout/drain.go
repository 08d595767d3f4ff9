package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
)

// A Drainer empties the Nodes of machines that are about to go.
type Drainer struct {
	API API
	// Limit bounds the drain of one Node. It is zero for the default.
	Limit time.Duration
	// Force goes on when pods cannot be evicted, so that they end with their machine.
	Force bool
	// Survey is what the plan knew of the Nodes.
	Survey Survey
	// LeaveBalancers, if set, runs between the cordon and the first eviction. It waits for no longer than the limit.
	LeaveBalancers func(ctx context.Context, limit time.Duration) error
}

// Drain empties several Nodes. All are cordoned first, so that no pod moves twice.
func (d Drainer) Drain(ctx context.Context, nodes []string) error {
	for _, name := range nodes {
		if err := d.cordon(ctx, name); err != nil {
			return err
		}
	}
	if d.LeaveBalancers != nil {
		if err := d.LeaveBalancers(ctx, min(d.limit(), balancerLimit)); err != nil {
			return err
		}
	}
	for _, name := range nodes {
		if err := d.drain(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (d Drainer) limit() time.Duration {
	limit := cmp.Or(d.Limit, drainLimit)
	if d.Force {
		return min(limit, forcedDrainLimit)
	}
	return limit
}

func (d Drainer) cordon(ctx context.Context, name string) error {
	return call(ctx, "cordon "+name, func(ctx context.Context) error { return d.API.Cordon(ctx, name, true) })
}

func (d Drainer) drain(ctx context.Context, name string) error {
	engine.ReportProgress(ctx, "draining "+name)
	if err := d.awaitOnlyPlannedLosses(ctx, name); err != nil {
		return err
	}
	err := engine.Wait(ctx, name+" to drain", d.limit(), func(ctx context.Context) error { return d.API.Drain(ctx, name) })
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case d.Force:
		engine.ReportProgress(ctx, "going on without the drain: "+err.Error())
		return nil
	}
	return fmt.Errorf("%w; apply again once that can go, or pass --force-drain", err)
}

// awaitOnlyPlannedLosses keeps a machine from taking with it anything that the plan did not name. That is whatever has
// arrived since, as it may on a spare in a long rollout, or anything at all if the plan could not ask the API server.
func (d Drainer) awaitOnlyPlannedLosses(ctx context.Context, node string) error {
	// What an earlier drain has moved here from another Node was named with that one.
	nodes := []string{node}
	for _, other := range d.Survey.Nodes {
		nodes = append(nodes, other.Name)
	}
	known := d.Survey.LossesOn(nodes)
	const unplanned = "the plan did not show that %s would go with %s; plan again"
	return engine.Wait(ctx, node+" to hold only what the plan showed", cmp.Or(d.Limit, drainLimit), func(ctx context.Context) error {
		now, err := d.API.Survey(ctx, node)
		if err != nil {
			return err
		}
		if volumes := subjectsBeyond(known, loss.VolumesOn(now, []string{node})); volumes != "" {
			return fmt.Errorf(unplanned, volumes, node)
		}
		pods := subjectsBeyond(known, loss.PodsOn(now, []string{node}))
		switch {
		case pods != "" && d.Survey.Failure != nil:
			return fmt.Errorf(unplanned, pods, node)
		case pods != "" && !d.Force: // A pod that has only just come may soon end by itself.
			return engine.Transient(fmt.Errorf(unplanned, pods, node))
		}
		return nil
	})
}

func subjectsBeyond(known, losses []engine.Loss) string {
	var subjects []string
	for _, found := range losses {
		if !slices.ContainsFunc(known, func(l engine.Loss) bool { return l.Subject == found.Subject }) {
			subjects = append(subjects, found.Subject)
		}
	}
	return strings.Join(subjects, ", ")
}
