package engine

import "context"

// A HeadStarter is a kind whose create has a first part that need not wait for the tasks given to [Ref.DependsOn],
// as a machine can boot before there is a cluster to join. Whatever Begin makes must show in List, and Create carries on from it.
type HeadStarter[C any] interface {
	Begin(ctx context.Context, client C, name string) error
}

// An EarlyTarget is a [Target] that lets a create begin ahead of its turn. With any other, nothing does.
type EarlyTarget interface {
	// Begin is offered a create, and the function that makes its first part. Change is offered the same create later.
	Begin(ctx context.Context, change Change, begin func() error) error
}

// BeginBeside has the create of a [HeadStarter] begin when another task does, though it may depend on that task.
// The head start waits for what either task needs so far, so call this before DependsOn.
func (r Ref[R, O]) BeginBeside(other Task) {
	early := &step{
		address: r.step.address + " (head start)",
		needs:   union(r.step.needs, other.task().needs),
		work:    headStart{r.step.work.(anyTask)},
	}
	r.graph.add(early)
	r.step.needs = append(r.step.needs, early)
	r.graph.reordered = true
}

// A headStart is the first part of a task's create. Its edges are not the task's own.
type headStart struct{ task anyTask }

func (h headStart) do(ctx context.Context, r *run) error { return h.task.begin(ctx, r) }

func (t *task[C, O, R]) begin(ctx context.Context, r *run) error {
	target, allowed := r.target.(EarlyTarget)
	if !allowed {
		return nil
	}
	d, diff, err := t.decide(ctx, r)
	if err != nil {
		return err
	}
	starter, ok := any(&d.spec).(HeadStarter[C])
	if !ok || d.object != nil || d.unknown {
		return nil
	}
	change := d.propose(diff)
	defer r.emit(Event{Type: Done, Address: t.address})
	return target.Begin(ctx, change, func() error {
		return r.write(ctx, t.address, true, func(ctx context.Context) error {
			return starter.Begin(ctx, d.client.value, t.name())
		})
	})
}
