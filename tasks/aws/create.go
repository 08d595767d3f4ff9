package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
)

// A create must be safe to repeat after a kill. AWS's APIs allow one of three ways:
//
//   - CreatedByName, where AWS refuses a second object of the same name (SecurityGroup);
//   - createdByToken, where it takes an idempotency token (NATGateway);
//   - createOnce, where it has neither, so that the store records the attempt (VPC).
//
// Each ends when the kind's own list shows the object, so that the next plan does too.
// The engine then compares that object, and has Update set what the create could not.

const appearLimit = 3 * time.Minute

// A Lister is a kind, or a [ListFunc].
type Lister[R, O any] interface {
	List(context.Context, *Client) ([]engine.Object[R, O], error)
}

// A ListFunc stands in for a kind whose own List reads more than a create needs.
type ListFunc[R, O any] func(context.Context, *Client) ([]engine.Object[R, O], error)

// List implements Lister.
func (list ListFunc[R, O]) List(ctx context.Context, c *Client) ([]engine.Object[R, O], error) {
	return list(ctx, c)
}

func (c *Client) lag() time.Duration { return cmp.Or(c.Lag, 30*time.Second) }

var errNotListed = errors.New("it is not listed")

// awaitListed returns the object with an ID or, if that is empty, with a name. The error is errNotListed if the limit passes.
func awaitListed[R, O any](
	ctx context.Context, c *Client, kind Lister[R, O], name, id string, limit time.Duration,
) (engine.Object[R, O], error) {
	var found engine.Object[R, O]
	deadline := time.Now().Add(limit)
	// The wait's own limit is longer, since a list that is cut short must not read as one that lacks the object.
	err := engine.Wait(ctx, "AWS to list it", limit+appearLimit, func(ctx context.Context) error {
		late := time.Now().After(deadline)
		objects, err := kind.List(ctx, c)
		if awsapi.IsMissing(err) { // one part of the service has heard of it, and another has not
			return engine.Transient(err)
		}
		if err != nil {
			return err
		}
		for _, object := range objects {
			if string(object.ID) == id || (id == "" && object.Name == name) {
				found = object
				return nil
			}
		}
		if late {
			return errNotListed
		}
		return engine.Transient(errNotListed)
	})
	return found, err
}

// CreatedByName ends a create that returned err, and that AWS refuses to repeat with one of the duplicateCodes.
// id may be empty if the kind is never replaced, since the task's name then finds the object.
func CreatedByName[R, O any](
	ctx context.Context, c *Client, kind Lister[R, O], name, id string, err error, duplicateCodes ...string,
) (engine.Object[R, O], error) {
	if err == nil {
		return awaitListed(ctx, c, kind, name, id, appearLimit)
	}
	if !slices.Contains(duplicateCodes, awsapi.Code(err)) {
		return engine.Object[R, O]{}, err
	}
	found, listErr := awaitListed(ctx, c, kind, name, id, c.lag())
	if errors.Is(listErr, errNotListed) { // the object that has the name is someone else's
		return found, err
	}
	return found, listErr
}

// token returns a create's idempotency token. It differs for a cluster that is made again under the same name.
func (c *Client) token(request engine.Request) *string {
	return new(files.Hash([]byte(c.StoreID + request.Token))[:32])
}

// createdByToken ends a create that had a token, and returned err. id is empty if AWS answered with a deleted object.
func createdByToken[R, O any](ctx context.Context, c *Client, kind Lister[R, O], name, id string, err error) (engine.Object[R, O], error) {
	// A mismatch means that an earlier create used the token with other tags or sizes. Its object is then found by name.
	if err != nil && awsapi.Code(err) != "IdempotentParameterMismatch" {
		return engine.Object[R, O]{}, err
	}
	if err == nil && id == "" {
		return engine.Object[R, O]{}, engine.ErrTokenSpent
	}
	found, err := awaitListed(ctx, c, kind, name, id, c.lag())
	if errors.Is(err, errNotListed) {
		return found, engine.ErrTokenSpent
	}
	return found, err
}

// spentUnlessRecent takes an unlisted object's token for spent, unless the object may yet appear: a new token would make a second one.
func (c *Client) spentUnlessRecent(id string, made *time.Time) error {
	if time.Since(sdk.ToTime(made)) < 10*c.lag() {
		return engine.Transient(fmt.Errorf("%s has been made, and is not listed yet", id))
	}
	return engine.ErrTokenSpent
}

// intents record the attempts of createOnce while their outcome is not known.
const intents store.Table[bool] = "aws/intents"

// noRetries keeps the SDK from repeating a request, which could make a second object.
func noRetries(o *ec2.Options) {
	o.Retryer = sdk.NopRetryer{}
	o.RetryMaxAttempts = 0
}

// createOnce calls create, unless an earlier attempt turns out to have made the object. create must pass noRetries to the SDK.
func createOnce[O any, R engine.Kind[*Client, R, O]](
	ctx context.Context, c *Client, kind R, name string, create func() (id *string, err error),
) (engine.Object[R, O], error) {
	var none engine.Object[R, O]
	intent := intents.Row(path.Join(kind.Kind(), name))
	_, tried, err := intent.Read(ctx, c.Store)
	if err != nil {
		return none, err
	}
	if tried {
		found, err := awaitListed[R, O](ctx, c, kind, name, "", c.lag())
		if !errors.Is(err, errNotListed) {
			return found, err
		}
	}
	if err := intent.Write(ctx, c.Store, true); err != nil {
		return none, err
	}
	id, err := create()
	if awsapi.IsRefusal(err) {
		return none, errors.Join(err, intent.Delete(ctx, c.Store))
	}
	if err != nil {
		return none, err
	}
	found, err := awaitListed[R, O](ctx, c, kind, name, *id, appearLimit)
	if err != nil {
		return none, err
	}
	return found, intent.Delete(ctx, c.Store)
}

// AwaitIntents gives the lists time to show what a killed run has just made. A destroy calls it first, or it would miss that.
func (c *Client) AwaitIntents(ctx context.Context) error {
	names, err := intents.Names(ctx, c.Store)
	if err != nil {
		return err
	}
	if len(names) > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(c.lag()):
		}
	}
	return ctx.Err()
}

// ForgetIntents deletes the records of attempts. Call it after a run that has converged, and so has seen what each led to.
func (c *Client) ForgetIntents(ctx context.Context) error {
	names, err := intents.Names(ctx, c.Store)
	for _, name := range names {
		err = errors.Join(err, intents.Row(name).Delete(ctx, c.Store))
	}
	return err
}
