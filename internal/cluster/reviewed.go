package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

// ErrNotReady marks an apply that made all of its changes, and left a cluster that is not ready.
var ErrNotReady = errors.New("not ready")

// A Reviewed is what a plan showed, for an apply that comes later in the same process.
// Unlike a [Plan] it holds no tasks and no clients, so thousands can be kept.
type Reviewed struct {
	dryrun.Report
	location Location
}

// Reviewed returns what the plan shows.
func (p *Plan) Reviewed() *Reviewed { return &Reviewed{Report: p.Report, location: p.run.location} }

// ApplyReviewed is Apply for a plan that was approved before the lock was taken. It plans again under the lock, and writes
// nothing for a plan that would do more. It returns ErrNotReady if the cluster is not ready; the event [Ended] has said why.
func (c *Cluster) ApplyReviewed(ctx context.Context, reviewed *Reviewed, allowDestructive bool) error {
	r := c.newRun()
	if err := r.connect(ctx); err != nil {
		return err
	}
	if r.location != reviewed.location {
		return fmt.Errorf("the plan was made for %s, and the spec now leads to %s", reviewed.location, r.location)
	}

	approved := cloud.Approval{Plan: reviewed.Plan, Destructive: allowDestructive}
	approval := Approval{
		Show:             func(fresh *Plan) error { return approved.Covers(fresh.Plan) },
		AllowDestructive: allowDestructive,
	}
	if err := r.locked(ctx, Applying, func() error { return r.applyEveryStage(ctx, approval) }); err != nil {
		return err
	}
	if r.isNotReady {
		return ErrNotReady
	}
	return nil
}
