package engine

import (
	"context"
	"fmt"
	"slices"
)

// A Graph holds tasks. Build it from one goroutine; it can then be run any number of times.
type Graph struct {
	owner     string
	steps     []*step
	byAddress map[Address]*step
	kinds     map[string]managedKind
	// destroyOrder has, for a kind, the kinds that a destroy deletes after it.
	destroyOrder    map[string][]string
	mistakes        []error
	discardsOrigins bool
	reordered       bool // an edge points at a later step, so there may be a cycle
}

// NewGraph returns an empty graph. The owner keeps its idempotency tokens apart from those of other graphs.
func NewGraph(owner string) *Graph {
	return &Graph{owner: owner, byAddress: map[Address]*step{}, kinds: map[string]managedKind{}, destroyOrder: map[string][]string{}}
}

// A step is a node of the walk: a task, a lookup, or the listing of a kind.
type step struct {
	index   int
	address Address
	needs   []*step
	work    work
	origin  *Origin // nil unless the model records one
}

// work is what a step does in each run.
type work interface {
	do(context.Context, *run) error
}

// A workFunc is the work of a step that is not a task.
type workFunc func(context.Context, *run) error

func (f workFunc) do(ctx context.Context, r *run) error { return f(ctx, r) }

func (s *step) isTask() bool {
	_, ok := s.work.(anyTask)
	return ok
}

func (g *Graph) add(s *step) {
	s.index = len(g.steps)
	g.steps = append(g.steps, s)
	if g.byAddress[s.address] != nil {
		g.mistakes = append(g.mistakes, fmt.Errorf("%s is declared twice", s.address))
	}
	g.byAddress[s.address] = s
}

// dependsOn returns the tasks that s needs directly, or through a client or a lookup.
func (s *step) dependsOn() []Address {
	addresses := []Address{}
	for _, need := range s.needs {
		_, isHeadStart := need.work.(headStart)
		switch {
		case need.isTask():
			addresses = append(addresses, need.address)
		case !isHeadStart:
			addresses = append(addresses, need.dependsOn()...)
		}
	}
	slices.Sort(addresses)
	return slices.Clone(slices.Compact(addresses)) // A plan keeps it, and need not keep its spare room.
}

// A Scope binds kinds to a client. While the client is unknown nothing is
// listed, so its tasks plan as creates and its lookups are unknown.
type Scope[C any] struct {
	graph  *Graph
	name   string
	client Value[C]
}

// NewScope adds a scope to the graph.
func NewScope[C any](g *Graph, name string, client Value[C]) *Scope[C] {
	client.use() // A run may list a kind again, and must do so with the same client.
	return &Scope[C]{graph: g, name: name, client: client}
}

// Add declares that an object should exist.
func Add[C, O any, R Kind[C, R, O]](scope *Scope[C], name string, wanted R) Ref[R, O] {
	t := &task[C, O, R]{kind: manage[C, O, R](scope), wanted: wanted}
	t.step = step{
		address: Address(t.kind.name + "/" + name),
		needs:   slices.Concat(sourcesOf(wanted), []*step{&t.kind.listing}),
		work:    t,
	}
	scope.graph.add(&t.step)
	return Ref[R, O]{graph: scope.graph, step: &t.step}
}

// Manage has a kind listed, and so pruned, even when no task declares it.
func Manage[C, O any, R Kind[C, R, O]](scope *Scope[C], _ R) { manage[C, O, R](scope) }

// A Named is a [Kind] of any type.
type Named interface{ Kind() string }

// DestroyBefore has a destroy delete every object of one kind before any object of the later kinds.
// It is for a dependency that no object can name, such as that of an address in a subnet on the network's gateway.
func DestroyBefore[C any](scope *Scope[C], first Named, later ...Named) {
	order := scope.graph.destroyOrder
	for _, kind := range later {
		order[first.Kind()] = append(order[first.Kind()], kind.Kind())
	}
}

// Await adds a wait for a task's object that, unlike a [Readier]'s, holds back only
// the prune and whoever uses the result. That is unknown while the task has a change pending.
func Await[C, R, O any](scope *Scope[C], task Ref[R, O], wait func(context.Context, C, O) error) Value[struct{}] {
	ready := Map2(scope.client, task.Latest(), func(client C, out O) (func(context.Context) error, error) {
		return func(ctx context.Context) error { return wait(ctx, client, out) }, nil
	})
	s := &step{address: task.Address() + " (once made)", needs: ready.use()}
	s.work = workFunc(func(ctx context.Context, r *run) error {
		wait, err := ready.eval(evaluator{run: r})
		if err != nil || wait.marks().unknown {
			return err
		}
		defer r.emit(Event{Type: Done, Address: task.Address()})
		return r.target.Await(ctx, task.Address(), func() error { return wait.value(r.withLink(ctx, task.Address(), func() {})) })
	})
	scope.graph.add(s)
	ready.use() // The result is its second user.
	return derive([]*step{s}, func(e evaluator) (Value[struct{}], error) {
		wait, err := ready.eval(e)
		return withheld[struct{}](wait.marks()), err
	})
}

// A Task is a [Ref] of any kind.
type Task interface{ task() *step }

// A Ref is a declared task.
type Ref[R, O any] struct {
	graph *Graph
	step  *step
}

func (r Ref[R, O]) task() *step { return r.step }

// Address returns the task's address.
func (r Ref[R, O]) Address() Address { return r.step.address }

// ID is unknown while the object is to be created or replaced.
func (r Ref[R, O]) ID() Value[ID[R]] {
	s := r.step
	return resultOf(s, func(e evaluator) (Value[ID[R]], error) {
		object, m := objectOf[R, O](e.run, s, false)
		if m.unknown {
			return withheld[ID[R]](m), nil
		}
		return marked(object.ID, m), nil
	})
}

// Out gives the outputs that survive an update. Like ID, it stays known through one.
func (r Ref[R, O]) Out() Value[O] { return r.outputs(false) }

// Latest gives the outputs that an update may change, such as a version. It is unknown while any change is pending.
func (r Ref[R, O]) Latest() Value[O] { return r.outputs(true) }

// DependsOn adds an edge that no value carries. It is the only way to make a cycle, which Run refuses.
func (r Ref[R, O]) DependsOn(other Task) {
	r.step.needs = union(r.step.needs, []*step{other.task()})
	r.graph.reordered = r.graph.reordered || other.task().index >= r.step.index
}

func (r Ref[R, O]) outputs(volatile bool) Value[O] {
	s := r.step
	return resultOf(s, func(e evaluator) (Value[O], error) {
		object, m := objectOf[R, O](e.run, s, volatile)
		if m.unknown {
			return withheld[O](m), nil
		}
		return marked(object.Out, m), nil
	})
}

// objectOf returns a task's object, unless the marks say that it is unknown. An update marks only what is volatile.
func objectOf[R, O any](r *run, task *step, volatile bool) (*Object[R, O], marks) {
	outcome := &r.outcomes[task.index]
	if !outcome.done {
		return nil, marks{unknown: true}
	}
	var m marks
	if outcome.action != "" && (volatile || outcome.action != Update) {
		m = marks{unknown: outcome.pending, cause: &task.address}
	}
	object, _ := outcome.result.(*Object[R, O])
	return object, m
}
