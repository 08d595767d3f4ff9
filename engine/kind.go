package engine

import (
	"context"
	"reflect"
)

// A Kind is a struct R whose fields describe one object, managed through a
// client C, with outputs O.
//
// Each exported field has a tag `plan:"name,mode,options..."`. The mode says
// what a difference in the field leads to:
//
//	update     the kind's Update runs
//	replace    a new object is created, and the old one pruned
//	immutable  the change is refused
//	writeonly  nothing: the field is used at creation and cannot be read back
//
// The options are:
//
//	secret     the value never appears in a plan
//	set        the order of a list means nothing
//	default    the zero value accepts whatever the server chose
//	detail     a plan may leave the value out when it creates the object
//	exact      an empty map, an empty list and null differ from absent
//	omitempty  the zero value counts as absent, as with omitzero
//	inline     the paths of its parts leave out the field's name
//	keys=a|b   in its JSON, the items of a list are matched by the first of these members that tells
//	           them apart, or else by their contents, so that one new item is one difference
//
// A field tagged `plan:"-"` is neither compared nor shown, though its Values
// are still edges. Nested structs use plan tags or json tags, and inherit the
// mode. Empty and absent are equal, and a json.RawMessage is compared as a tree.
//
// A kind may also be an [Updater], an [Observer], a [Preparer], a [HeadStarter], a [Readier], a [Reviewer] or a [Describer].
type Kind[C, R, O any] interface {
	// Kind returns the name that addresses start with.
	Kind() string
	// List returns every object that the graph's owner owns, or an error; never a part of them.
	List(ctx context.Context, client C) ([]Object[R, O], error)
	// Create makes the object that the receiver describes. Whatever it has
	// made when it is cut short must show in List, or be found again by the token.
	Create(ctx context.Context, client C, request Request) (Object[R, O], error)
	// Delete removes an object. One that is already gone is no error.
	Delete(ctx context.Context, client C, object Object[R, O]) error
}

// An Updater changes an object in place to match the receiver.
type Updater[C, R, O any] interface {
	Update(ctx context.Context, client C, current Object[R, O]) (Object[R, O], error)
}

// An Observer reads its object with the receiver in hand, for a server that
// alone can say whether the two differ. The result, nil if there is none, takes
// the place of what was listed under the name. The receiver's Values may be unknown.
type Observer[C, R, O any] interface {
	Observe(ctx context.Context, client C, name string) (*Object[R, O], error)
}

// A Preparer is a kind whose object consists of others, as a chart's release does. Prepare works
// out what must be done to those, and changes nothing. Its result takes the receiver's place, so
// Review can give that work as the verdict's Parts, and Create or Update can do exactly that.
// An object whose fields all match is still updated if it has Parts. current is nil if there is
// no object. The client, and the receiver's Values, may be unknown.
type Preparer[C, R, O any] interface {
	Prepare(ctx context.Context, client Value[C], name string, current *Object[R, O]) (R, error)
}

// A Readier holds back its dependants, and the prune, until its object is
// usable. Ready should use [Wait]. It runs in every apply, changed or not,
// because the run that created the object may have died before it was ready.
type Readier[C, R, O any] interface {
	Ready(ctx context.Context, client C, object Object[R, O]) error
}

// A Reviewer judges a change before the target sees it. Review must be pure.
// The receiver's Values may be unknown, and for a delete it is the object as listed.
type Reviewer[R, O any] interface {
	Review(proposal Proposal[R, O]) Verdict
}

// A Proposal is a change that a [Reviewer] is asked about.
type Proposal[R, O any] struct {
	Action Action
	Name   string
	// Current is the object as listed; it is zero for a create.
	Current Object[R, O]
	// Destroy says that a delete is part of destroying everything.
	Destroy bool
	// Superseded says that a deleted object's name lives on in another object.
	Superseded bool
}

// An Object is something that exists.
type Object[R, O any] struct {
	ID ID[R]
	// Name is the name of the task that made it.
	Name string
	// Spec is the object's present state, with literal Values.
	Spec R
	Out  O
	// Uses names objects that must outlive this one, beyond the IDs in Spec.
	Uses []Reference
	// Unfinished is what is left to do on the object. What Create or Update returns must have none, unless Update is to follow.
	Unfinished []Work
}

// A Request is what Create needs beyond the receiver.
type Request struct {
	Name string
	// Token is the same for every attempt to create this object, in any run. See [ErrTokenSpent].
	Token string
}

// An ID identifies an object of kind R. An ID in a listed object's Spec keeps
// the object that it names from being pruned first.
type ID[R any] string

// A Reference is an [ID] of any kind.
type Reference interface{ key() objectKey }

type objectKey struct{ kind, id string }

func (id ID[R]) key() objectKey { return objectKey{kindOf(reflect.TypeFor[R]()), string(id)} }

var kindOf = perType(func(t reflect.Type) string {
	if kind, ok := reflect.Zero(t).Interface().(Named); ok {
		return kind.Kind()
	}
	return "" // something that is looked up, never owned
})
