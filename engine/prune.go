package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// maxRelists bounds the search for a referrer that a lagging list has hidden.
const maxRelists = 2

// existing is an object of any kind that no task has claimed.
type existing struct {
	change Change
	uses   []objectKey
	delete func(context.Context) error
}

func (e existing) key() objectKey { return objectKey{e.change.Kind, e.change.ID} }

// prune deletes what no task claimed and nothing that stays refers to, referrers first.
func (r *run) prune(ctx context.Context) []failure {
	deleted := map[objectKey]bool{}
	for relists := 0; ; relists++ {
		failures := r.deleteUnused(ctx, deleted)
		stillInUse := slices.ContainsFunc(failures, func(f failure) bool { return classOf(f.err) == inUse })
		if !stillInUse || relists == maxRelists || ctx.Err() != nil {
			return failures
		}
		for _, name := range slices.Sorted(maps.Keys(r.graph.kinds)) {
			if err := recovering(func() error { return r.graph.kinds[name].relist(ctx, r) }); err != nil {
				return append(failures, failure{Address(name), err})
			}
		}
	}
}

func (r *run) deleteUnused(ctx context.Context, deleted map[objectKey]bool) []failure {
	var unused []existing
	var referrers [][]int
	err := recovering(func() (err error) {
		unused = slices.DeleteFunc(r.unused(), func(e existing) bool { return deleted[e.key()] })
		if r.options.Destroy {
			addKindOrder(unused, r.graph.destroyOrder)
		}
		referrers, err = deleteOrder(unused)
		return err
	})
	if err != nil {
		return []failure{{"prune", err}}
	}

	gone := make([]bool, len(unused))
	errs := walk(ctx, len(unused), edgesOf(referrers), func(i int) (err error) {
		change := unused[i].change
		for _, referrer := range referrers[i] {
			change.DependsOn = append(change.DependsOn, unused[referrer].change.Address)
		}
		change.DependsOn = slices.Compact(change.DependsOn)
		gone[i], err = r.offer(ctx, change, func() error { return r.write(ctx, change.Address, false, unused[i].delete) })
		return err
	})
	var failures []failure
	for i, err := range errs {
		deleted[unused[i].key()] = gone[i] && err == nil
		if err != nil {
			failures = append(failures, failure{unused[i].change.Address, err})
		}
	}
	return failures
}

// unused returns the unclaimed objects that no claimed one leads to, sorted by address.
func (r *run) unused() []existing {
	unclaimed := map[objectKey]existing{}
	for _, kind := range r.graph.kinds {
		for _, e := range kind.existing(r) {
			unclaimed[e.key()] = e
		}
	}
	var keep func([]objectKey)
	keep = func(keys []objectKey) {
		for _, key := range keys {
			if e, ok := unclaimed[key]; ok {
				delete(unclaimed, key)
				keep(e.uses)
			}
		}
	}
	for _, s := range r.graph.steps {
		if task, ok := s.work.(anyTask); ok && len(unclaimed) > 0 {
			keep(task.uses(r))
		}
	}
	return slices.SortedFunc(maps.Values(unclaimed), func(a, b existing) int {
		return cmp.Or(cmp.Compare(a.change.Address, b.change.Address), cmp.Compare(a.change.ID, b.change.ID))
	})
}

// addKindOrder has each object use all those of the kinds that [DestroyBefore] puts after its own.
func addKindOrder(unused []existing, laterKinds map[string][]string) {
	byKind := map[string][]objectKey{}
	for _, e := range unused {
		byKind[e.change.Kind] = append(byKind[e.change.Kind], e.key())
	}
	for i := range unused {
		for _, kind := range laterKinds[unused[i].change.Kind] {
			unused[i].uses = append(unused[i].uses, byKind[kind]...)
		}
	}
}

// deleteOrder returns, for each object, those that must go before it.
func deleteOrder(unused []existing) ([][]int, error) {
	index := make(map[objectKey]int, len(unused))
	for i, e := range unused {
		index[e.key()] = i
	}
	referrers := make([][]int, len(unused))
	for i, e := range unused {
		for _, key := range e.uses {
			if used, ok := index[key]; ok && used != i {
				referrers[used] = append(referrers[used], i)
			}
		}
	}
	return referrers, findCycle(referrers, func(i int) Address { return unused[i].change.Address })
}
