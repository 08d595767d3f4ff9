package engine

import (
	"reflect"
	"slices"
	"sync"
)

// A Value is a literal or a pure function of task outputs. It may be unknown
// until apply, and may be secret. The zero Value is the literal zero of T.
type Value[T any] struct {
	value T
	marks
	expr *expr[T] // nil once evaluated
}

// marks are what a value carries through Map.
type marks struct {
	unknown   bool
	secret    bool
	previewed bool    // the value was made from stand-ins
	cause     Address // the changing task that the value comes from
}

func (m marks) with(other marks) marks {
	// The task that makes a value unknown explains it better than one that merely changes.
	if m.cause == "" || (other.unknown && !m.unknown) {
		m.cause = other.cause
	}
	m.unknown = m.unknown || other.unknown
	m.secret = m.secret || other.secret
	m.previewed = m.previewed || other.previewed
	return m
}

type expr[T any] struct {
	sources []*step
	eval    func(evaluator) (Value[T], error)
}

// An evaluator computes values from the outcomes of one run.
type evaluator struct {
	run     *run
	preview bool // use stand-ins for what is unknown
}

// Known returns a literal.
func Known[T any](value T) Value[T] { return Value[T]{value: value} }

// Unknown returns a value that no run can know, such as the client of an offline plan.
func Unknown[T any]() Value[T] { return Value[T]{marks: marks{unknown: true}} }

// Get returns the value. The fields of a [Kind] are known in Create, Update
// and Ready; anywhere else Get panics unless IsKnown.
func (v Value[T]) Get() T {
	if !v.IsKnown() {
		panic("engine: Get of a value that is not known")
	}
	return v.value
}

// IsKnown reports whether Get may be called.
func (v Value[T]) IsKnown() bool { return v.expr == nil && !v.unknown }

// Map derives a value. f must be pure: no I/O and no clock. It never runs on unknown input.
func Map[A, T any](a Value[A], f func(A) (T, error)) Value[T] {
	return Map2(a, Value[struct{}]{}, func(a A, _ struct{}) (T, error) { return f(a) })
}

// Map2 is [Map] over two values.
func Map2[A, B, T any](a Value[A], b Value[B], f func(A, B) (T, error)) Value[T] {
	return derive(union(a.sources(), b.sources()), func(e evaluator) (Value[T], error) {
		a, err := a.eval(e)
		if err != nil {
			return Value[T]{}, err
		}
		b, err := b.eval(e)
		if err != nil {
			return Value[T]{}, err
		}
		out := Value[T]{marks: a.with(b.marks)}
		if !out.unknown {
			out.value, err = f(a.value, b.value)
		}
		return out, err
	})
}

// Whole turns a struct, slice or map that holds Values into one Value, in which Get works on each of them.
func Whole[T any](holder T) Value[T] {
	return derive(sourcesOf(holder), func(e evaluator) (Value[T], error) {
		resolved, all, err := resolve(e, holder)
		return Value[T]{value: resolved, marks: all}, err
	})
}

// All turns a list of values into the value of a list.
func All[T any](values []Value[T]) Value[[]T] {
	return Map(Whole(values), func(known []Value[T]) ([]T, error) {
		list := make([]T, len(known))
		for i, v := range known {
			list[i] = v.value
		}
		return list, nil
	})
}

// Secret keeps v, and whatever is derived from it, out of plans.
func Secret[T any](v Value[T]) Value[T] {
	return derive(v.sources(), func(e evaluator) (Value[T], error) {
		out, err := v.eval(e)
		out.secret = true
		return out, err
	})
}

// After is v, except that whoever uses it waits until the task is ready. It
// suits a value that is known in a plan but usable only later, such as the hash
// that something will be stored under.
func After[T any](v Value[T], task Task) Value[T] {
	source := task.task()
	return derive(union(v.sources(), []*step{source}), func(e evaluator) (Value[T], error) {
		out, err := v.eval(e)
		if e.run.outcomes[source.index].action != "" {
			out.cause = source.address
		}
		return out, err
	})
}

// StandIn gives v a substitute for previews, which should be of worst-case size.
func StandIn[T any](v Value[T], substitute T) Value[T] {
	return derive(v.sources(), func(e evaluator) (Value[T], error) {
		out, err := v.eval(evaluator{run: e.run})
		if e.preview && out.unknown {
			out.value, out.unknown, out.previewed = substitute, false, true
		}
		return out, err
	})
}

// Preview is v, except that while it is unknown a plan computes it from
// stand-ins, shows that, and fails if the computation does. It stays unknown to
// everything else, so a preview is never stored.
func Preview[T any](v Value[T]) Value[T] {
	return derive(v.sources(), func(e evaluator) (Value[T], error) {
		out, err := v.eval(e)
		if err != nil || !out.unknown {
			return out, err
		}
		preview, err := v.eval(evaluator{run: e.run, preview: true})
		out.value, out.previewed = preview.value, !preview.unknown
		return out, err
	})
}

// derive makes a value that is computed at most once per run.
func derive[T any](sources []*step, eval func(evaluator) (Value[T], error)) Value[T] {
	type key struct {
		expr    *expr[T]
		preview bool
	}
	x := &expr[T]{sources: sources}
	x.eval = func(e evaluator) (Value[T], error) {
		once, _ := e.run.memo.LoadOrStore(key{x, e.preview}, sync.OnceValues(func() (Value[T], error) { return eval(e) }))
		return once.(func() (Value[T], error))()
	}
	return Value[T]{expr: x}
}

func (v Value[T]) eval(e evaluator) (Value[T], error) {
	if v.expr == nil {
		return v, nil
	}
	return v.expr.eval(e)
}

func (v Value[T]) sources() []*step {
	if v.expr == nil {
		return nil
	}
	return v.expr.sources
}

func (v Value[T]) contents() (reflect.Value, marks) {
	if v.expr != nil {
		panic("engine: a Value inside a Value or a listed object must be a literal")
	}
	return reflect.ValueOf(&v.value).Elem(), v.marks
}

func (v Value[T]) evalReflected(e evaluator) (reflect.Value, marks, error) {
	out, err := v.eval(e)
	return reflect.ValueOf(out), out.marks, err
}

// reflectedValue is a Value of any type, as reflection meets it.
type reflectedValue interface {
	sources() []*step
	contents() (reflect.Value, marks)
	evalReflected(evaluator) (reflect.Value, marks, error)
}

// union returns the steps of both lists, each once, in the order they were declared.
func union(a, b []*step) []*step {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y *step) int { return x.index - y.index })
	return slices.Compact(all)
}
