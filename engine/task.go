package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxSalts bounds how often one object can have been created and deleted while its tokens are remembered.
const maxSalts = 100

type task[C, O any, R Kind[C, R, O]] struct {
	step
	kind   *boundKind[C, O, R]
	wanted R
}

// anyTask is a task of any kind.
type anyTask interface {
	work
	begin(context.Context, *run) error
	uses(*run) []objectKey
}

func (t *task[C, O, R]) name() string { return string(t.address[len(t.kind.name)+len("/"):]) }

// A decision is one task's work in one run.
type decision[C, O any, R Kind[C, R, O]] struct {
	*task[C, O, R]
	run     *run
	client  Value[C]
	spec    R // wanted, with its Values evaluated
	unknown bool
	// isIdentical says that the object matched at a glance. The spec is then not flattened.
	isIdentical bool
	leaves      []leaf
	object      *Object[R, O] // nil while there is none
}

// decide compares what is wanted with what exists.
func (t *task[C, O, R]) decide(ctx context.Context, r *run) (*decision[C, O, R], difference, error) {
	found := t.kind.inventory(r)
	d := &decision[C, O, R]{task: t, run: r, client: found.client, spec: t.wanted}
	all, err := resolve(evaluator{run: r}, &d.spec)
	if err != nil {
		return nil, difference{}, err
	}
	d.unknown = all.unknown || !found.client.IsKnown()
	namesakes, err := d.observe(ctx, found.named(t.name()))
	if err != nil {
		return nil, difference{}, err
	}
	diff := d.match(namesakes)
	return d, diff, d.prepare(ctx)
}

// do is the one procedure behind both plan and apply.
func (t *task[C, O, R]) do(ctx context.Context, r *run) error {
	d, diff, err := t.decide(ctx, r)
	if err != nil {
		return err
	}
	if d.differs(diff) || d.mayHaveParts() {
		if err := d.change(ctx, diff); err != nil {
			return err
		}
	}
	outcome := &r.outcomes[t.index]
	if !outcome.pending || outcome.action == Update {
		outcome.result = d.object
	}
	if outcome.pending {
		outcome.uses = new(references(d.leaves, nil))
		return nil
	}
	if !d.isIdentical {
		outcome.uses = new(references(d.leaves, d.object.Uses))
	}
	if readier, ok := any(&d.spec).(Readier[C, R, O]); ok && !d.unknown {
		return r.target.Await(ctx, t.address, func() error {
			ctx := r.withLink(ctx, t.address, func() {})
			return r.retry(ctx, t.justCreated(r), func() error { return readier.Ready(ctx, d.client.value, *d.object) })
		})
	}
	return nil
}

func (d *decision[C, O, R]) differs(diff difference) bool {
	return d.object == nil || diff.worst != inherit
}

// mayHaveParts reports whether the task may have a change although its object's fields all match.
func (d *decision[C, O, R]) mayHaveParts() bool {
	_, ok := any(&d.spec).(Preparer[C, R, O])
	return ok
}

// change offers the task's change to the target, if there is one, and records what became of it.
func (d *decision[C, O, R]) change(ctx context.Context, diff difference) error {
	change := d.propose(diff)
	if !d.differs(diff) && len(change.Parts) == 0 {
		return nil
	}
	made, err := d.run.offer(ctx, change, func() error { return d.perform(ctx, change) })
	if err != nil {
		return err
	}
	outcome := &d.run.outcomes[d.index]
	outcome.action = change.Action
	outcome.pending = !made
	if change.Action == Replace && change.DeleteFirst {
		d.run.deletedFirst.Store(objectKey{change.Kind, change.ID}, true)
	}
	return nil
}

// uses returns what the task's object refers to, once the task is done.
func (t *task[C, O, R]) uses(r *run) []objectKey {
	outcome := &r.outcomes[t.index]
	if outcome.uses != nil {
		return *outcome.uses
	}
	object := outcome.result.(*Object[R, O])
	return references(flatten(object.Spec), object.Uses)
}

func (d *decision[C, O, R]) observe(ctx context.Context, listed []*Object[R, O]) (found []*Object[R, O], err error) {
	observer, ok := any(&d.spec).(Observer[C, R, O])
	if !ok || !d.client.IsKnown() {
		return listed, nil
	}
	err = d.run.read(ctx, &d.step, func(ctx context.Context) error {
		object, err := observer.Observe(ctx, d.client.value, d.name())
		if err == nil && object != nil {
			found = []*Object[R, O]{object}
		}
		return err
	})
	return found, err
}

