package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-multierror"
)

// Options tune a run. The zero value is usable.
type Options struct {
	// Concurrency bounds the reads and writes in flight. Those with the longest chain of tasks ahead go first. Zero is no bound.
	Concurrency int
	// RetryFor bounds the retries of one call, from its first failure. Zero is two minutes.
	RetryFor time.Duration
	// Destroy tells each [Reviewer] that the graph is empty on purpose.
	Destroy bool
	// Now is what [Now] gives. Zero is the time at which the run begins.
	Now time.Time
	// OnEvent receives progress, one event at a time.
	OnEvent func(Event)
}

// A Result is what a run found out, beyond the changes that its target saw.
type Result struct {
	// Unreachable says what could not be read. If anything, nothing was pruned.
	Unreachable []string
	// Deferred are the tasks that were passed over for that reason.
	Deferred []Address
	run      *run
}

type run struct {
	graph     *Graph
	target    Target
	options   Options
	outcomes  []outcome // by step; each is written by its own step only
	memo      memo
	slots     *slots
	remaining []int // by step, where there are slots
	observing sync.Mutex
	// deletedFirst has the objectKey of each object that its own replacement deletes, so that the prune does not.
	deletedFirst sync.Map
}

// An outcome is what became of one step.
type outcome struct {
	result  any    // a task's *Object, a listing's *inventory or a lookup's Value
	action  Action // empty if nothing changes
	pending bool   // the target did not make the change
	done    bool
	elapsed time.Duration
	// uses is what a task's object refers to. It is nil if the object was identical to the task, and so can tell that itself.
	uses *[]objectKey
}

// Run converges every task, and then, if all went well, prunes. Its error holds
// every failure, sorted by address. When ctx ends, the writes in flight finish,
// waits stop, and nothing new starts.
func Run(ctx context.Context, g *Graph, target Target, options Options) (*Result, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	options.RetryFor = cmp.Or(options.RetryFor, 2*time.Minute)
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	r := &run{graph: g, target: target, options: options, outcomes: make([]outcome, len(g.steps))}
	r.memo.results = map[memoKey]any{}
	if options.Concurrency > 0 {
		r.slots = &slots{free: options.Concurrency}
		r.remaining = g.remainingPaths()
	}

	errs := walk(ctx, len(g.steps), g.edges, func(i int) error {
		began := time.Now()
		err := g.steps[i].work.do(ctx, r)
		r.outcomes[i].done = err == nil
		r.outcomes[i].elapsed = time.Since(began)
		r.emit(Event{Type: Done, Address: g.steps[i].address})
		return err
	})

	result := &Result{run: r}
	var failures []failure
	for i, s := range g.steps {
		err := errs[i]
		switch {
		case !s.isTask() && classOf(err) == unreachable:
			result.Unreachable = append(result.Unreachable, fmt.Sprintf("%s: %v", s.address, err))
		case err != nil:
			failures = append(failures, failure{s.address, err})
		case s.isTask() && !r.outcomes[i].done:
			result.Deferred = append(result.Deferred, s.address)
		}
	}
	slices.Sort(result.Unreachable)
	slices.Sort(result.Deferred)
	if len(failures) == 0 && len(result.Unreachable) == 0 && ctx.Err() == nil {
		failures = r.prune(ctx)
	}
	if err := combine(ctx, failures); err != nil {
		return nil, err
	}
	return result, nil
}

// Peek returns a value as the run left it. If that is unknown, or comes from a step
// that was passed over, it returns a preview made from stand-ins, and exact is false.
func Peek[T any](result *Result, v Value[T]) (value T, exact bool, err error) {
	err = recovering(func() error {
		out, err := v.eval(evaluator{run: result.run, preview: true})
		if err == nil && !out.IsKnown() {
			for _, source := range v.use() {
				if !result.run.outcomes[source.index].done {
					return fmt.Errorf("%s could not be read", source.address)
				}
			}
			return errors.New("the value is not known until apply")
		}
		value, exact = out.value, !out.marks().previewed
		return err
	})
	return value, exact, err
}

// ClientOf returns the client that a run listed a kind with. It reports false if that was unknown, or the graph lacks the kind.
func ClientOf[C, O any, R Kind[C, R, O]](result *Result, kind R) (client C, known bool) {
	bound, ok := result.run.graph.kinds[kind.Kind()].(*boundKind[C, O, R])
	if !ok || !result.run.outcomes[bound.listing.index].done {
		return client, false
	}
	found := bound.inventory(result.run).client
	return found.value, found.IsKnown()
}

// offer hands a change to the target.
func (r *run) offer(ctx context.Context, change Change, perform func() error) (bool, error) {
	return r.target.Change(ctx, change, func() error {
		began := time.Now()
		event := Event{Type: Started, Address: change.Address, Action: change.Action}
		r.emit(event)
		err := recovering(perform)
		event.Type = Finished
		event.Elapsed = time.Since(began)
		if err != nil {
			event.Type = Failed
			event.Message = err.Error()
		}
		r.emit(event)
		return err
	})
}

type failure struct {
	address Address
	err     error
}

func (f failure) Error() string { return fmt.Sprintf("%s: %v", f.address, f.err) }
func (f failure) Unwrap() error { return f.err }

func combine(ctx context.Context, failures []failure) error {
	slices.SortStableFunc(failures, func(a, b failure) int { return cmp.Compare(a.address, b.address) })
	all := &multierror.Error{ErrorFormat: func(errs []error) string {
		lines := make([]string, len(errs))
		for i, err := range errs {
			lines[i] = err.Error()
		}
		return strings.Join(lines, "\n")
	}}
	for _, f := range failures {
		if ctx.Err() == nil || !errors.Is(f.err, ctx.Err()) {
			all = multierror.Append(all, f)
		}
	}
	if ctx.Err() != nil {
		all = multierror.Append(all, fmt.Errorf("interrupted: %w", ctx.Err()))
	}
	return all.ErrorOrNil()
}
