package engine

import (
	"reflect"
	"slices"
)

// A Value is a literal or a pure function of task outputs. It may be unknown
// until apply, and may be secret. The zero Value is the literal zero of T.
type Value[T any] struct {
	value T
	expr  *expr[T] // nil for a literal without marks, which most values are
}

// marks are what a value carries through Map.
type marks struct {
	unknown   bool
	secret    bool
	previewed bool     // the value was made from stand-ins
	cause     *Address // the changing task that the value comes from, if any
}

func (m marks) with(other marks) marks {
	// The task that makes a value unknown explains it better than one that merely changes.
	if m.cause == nil || (other.unknown && !m.unknown) {
		m.cause = other.cause
	}
	m.unknown = m.unknown || other.unknown
	m.secret = m.secret || other.secret
	m.previewed = m.previewed || other.previewed
	return m
}

// An expr either computes a value from its inputs, or has the marks of one that has been computed.
type expr[T any] struct {
	inputs inputs
	eval   func(evaluator) (Value[T], error)
	marks  *marks
}

// inputs are what a value is computed from.
type inputs interface {
	// use returns the steps that they come from. Each task or value that uses them calls it once.
	use() []*step
}

func (s *step) use() []*step { return []*step{s} }

// An evaluator computes values from the outcomes of one run.
type evaluator struct {
	run     *run
	preview bool // use stand-ins for what is unknown
}

// Known returns a literal.
func Known[T any](value T) Value[T] { return Value[T]{value: value} }

// Unknown returns a value that no run can know, such as the client of an offline plan.
func Unknown[T any]() Value[T] { return withheld[T](marks{unknown: true}) }

// marked returns a literal with marks.
func marked[T any](value T, m marks) Value[T] {
	if m == (marks{}) {
		return Known(value)
	}
	return Value[T]{value: value, expr: &expr[T]{marks: new(m)}}
}

// withheld returns a value that has only its marks.
func withheld[T any](m marks) Value[T] {
	var zero T
	return marked(zero, m)
}

// Get returns the value. The fields of a [Kind] are known in Create, Update
// and Ready; anywhere else Get panics unless IsKnown.
func (v Value[T]) Get() T {
	if !v.IsKnown() {
		panic("engine: Get of a value that is not known")
	}
	return v.value
}

// IsKnown reports whether Get may be called.
func (v Value[T]) IsKnown() bool { return v.isEvaluated() && !v.marks().unknown }

// Map derives a value. f must be pure: no I/O and no clock. It never runs on unknown input.
func Map[A, T any](a Value[A], f func(A) (T, error)) Value[T] {
	from := a.asExpr()
	return derive(a.use(), func(e evaluator) (Value[T], error) {
		a, err := from.compute(e)
		if err != nil || !a.IsKnown() {
			return withheld[T](a.marks()), err
		}
		out, err := f(a.value)
		return marked(out, a.marks()), err
	})
}

// Map2 is [Map] over two values.
func Map2[A, B, T any](a Value[A], b Value[B], f func(A, B) (T, error)) Value[T] {
	first, second := a.asExpr(), b.asExpr()
	return derive(union(a.use(), b.use()), func(e evaluator) (Value[T], error) {
		a, err := first.compute(e)
		if err != nil {
			return Value[T]{}, err
		}
		b, err := second.compute(e)
		if err != nil {
			return Value[T]{}, err
		}
		m := a.marks().with(b.marks())
		if m.unknown {
			return withheld[T](m), nil
		}
		out, err := f(a.value, b.value)
		return marked(out, m), err
	})
}

