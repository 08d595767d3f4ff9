package engine

import (
	"context"
	"fmt"
	"slices"
	"sort"
)

// managedKind is a kind of any type, as the prune sees it.
type managedKind interface {
	relist(context.Context, *run) error
	existing(*run) []existing
	describe(Change) Description
}

// boundKind is a kind in its scope.
type boundKind[C, O any, R Kind[C, R, O]] struct {
	name    string
	scope   *Scope[C]
	listing step
}

// An inventory is what one run found of one kind.
type inventory[C, R, O any] struct {
	client  Value[C]
	objects []*Object[R, O] // sorted by name, and then by ID
}

// named returns the objects that have a name.
func (found *inventory[C, R, O]) named(name string) []*Object[R, O] {
	start := sort.Search(len(found.objects), func(i int) bool { return found.objects[i].Name >= name })
	end := start
	for end < len(found.objects) && found.objects[end].Name == name {
		end++
	}
	return found.objects[start:end]
}

func manage[C, O any, R Kind[C, R, O]](scope *Scope[C]) *boundKind[C, O, R] {
	g := scope.graph
	var zero R
	name := zero.Kind()
	if k, ok := g.kinds[name].(*boundKind[C, O, R]); ok && k.scope == scope {
		return k
	}
	if err := checkKind[C, O, R](); err != nil {
		g.mistakes = append(g.mistakes, fmt.Errorf("kind %s: %w", name, err))
	}
	k := &boundKind[C, O, R]{name: name, scope: scope}
	k.listing = step{address: Address(name), needs: scope.client.use(), work: workFunc(k.relist)}
	g.add(&k.listing) // refuses the name in a second scope or on a second type
	g.kinds[name] = k
	return k
}

func (k *boundKind[C, O, R]) relist(ctx context.Context, r *run) error {
	client, err := k.scope.client.eval(evaluator{run: r})
	if err != nil {
		return err
	}
	var objects []Object[R, O]
	if client.IsKnown() {
		err := r.read(ctx, &k.listing, func(ctx context.Context) (err error) {
			var zero R
			objects, err = zero.List(ctx, client.value)
			return err
		})
		if err != nil {
			return err
		}
	}
	sorted := make([]*Object[R, O], len(objects))
	for i := range objects {
		sorted[i] = &objects[i]
	}
	// slices.SortFunc would be compiled again for each kind, which comes to half a megabyte.
	sort.Slice(sorted, func(a, b int) bool {
		if sorted[a].Name != sorted[b].Name {
			return sorted[a].Name < sorted[b].Name
		}
		return sorted[a].ID < sorted[b].ID
	})
	// Paging can return an object twice.
	sorted = slices.CompactFunc(sorted, func(a, b *Object[R, O]) bool { return a.Name == b.Name && a.ID == b.ID })
	r.outcomes[k.listing.index].result = &inventory[C, R, O]{client: client, objects: sorted}
	return nil
}

func (k *boundKind[C, O, R]) inventory(r *run) *inventory[C, R, O] {
	return r.outcomes[k.listing.index].result.(*inventory[C, R, O])
}

func (k *boundKind[C, O, R]) change(action Action, name string, id ID[R]) Change {
	return Change{
		Address:   Address(k.name + "/" + name),
		Kind:      k.name,
		Name:      name,
		Scope:     k.scope.name,
		Action:    action,
		ID:        string(id),
		DependsOn: []Address{},
		Fields:    []FieldChange{},
	}
}

// existing returns the listed objects that no task has claimed.
func (k *boundKind[C, O, R]) existing(r *run) []existing {
	found := k.inventory(r)
	var unclaimed []existing
	for _, object := range found.objects {
		task := r.graph.byAddress[Address(k.name+"/"+object.Name)]
		if task != nil && k.claims(r, task, object.ID) {
			continue
		}
		change := k.change(Delete, object.Name, object.ID)
		change.Verdict = review(object.Spec, Proposal[R, O]{
			Action: Delete, Name: object.Name, Current: *object, Destroy: r.options.Destroy, Superseded: task != nil,
		})
		change.adoptParts()
		unclaimed = append(unclaimed, existing{
			change: change,
			uses:   references(flatten(object.Spec), object.Uses),
			delete: func(ctx context.Context) error { return object.Spec.Delete(ctx, found.client.value, *object) },
		})
	}
	return unclaimed
}

// claims reports whether a task keeps an object, or deletes it by itself.
func (k *boundKind[C, O, R]) claims(r *run, task *step, id ID[R]) bool {
	if kept, ok := r.outcomes[task.index].result.(*Object[R, O]); ok && kept.ID == id {
		return true
	}
	_, isDeleted := r.deletedFirst.Load(objectKey{k.name, string(id)})
	return isDeleted
}

func review[R, O any](spec R, proposal Proposal[R, O]) Verdict {
	reviewer, ok := any(spec).(Reviewer[R, O])
	if !ok {
		return Verdict{}
	}
	verdict := reviewer.Review(proposal)
	verdict.Destructive = verdict.Destructive || len(verdict.Losses) > 0
	return verdict
}

func references(leaves []leaf, uses []Reference) []objectKey {
	var keys []objectKey
	for _, l := range leaves {
		keys = append(keys, l.reference...)
	}
	for _, use := range uses {
		keys = append(keys, use.key())
	}
	return keys
}
