package kube

import (
	"context"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/kube/objects"
)

// An Object is any Kubernetes object except a Kustomization. Its name is its key.
type Object struct {
	Document `plan:",update"`
}

type objectObject = engine.Object[Object, Found]

func toObject(d Document, found Found) objectObject {
	name := objects.KeyOf(found.live).String()
	return objectObject{ID: engine.ID[Object](name), Name: name, Spec: Object{d}, Out: found, Unfinished: found.unfinished}
}

// Kind implements engine.Kind.
func (Object) Kind() string { return "Object" }

// List implements engine.Kind.
func (Object) List(ctx context.Context, c *Client) (listed []objectObject, err error) {
	removable, err := c.listRemovable(ctx)
	if err != nil {
		return nil, err
	}
	for _, live := range removable.objects {
		// One that is declared is observed by its own task.
		if objects.KeyOf(live).GroupKind == objects.Kustomization || !c.hasLeftTheInput(live) {
			continue
		}
		claims, err := c.Objects.ClaimsOf(ctx, live)
		if err != nil {
			return nil, err
		}
		verdict := c.removal(live, claims)
		verdict.Losses = append(verdict.Losses, c.machineLosses(ctx, live, nil)...)
		object := toObject(Document{}, Found{live: live, verdict: verdict})
		object.Uses = removable.uses(live)
		listed = append(listed, object)
	}
	return listed, nil
}

// removal says what becomes of an object that has left the input.
func (c *Client) removal(live *objects.Object, claims []objects.Key) engine.Verdict {
	key := objects.KeyOf(live)
	switch {
	case c.successor(key) != "":
		return engine.Verdict{Losses: loss.OfSuperseding(), Notes: []string{c.successor(key) + " takes its place"}}
	case !objects.HoldsData(key.GroupKind):
		return engine.Verdict{Losses: loss.OfDeletion(live, claims)}
	case c.cascades(AddressOf(key)):
		return engine.Verdict{Losses: loss.OfDeletion(live, claims), Refusal: c.stillNeeded(live)}
	}
	hint := cascadeHint("it with all that it holds", AddressOf(key))
	return engine.Verdict{Losses: loss.OfOrphaning(live), Orphan: true, Notes: []string{hint}}
}

// stillNeeded says why a Namespace or a definition cannot be deleted.
func (c *Client) stillNeeded(holder *objects.Object) string {
	key := objects.KeyOf(holder)
	var held []string
	for needed := range c.Policy.Needed {
		isInside := key.GroupKind == objects.Namespace && needed.Namespace == key.Name
		if isInside || (key.GroupKind == objects.Definition && needed.GroupKind == objects.Defines(holder)) {
			held = append(held, needed.String())
		}
	}
	if len(held) == 0 {
		return ""
	}
	return "deleting " + key.String() + " would delete " + slices.Min(held) + ", which the input needs"
}

// Observe implements engine.Observer.
func (o Object) Observe(ctx context.Context, c *Client, _ string) (*objectObject, error) {
	current, found, err := o.observe(ctx, c)
	if err != nil || found.live == nil {
		return nil, err
	}
	return new(toObject(current, found)), nil
}

// Create implements engine.Kind.
func (o Object) Create(ctx context.Context, c *Client, _ engine.Request) (objectObject, error) {
	return o.Update(ctx, c, objectObject{})
}

// Update implements engine.Updater.
func (o Object) Update(ctx context.Context, c *Client, current objectObject) (objectObject, error) {
	found, err := o.apply(ctx, c, current.Out)
	if err != nil {
		return current, err
	}
	return toObject(o.Document, found), nil
}

// Ready waits for a definition to be served. No other object holds back those that need it.
func (Object) Ready(ctx context.Context, c *Client, object objectObject) error {
	if objects.KeyOf(object.Out.live).GroupKind != objects.Definition {
		return nil
	}
	return c.Objects.AwaitCurrent(ctx, "the kind to be served", c.Policy.Timeout, object.Out.live)
}

// AwaitObject waits until an object's controller reports it ready.
func AwaitObject(ctx context.Context, c *Client, found Found) error {
	err := c.Objects.AwaitCurrent(ctx, "it to be ready", c.Policy.Timeout, found.live)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w; to go on without it, set spec.objects.wait to false", err)
	}
	return err
}

// Delete implements engine.Kind.
func (Object) Delete(ctx context.Context, c *Client, object objectObject) error {
	live, err := c.reread(ctx, object.Out.live)
	if err != nil || live == nil {
		return err
	}
	if object.Out.verdict.Orphan {
		return c.Objects.Orphan(ctx, live)
	}
	if err := c.Objects.Delete(ctx, live); err != nil {
		return err
	}
	return c.Objects.AwaitGone(ctx, live, c.Policy.Timeout)
}

// Review implements engine.Reviewer.
func (o Object) Review(p engine.Proposal[Object, Found]) engine.Verdict {
	if p.Action == engine.Create && o.Source.BringsNamespace {
		return engine.Verdict{Notes: []string{"makes the Namespace " + o.declared.GetNamespace() + " too, if that is missing"}}
	}
	return p.Current.Out.review()
}
