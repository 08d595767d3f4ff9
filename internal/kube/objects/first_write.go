package objects

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
)

// noVersion is older than any object. The server ignores the version of an apply that creates, so one with this can do nothing else.
const noVersion = "1"

// isFirst reports whether the write makes its object, or takes over one that has no owner.
// Two specs may do that at once, since each holds only its own lock.
func (c *Client) isFirst(w *Write) bool {
	return w.Live == nil || (c.Rival(w.Live) == "" && label(w.Live, OwnerLabel) == "")
}

// applyFirst applies an object unless a rival has taken its name since it was read.
func (c *Client) applyFirst(ctx context.Context, w *Write) (written *Object, err error) {
	sent := w.Sent().DeepCopy()
	sent.SetResourceVersion(noVersion)
	if w.Live != nil {
		sent.SetResourceVersion(w.Live.GetResourceVersion())
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		written, err = c.apply(ctx, w.Manager, sent, nil)
		if !apierrors.IsConflict(err) {
			return err
		}
		live, readErr := c.Get(ctx, sent)
		if readErr != nil {
			return readErr
		}
		if live == nil {
			sent.SetResourceVersion("")
			return err
		}
		if rival := c.Rival(live); rival != "" && rival != c.Rival(sent) {
			return errors.New(rival + " has taken it since the plan, and it was left alone; plan again")
		}
		// It is this write's own earlier try, or what Kubernetes makes by itself, such as a namespace's default account.
		sent.SetResourceVersion(live.GetResourceVersion())
		return err
	})
	return written, err
}
