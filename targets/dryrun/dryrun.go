// Package dryrun is the target that records changes and renders them as a plan. It cannot write.
package dryrun

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/planner/planner/engine"
)

// Plan walks the graph and returns what an apply would do.
func Plan(ctx context.Context, g *engine.Graph, options engine.Options) (engine.Plan, *engine.Result, error) {
	var target recorder
	result, err := engine.Run(ctx, g, &target, options)
	if err != nil {
		return engine.Plan{}, nil, err
	}
	changes := traceCauses(target.sorted())
	describe(g, changes)
	return engine.Plan{Changes: changes, Unreachable: result.Unreachable, Deferred: result.Deferred}, result, nil
}

func describe(g *engine.Graph, changes []engine.Change) {
	for i := range changes {
		changes[i].Description = g.Describe(changes[i])
		describe(g, changes[i].Parts)
	}
}

// each is [engine.Plan.All] without the copy, which is large if the plan is.
func each(changes []engine.Change) iter.Seq[engine.Change] {
	return func(yield func(engine.Change) bool) {
		for _, change := range changes {
			parts := change.Parts
			change.Parts = nil
			if !yield(change) {
				return
			}
			for _, part := range parts {
				if !yield(part) {
					return
				}
			}
		}
	}
}

type recorder struct {
	mutex   sync.Mutex
	changes []*engine.Change
}

func (r *recorder) Change(_ context.Context, change engine.Change, _ func() error) (bool, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.changes = append(r.changes, &change)
	return false, nil
}

func (*recorder) Await(context.Context, engine.Address, func() error) error { return nil }

// sorted folds the delete of each replaced object into its replacement.
func (r *recorder) sorted() []engine.Change {
	slices.SortStableFunc(r.changes, func(a, b *engine.Change) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.ID, b.ID))
	})
	changes := make([]engine.Change, 0, len(r.changes))
	for _, change := range r.changes {
		// The sort is stable and the prune comes last, so a replacement is just ahead of its delete.
		if last := len(changes) - 1; last >= 0 && changes[last].Address == change.Address && changes[last].ID == change.ID {
			replacement := &changes[last].Verdict
			// Concat copies, where append could write into a list that the kind shares with another run.
			replacement.Notes = slices.Concat(replacement.Notes, change.Notes)
			replacement.Refusal = cmp.Or(replacement.Refusal, change.Refusal)
			replacement.Blocker = cmp.Or(replacement.Blocker, change.Blocker)
			replacement.Losses = slices.Concat(replacement.Losses, change.Losses)
			replacement.Destructive = replacement.Destructive || change.Destructive
			continue
		}
		changes = append(changes, *change)
	}
	return changes
}
