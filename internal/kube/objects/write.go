package objects

import (
	"cmp"
	"context"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Write brings one object to its wanted form. Rehearse works out how, and what it would change; Perform then does that.
type Write struct {
	Manager Manager
	Wanted  *Object
	// Previous is the form that was last wanted, if that is known. Live is nil if there is no such object.
	Previous, Live *Object
	// IsGoing, if set, reports whether the same apply removes another object, such as this one's autoscaler.
	IsGoing func(live *Object) bool

	sent *Object
	// clearing, if set, goes ahead of the apply.
	clearing *patch
	// result is the object that the dry run returned, if one passed.
	result *Object
}

// Rehearse has the server judge the write in a dry run. After an error, Current compares values as they are written.
func (c *Client) Rehearse(ctx context.Context, w *Write) error {
	if w.Live == nil {
		_, err := c.apply(ctx, w.Manager, w.Wanted, dryRun)
		if IsMissingNamespace(err) {
			return c.rehearseElsewhere(ctx, w, err)
		}
		return err
	}
	var err error
	if w.sent, err = c.withoutControllersFields(ctx, w); err != nil {
		return err
	}
	// An apply cannot remove what was not applied server-side.
	wasPatched := hasEntry(w.Live, w.Manager.patched)
	if wasPatched && w.Previous != nil && !reflect.DeepEqual(w.Previous, w.Wanted) {
		return c.rehearseClearing(ctx, w, w.Previous.Object)
	}
	result, err := c.apply(ctx, w.Manager, w.sent, dryRun)
	if err == nil {
		w.result = result
		return nil
	}
	if apierrors.IsInvalid(err) && c.clearsTheWay(ctx, w) {
		return nil
	}
	return err
}

// rehearseElsewhere has an object whose namespace does not exist yet judged in one that does.
// It returns what would be wrong with the object in any namespace, or else the error that it is given.
func (c *Client) rehearseElsewhere(ctx context.Context, w *Write, missing error) error {
	standIn := w.Wanted.DeepCopy()
	standIn.SetNamespace(metav1.NamespaceDefault)
	if namesake, err := c.Get(ctx, standIn); err != nil || namesake != nil {
		return missing
	}
	if _, err := c.apply(ctx, w.Manager, standIn, dryRun); IsMalformed(err) {
		return err
	}
	return missing
}

// RehearseCreate has the server judge an object as a new one. If its name is taken, that is found only after the rest has passed.
func (c *Client) RehearseCreate(ctx context.Context, o *Object) error {
	endpoint, err := c.endpoint(o)
	if err != nil {
		return err
	}
	_, err = endpoint.Create(ctx, o, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	return withoutSecrets(err, o)
}

// Current returns the live object in the terms of a wanted one, which is w.Wanted with or without planner's marks.
// It is equal to that wherever the write would change nothing, and has the live value elsewhere.
func (w *Write) Current(wanted *Object) *Object {
	switch {
	case w.result == nil:
		return driftAsWritten(wanted, w.Previous, w.Live)
	case w.clearing != nil:
		return drift(wanted, w.Live, w.result, outsideStatus)
	}
	return drift(wanted, w.Live, w.result, w.Manager.applied)
}

// IsUntouched reports whether the object is certain to need no write, so that no dry run is needed:
// it is wanted as it was, has each wanted value, and nobody else has written to it.
func (w *Write) IsUntouched() bool {
	if w.Live == nil || !reflect.DeepEqual(w.Previous, w.Wanted) || !w.Manager.Alone(w.Live) {
		return false
	}
	return Includes(w.Live, w.Wanted)
}

// Sent returns what is applied: the wanted object, less the fields that controllers own.
func (w *Write) Sent() *Object { return cmp.Or(w.sent, w.Wanted) }

// Next returns the object as the write leaves it. Without a dry run, that is only what is sent.
func (w *Write) Next() *Object { return cmp.Or(w.result, w.Sent()) }

// Perform makes the write, and returns the object. It may be called again after an error.
func (c *Client) Perform(ctx context.Context, w *Write) (*Object, error) {
	sent := w.Sent()
	if w.clearing != nil {
		if _, err := c.patch(ctx, repairer, sent, *w.clearing, metav1.PatchOptions{}); err != nil {
			return nil, err
		}
	}
	if w.Live != nil {
		if err := c.takeOver(ctx, w.Manager, sent); err != nil {
			return nil, err
		}
	}
	if c.isFirst(w) {
		return c.applyFirst(ctx, w)
	}
	return c.apply(ctx, w.Manager, sent, nil)
}
