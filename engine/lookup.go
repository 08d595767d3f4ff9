package engine

import (
	"context"
	"errors"
	"time"
)

// Lookup reads something that the graph does not own, once per run.
func Lookup[C, T any](scope *Scope[C], name string, read func(context.Context, C) (T, error)) Value[T] {
	return LookupWith(scope, name, Value[struct{}]{}, func(ctx context.Context, client C, _ struct{}) (T, error) {
		return read(ctx, client)
	})
}

// LookupWith is [Lookup] with an input, which may come from other tasks. The result is unknown while the input is,
// and secret if the input is. [Whole] makes one input of several, and [After] has the read wait for a task.
func LookupWith[C, A, T any](scope *Scope[C], name string, input Value[A], read func(context.Context, C, A) (T, error)) Value[T] {
	s := &step{address: Address("lookup " + name), needs: union(scope.client.use(), input.use())}
	s.work = workFunc(func(ctx context.Context, r *run) error {
		client, err := scope.client.eval(evaluator{run: r})
		if err != nil {
			return err
		}
		argument, err := input.eval(evaluator{run: r})
		if err != nil {
			return err
		}
		given := client.marks().with(argument.marks())
		m := marks{unknown: given.unknown, cause: given.cause, secret: argument.marks().secret}
		var found T
		if !m.unknown {
			err = r.read(ctx, s, func(ctx context.Context) (err error) {
				found, err = read(ctx, client.value, argument.value)
				return err
			})
		}
		if errors.Is(err, ErrNotYet) {
			m.unknown, err = true, nil
		}
		r.outcomes[s.index].result = marked(found, m)
		return err
	})
	scope.graph.add(s)
	return resultOf(s, func(e evaluator) (Value[T], error) {
		outcome := &e.run.outcomes[s.index]
		if !outcome.done {
			return Unknown[T](), nil
		}
		return outcome.result.(Value[T]), nil
	})
}

// Now is the time at which the run began, or [Options.Now]. It lets a function of [Map] go by the time and stay pure.
func Now() Value[time.Time] {
	return derive(nil, func(e evaluator) (Value[time.Time], error) { return Known(e.run.options.Now), nil })
}