// Whole turns a struct, slice or map that holds Values into one Value, in which Get works on each of them.
func Whole[T any](holder T) Value[T] {
	return derive(sourcesOf(holder), func(e evaluator) (Value[T], error) {
		resolved := holder
		all, err := resolve(e, &resolved)
		return marked(resolved, all), err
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
	return derive(v.use(), func(e evaluator) (Value[T], error) {
		out, err := v.eval(e)
		return marked(out.value, out.marks().with(marks{secret: true})), err
	})
}

// After is v, except that whoever uses it waits until the task is ready. It
// suits a value that is known in a plan but usable only later, such as the hash
// that something will be stored under.
func After[T any](v Value[T], task Task) Value[T] {
	source := task.task()
	return derive(union(v.use(), []*step{source}), func(e evaluator) (Value[T], error) {
		out, err := v.eval(e)
		m := out.marks()
		if e.run.outcomes[source.index].action != "" {
			m.cause = &source.address
		}
		return marked(out.value, m), err
	})
}

// StandIn gives v a substitute for previews, which should be of worst-case size.
func StandIn[T any](v Value[T], substitute T) Value[T] {
	v.use() // A preview is a second user of the same value.
	return derive(v.use(), func(e evaluator) (Value[T], error) {
		out, err := v.eval(evaluator{run: e.run})
		if m := out.marks(); e.preview && m.unknown {
			m.unknown, m.previewed = false, true
			return marked(substitute, m), err
		}
		return out, err
	})
}

// Preview is v, except that while it is unknown a plan computes it from
// stand-ins, shows that, and fails if the computation does. It stays unknown to
// everything else, so a preview is never stored.
func Preview[T any](v Value[T]) Value[T] {
	return derive(v.use(), func(e evaluator) (Value[T], error) {
		out, err := v.eval(e)
		m := out.marks()
		if err != nil || !m.unknown {
			return out, err
		}
		preview, err := v.eval(evaluator{run: e.run, preview: true})
		m.previewed = !preview.marks().unknown
		return marked(preview.value, m), err
	})
}

// resultOf makes a value that reads what one step has found or made.
func resultOf[T any](source *step, eval func(evaluator) (Value[T], error)) Value[T] {
	return Value[T]{expr: &expr[T]{inputs: source, eval: eval}}
}

func (v Value[T]) isEvaluated() bool { return v.expr == nil || v.expr.eval == nil }

func (v Value[T]) marks() marks {
	if v.expr == nil || v.expr.marks == nil {
		return marks{}
	}
	return *v.expr.marks
}

func (v Value[T]) eval(e evaluator) (Value[T], error) {
	if v.isEvaluated() {
		return v, nil
	}
	return v.expr.compute(e)
}

// asExpr returns what computes the value. Keeping that takes less room than keeping a Value of a large type.
func (v Value[T]) asExpr() *expr[T] {
	if !v.isEvaluated() {
		return v.expr
	}
	literal := new(v)
	return &expr[T]{eval: func(evaluator) (Value[T], error) { return *literal, nil }}
}

// use counts one more user of the value, and returns the steps that it comes from.
func (v Value[T]) use() []*step {
	if v.isEvaluated() {
		return nil
	}
	return v.expr.inputs.use()
}

func (v *Value[T]) contents() (reflect.Value, marks) {
	if !v.isEvaluated() {
		panic("engine: a Value inside a Value or a listed object must be a literal")
	}
	return reflect.ValueOf(&v.value).Elem(), v.marks()
}

func (v *Value[T]) evalInPlace(e evaluator) (marks, error) {
	out, err := v.eval(e)
	*v = out
	return out.marks(), err
}

// reflectedValue is a pointer to a Value of any type, as reflection meets it.
type reflectedValue interface {
	inputs
	contents() (reflect.Value, marks)
	evalInPlace(evaluator) (marks, error)
}

// union returns the steps of both lists, each once, in the order they were declared.
func union(a, b []*step) []*step { return distinct(slices.Concat(a, b)) }

// distinct sorts steps in place, and leaves out those that repeat.
func distinct(all []*step) []*step {
	slices.SortFunc(all, func(x, y *step) int { return x.index - y.index })
	return slices.Compact(all)
}
