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

// Every create ends when the kind's own list shows its object, so that the next plan does too.
// The engine then compares that object, and has Update set what the create could not.

const appearLimit = 3 * time.Minute

type lister[R, O any] interface {
	Kind() string
	List(context.Context, *Client) ([]engine.Object[R, O], error)
}

func (c *Client) lag() time.Duration { return cmp.Or(c.Lag, 30*time.Second) }

var errNotListed = errors.New("it is not listed")

// await returns the object with an ID or, if that is empty, with a name. The error is errNotListed if the limit passes.
func await[O any, R lister[R, O]](ctx context.Context, c *Client, kind R, name, id string, limit time.Duration) (found engine.Object[R, O], _ error) {
	deadline := time.Now().Add(limit)
	// Not the wait's own limit: a list that is cut short must not read as one that lacks the object.
	err := engine.Wait(ctx, "AWS to list it", limit+appearLimit, func(ctx context.Context) error {
		late := time.Now().After(deadline)
		objects, err := kind.List(ctx, c)
		i := slices.IndexFunc(objects, func(o engine.Object[R, O]) bool { return string(o.ID) == id || (id == "" && o.Name == name) })
		switch {
		case awsapi.IsMissing(err): // one part of the service has heard of it, and another has not
			return engine.Transient(err)
		case err != nil:
			return err
		case i >= 0:
			found = objects[i]
			return nil
		case late:
			return errNotListed
		}
		return engine.Transient(errNotListed)
	})
	return found, err
}

// createdByName ends a create that AWS refuses to repeat, with one of the codes. id may be empty where the kind is never replaced.
func CreatedByName[O any, R lister[R, O]](ctx context.Context, c *Client, kind R, name, id string, err error, duplicate ...string) (engine.Object[R, O], error) {
	if err == nil {
		return await(ctx, c, kind, name, id, appearLimit)
	} else if !slices.Contains(duplicate, awsapi.Code(err)) {
		return engine.Object[R, O]{}, err
	}
	found, listErr := await(ctx, c, kind, name, id, c.lag())
	if errors.Is(listErr, errNotListed) { // it is someone else's
		return found, err
	}
	return found, listErr
}

// token differs for a cluster that is made again under the same name.
func (c *Client) token(request engine.Request) *string {
	return new(files.Hash([]byte(c.StoreID + request.Token))[:32])
}

// createdByToken ends a create that had one. id is empty if AWS answered with a deleted object.
func createdByToken[O any, R lister[R, O]](ctx context.Context, c *Client, kind R, name, id string, err error) (found engine.Object[R, O], _ error) {
	// A mismatch is a token that was used with other tags or sizes.
	if err != nil && awsapi.Code(err) != "IdempotentParameterMismatch" {
		return found, err
	} else if err == nil && id == "" {
		return found, engine.ErrTokenSpent
	}
	found, err = await(ctx, c, kind, name, id, c.lag())
	if errors.Is(err, errNotListed) {
		return found, engine.ErrTokenSpent
	}
	return found, err
}

// unlessJustMade takes an unlisted object's token for spent, unless the object may yet appear: a new token would then make a second one.
func (c *Client) unlessJustMade(id string, made *time.Time) error {
	if time.Since(sdk.ToTime(made)) < 10*c.lag() {
		return engine.Transient(fmt.Errorf("%s has been made, and is not listed yet", id))
	}
	return engine.ErrTokenSpent
}

// intents record the creates that take neither a token nor a unique name, while their outcome is not known.
const intents store.Table[bool] = "aws/intents"

func once(o *ec2.Options) { o.Retryer, o.RetryMaxAttempts = sdk.NopRetryer{}, 0 }

// createOnce makes such a create, unless an earlier one turns out to have landed. create passes once to the SDK.
func createOnce[O any, R lister[R, O]](ctx context.Context, c *Client, kind R, name string, create func() (id *string, err error)) (found engine.Object[R, O], _ error) {
	intent := intents.Row(path.Join(kind.Kind(), name))
	_, tried, err := intent.Read(ctx, c.Store)
	if tried {
		if found, err = await(ctx, c, kind, name, "", c.lag()); !errors.Is(err, errNotListed) {
			return found, err
		}
	} else if err != nil {
		return found, err
	}
	if err := intent.Write(ctx, c.Store, true); err != nil {
		return found, err
	}
	id, err := create()
	if err == nil {
		found, err = await(ctx, c, kind, name, *id, appearLimit)
	} else if awsapi.IsRefusal(err) {
		return found, errors.Join(err, intent.Delete(ctx, c.Store))
	}
	if err != nil {
		return found, err
	}
	return found, intent.Delete(ctx, c.Store)
}

// AwaitIntents comes before a destroy, which would miss what a killed run made a moment ago.
func (c *Client) AwaitIntents(ctx context.Context) error {
	names, err := intents.Names(ctx, c.Store)
	if len(names) > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(c.lag()):
		}
	}
	return cmp.Or(err, ctx.Err())
}

// ForgetIntents comes after a run that has converged, and so has seen what each led to.
func (c *Client) ForgetIntents(ctx context.Context) error {
	names, err := intents.Names(ctx, c.Store)
	for _, name := range names {
		err = errors.Join(err, intents.Row(name).Delete(ctx, c.Store))
	}
	return err
}
