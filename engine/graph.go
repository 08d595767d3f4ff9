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
	destroyOrder map[string][]string
	mistakes     []error
	reordered    bool // an edge points at a later step, so there may be a cycle
}

// NewGraph returns an empty graph. The owner keeps its idempotency tokens apart from those of other graphs.
func NewGraph(owner string) *Graph {
	return &Graph{owner: owner, byAddress: map[Address]*step{}, kinds: map[string]managedKind{}, destroyOrder: map[string][]string{}}
}

// A step is a node of the walk: a task, a lookup, or the listing of a kind.
type step struct {
	index   int
	address Address
	isTask  bool
	// isHeadStart marks the first part of a task's create, whose edges are not the task's own.
	isHeadStart bool
	needs       []*step
	run         func(context.Context, *run) error
	origin      *Origin // nil unless the model records one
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
		switch {
		case need.isTask:
			addresses = append(addresses, need.address)
		case !need.isHeadStart:
			addresses = append(addresses, need.dependsOn()...)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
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
	return &Scope[C]{graph: g, name: name, client: client}
}

// Add declares that an object should exist.
func Add[C, O any, R Kind[C, R, O]](scope *Scope[C], name string, wanted R) Ref[R, O] {
	t := &task[C, O, R]{kind: manage[C, O, R](scope), name: name, wanted: wanted}
	t.step = step{
		address: Address(t.kind.name + "/" + name),
		isTask:  true,
		needs:   append(sourcesOf(wanted), &t.kind.listing),
		run:     t.converge,
	}
	scope.graph.add(&t.step)
	return Ref[R, O]{graph: scope.graph, step: &t.step, declared: t}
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
	s := &step{address: task.Address() + " (once made)", needs: ready.sources()}
	s.run = func(ctx context.Context, r *run) error {
		wait, err := ready.eval(evaluator{run: r})
		if err != nil || wait.unknown {
			return err
		}
		defer r.emit(Event{Type: Done, Address: task.Address()})
		return r.target.Await(ctx, task.Address(), func() error { return wait.value(r.withLink(ctx, task.Address(), func() {})) })
	}
	scope.graph.add(s)
	return derive([]*step{s}, func(e evaluator) (Value[struct{}], error) {
		wait, err := ready.eval(e)
		return Value[struct{}]{marks: wait.marks}, err
	})
}

// A Task is a [Ref] of any kind.
type Task interface{ task() *step }

// A Ref is a declared task.
type Ref[R, O any] struct {
	graph    *Graph
	step     *step
	declared beginner
}

func (r Ref[R, O]) task() *step { return r.step }

// Address returns the task's address.
func (r Ref[R, O]) Address() Address { return r.step.address }

// ID is unknown while the object is to be created or replaced.
func (r Ref[R, O]) ID() Value[ID[R]] {
	return output(r, false, func(o *Object[R, O]) ID[R] { return o.ID })
}

// Out gives the outputs that survive an update. Like ID, it stays known through one.
func (r Ref[R, O]) Out() Value[O] {
	return output(r, false, func(o *Object[R, O]) O { return o.Out })
}

// Latest gives the outputs that an update may change, such as a version. It is unknown while any change is pending.
func (r Ref[R, O]) Latest() Value[O] {
	return output(r, true, func(o *Object[R, O]) O { return o.Out })
}

// DependsOn adds an edge that no value carries. It is the only way to make a cycle, which Run refuses.
func (r Ref[R, O]) DependsOn(other Task) {
	r.step.needs = union(r.step.needs, []*step{other.task()})
	r.graph.reordered = r.graph.reordered || other.task().index >= r.step.index
}

func output[R, O, T any](ref Ref[R, O], volatile bool, pick func(*Object[R, O]) T) Value[T] {
	s := ref.step
	return Value[T]{expr: &expr[T]{sources: []*step{s}, eval: func(e evaluator) (Value[T], error) {
		outcome := &e.run.outcomes[s.index]
		if !outcome.done {
			return Unknown[T](), nil
		}
		var v Value[T]
		if outcome.action != "" && (volatile || outcome.action != Update) {
			v.cause, v.unknown = s.address, outcome.pending
		}
		if !v.unknown {
			v.value = pick(outcome.result.(*Object[R, O]))
		}
		return v, nil
	}}}
}
