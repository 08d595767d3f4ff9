package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
)

// A State is how a member's apply has ended.
type State string

// These are the states. Only the first two let the next wave begin.
const (
	Applied    State = "applied"
	Unchanged  State = "unchanged"
	NotReady   State = "notReady"
	Failed     State = "failed"
	NotStarted State = "notStarted"
)

// A Result says what an apply has done to one member.
type Result struct {
	Planned
	State State
	// Message is the cluster's outcome, or why it has failed or was not started.
	Message string
	// Changed are the tasks whose changes were made, sorted. The change of a task that failed may be partly made too.
	Changed []engine.Address
	// HasBegun is false if nothing of the cluster was touched.
	HasBegun bool
}

// observe is called for one event of the member's apply at a time. A plan's own events, which may overlap, change nothing here.
func (r *Result) observe(event cluster.Event) {
	switch event := event.(type) {
	case cluster.Started:
		r.HasBegun = true
	case cluster.Progress:
		if event.Type == engine.Finished {
			r.Changed = append(r.Changed, event.Address)
		}
	case cluster.Ended:
		r.Message = event.Outcome
	}
}

// IsDone reports whether the cluster is as its spec says, and ready.
func (r Result) IsDone() bool { return r.State == Applied || r.State == Unchanged }

// ApplyOptions are what an apply needs beyond its plan, which the caller has had approved.
type ApplyOptions struct {
	// AllowDestructive is the separate consent that destructive changes need.
	AllowDestructive bool
	// OnWave, if set, is told of each wave as it begins.
	OnWave func(Wave)
	// OnResult, if set, is told as each member ends. It is called from several goroutines at once.
	OnResult func(Result)
}

// Check returns the waves, or why no cluster may be touched.
// A cluster that could not be planned is no such reason: it fails in its own wave.
func (p *Plan) Check(allowDestructive bool) ([]Wave, error) {
	for _, m := range p.Members {
		if p.Fleet.isSaved && m.Failure != nil {
			return nil, fmt.Errorf("the saved plan is stale for %s, or cannot be checked, so nothing was changed", m.Label)
		}
	}
	if broken := those(p.Fleet.Members, func(m *Member) bool { return m.Err != nil }); len(broken) > 0 {
		// Such a folder may be the canary, or the only one that shows another to be a base.
		return nil, fmt.Errorf("there are mistakes in %s, so nothing was changed", strings.Join(labelsOf(broken), ", "))
	}
	if losses := p.Losses(); len(losses) > 0 && !allowDestructive {
		const message = "this plan is destructive to\n%s\nNothing was changed; pass --allow-delete if that is meant"
		return nil, fmt.Errorf(message, strings.Join(losses, "\n"))
	}
	return p.Fleet.Waves()
}

// Apply makes the plan's changes, and no others, wave by wave. It stops after a wave in which a cluster fails or is not ready.
// It returns a result for each member, in the order of the waves, unless Check has failed.
//
// It keeps no record, so it can be killed at any moment. The next run finds no changes in the waves that are done,
// but still waits until their clusters are ready.
func (p *Plan) Apply(ctx context.Context, options ApplyOptions) (results []Result, stopped error) {
	waves, err := p.Check(options.AllowDestructive)
	if err != nil {
		return nil, err
	}
	planOf := map[*Member]Planned{}
	for _, planned := range p.Members {
		planOf[planned.Member] = planned
	}

	for _, wave := range waves {
		if stopped != nil {
			for _, m := range wave.Members {
				results = append(results, Result{Planned: planOf[m], State: NotStarted, Message: "an earlier wave is not done"})
			}
			continue
		}
		if options.OnWave != nil {
			options.OnWave(wave)
		}
		ofWave := sideBySide(p.Fleet, wave.Members, func(m *Member) Result {
			result := planOf[m].apply(p.Fleet.contextOf(ctx, m), options.AllowDestructive)
			if options.OnResult != nil {
				options.OnResult(result)
			}
			return result
		})
		results = append(results, ofWave...)
		stopped = whyToStop(ctx, wave, ofWave)
	}
	return results, stopped
}

// apply takes an empty plan to the cluster too, since the last run may have ended before that was ready.
func (p Planned) apply(ctx context.Context, allowDestructive bool) Result {
	result := Result{Planned: p}
	if ctx.Err() != nil {
		result.State, result.Message = NotStarted, errInterrupted.Error()
		return result
	}
	err := p.Failure
	if p.Plan != nil {
		p.applying = &result
		err = p.withAdvice(p.Cluster.ApplyReviewed(ctx, p.Plan, allowDestructive))
		p.applying = nil
	}
	slices.Sort(result.Changed)
	result.Changed = slices.Compact(result.Changed)

	switch {
	case errors.Is(err, cluster.ErrNotReady):
		result.State = NotReady
	case err != nil:
		result.State, result.Message = Failed, err.Error()
	case len(result.Changed) == 0:
		result.State = Unchanged
	default:
		result.State = Applied
	}
	return result
}

// whyToStop returns nil if each cluster of a wave is done.
func whyToStop(ctx context.Context, wave Wave, results []Result) error {
	var names []string
	for _, result := range results {
		if !result.IsDone() {
			names = append(names, result.Label)
		}
	}
	switch {
	case len(names) == 0:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted in %s; apply again to go on", wave)
	}
	return fmt.Errorf("stopped after %s, because of %s; mend that, and apply again", wave, strings.Join(names, ", "))
}