// match picks the object to keep among those with the task's name, of which a
// replacement that was cut short leaves more than one.
func (d *decision[C, O, R]) match(namesakes []*Object[R, O]) difference {
	if len(namesakes) == 1 && !d.mayHaveParts() && namesakes[0].isIdenticalTo(&d.spec) {
		d.object, d.isIdentical = namesakes[0], true
		return difference{}
	}
	d.leaves = flatten(d.spec)
	var best difference
	for _, candidate := range namesakes {
		diff := candidate.differenceFrom(d.leaves)
		if d.object == nil || diff.worst < best.worst {
			d.object, best = candidate, diff
		}
	}
	return best
}

func (d *decision[C, O, R]) prepare(ctx context.Context) error {
	preparer, ok := any(&d.spec).(Preparer[C, R, O])
	if !ok {
		return nil
	}
	return d.run.read(ctx, &d.step, func(ctx context.Context) error {
		prepared, err := preparer.Prepare(ctx, d.client, d.name(), d.object)
		if err == nil {
			d.spec = prepared
		}
		return err
	})
}

func (d *decision[C, O, R]) propose(diff difference) Change {
	proposal := Proposal[R, O]{Action: Create, Name: d.name()}
	if d.object == nil {
		diff.fields = creation(d.leaves)
	} else {
		proposal.Action = Update
		proposal.Current = *d.object
		if diff.worst >= replace {
			proposal.Action = Replace
		}
	}
	change := d.kind.change(proposal.Action, d.name(), proposal.Current.ID)
	if len(diff.fields) > 0 {
		change.Fields = diff.fields
	}
	change.DependsOn = d.dependsOn()
	change.Verdict = review(d.spec, proposal)
	change.adoptParts()
	if diff.worst == immutable && change.Refusal == "" {
		change.Refusal = strings.Join(diff.immutable, ", ") + " cannot change once set: revert it, or destroy and start again"
	}
	return change
}

func (d *decision[C, O, R]) perform(ctx context.Context, change Change) error {
	if d.unknown {
		return errors.New("an input is still unknown")
	}
	if change.Action == Replace && change.DeleteFirst {
		old := *d.object
		err := d.run.write(ctx, d.address, false, func(ctx context.Context) error { return old.Spec.Delete(ctx, d.client.value, old) })
		if err != nil {
			return err
		}
	}
	if change.Action != Update {
		if err := d.create(ctx); err != nil {
			return err
		}
		d.run.outcomes[d.index].action = change.Action // from here on it may be "not visible yet"
	}
	// After a create too: a replayed token returns what the earlier request made.
	diff := d.object.differenceFrom(d.leaves)
	onlyParts := change.Action == Update && diff.worst == inherit
	if updater, ok := any(&d.spec).(Updater[C, R, O]); ok && (diff.worst == update || onlyParts) {
		err := d.run.write(ctx, d.address, d.justCreated(d.run), func(ctx context.Context) error {
			updated, err := updater.Update(ctx, d.client.value, *d.object)
			if err == nil {
				d.object = &updated
			}
			return err
		})
		if err != nil {
			return err
		}
		diff = d.object.differenceFrom(d.leaves)
	}
	if diff.worst != inherit {
		return fmt.Errorf("the %s was accepted, but these fields did not take the wanted value: %s", change.Action, diff.paths())
	}
	return nil
}

func (d *decision[C, O, R]) create(ctx context.Context) (err error) {
	for salt := range maxSalts {
		err = d.run.write(ctx, d.address, d.justCreated(d.run), func(ctx context.Context) error {
			created, err := d.spec.Create(ctx, d.client.value, Request{Name: d.name(), Token: d.token(salt)})
			d.object = &created
			return err
		})
		if !errors.Is(err, ErrTokenSpent) {
			break
		}
	}
	return err
}

// token leaves out what can be updated, so that an edit between a crash and the next run makes no duplicate.
func (d *decision[C, O, R]) token(salt int) string {
	text := fmt.Appendf(nil, "%q %q %d", d.run.graph.owner, d.address, salt)
	for _, l := range d.leaves {
		if l.mode >= replace && !l.wildcard {
			text = fmt.Appendf(text, " %q=%s", l.path, l.json)
		}
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// justCreated reports whether this run made the step's object or one that it refers to.
func (s *step) justCreated(r *run) bool {
	created := func(s *step) bool {
		action := r.outcomes[s.index].action
		return action == Create || action == Replace
	}
	return created(s) || slices.ContainsFunc(s.needs, created)
}
