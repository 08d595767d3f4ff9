// Package lease is a cluster's lock, kept in the cluster itself.
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
)

// DefaultTerm is how long a lock outlasts a dead holder.
const DefaultTerm = 15 * time.Second

// A Request asks for a lock.
type Request struct {
	Leases typedv1.LeaseInterface
	Name   string
	// Holder describes this process to a rival.
	Holder string
	Term   time.Duration
	// Waiting is told of a holder that may be dead.
	Waiting func(holder string)
}

// A Lock is a Lease that is being renewed.
type Lock struct {
	Request
	stop    context.CancelFunc
	stopped sync.WaitGroup

	mutex   sync.Mutex
	lease   *coordinationv1.Lease
	renewed time.Time
	lost    error
}

// Acquire refuses a holder that it sees renew, and takes over from one that has
// been silent for its whole term. It trusts no other machine's clock.
func Acquire(ctx context.Context, request Request) (*Lock, error) {
	l := &Lock{Request: request}
	var first *coordinationv1.Lease
	for began := time.Now(); ; {
		seen, err := l.Leases.Get(ctx, l.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			err = l.take(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.Name}})
		case err != nil:
		case first != nil && seen.ResourceVersion != first.ResourceVersion:
			return nil, fmt.Errorf("the cluster is locked by %s; its Lease %s/%s frees itself when that process ends", holderOf(seen), seen.Namespace, seen.Name)
		case holderOf(seen) == "" || (first != nil && time.Since(began) >= termOf(seen)):
			err = l.take(ctx, seen)
		case first == nil:
			first, began = seen, time.Now()
			l.Waiting(holderOf(seen))
		}
		if l.lease != nil {
			renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
			l.stop = stop
			l.stopped.Go(func() { l.renew(renewing) })
			return l, nil
		} else if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) {
			return nil, fmt.Errorf("taking the Lease %s: %w", l.Name, err)
		}
		time.Sleep(l.Term / 50)
	}
}

func holderOf(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

func termOf(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}

// take writes the Lease in this holder's name, if nobody has written it since it was read.
func (l *Lock) take(ctx context.Context, lease *coordinationv1.Lease) (err error) {
	asked := time.Now()
	lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: &l.Holder, LeaseDurationSeconds: new(int32(l.Term.Seconds())), RenewTime: new(metav1.NewMicroTime(asked))}
	if lease.ResourceVersion == "" {
		lease, err = l.Leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease, err = l.Leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.lease, l.renewed = lease, asked
	}
	return err
}

func (l *Lock) renew(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.Term / 10):
		}
		attempt, cancel := context.WithTimeout(ctx, l.Term/3)
		lease, err := l.current(attempt)
		if err == nil {
			_ = l.take(attempt, lease) // Held notices if this keeps failing
		}
		cancel()
		if errors.Is(err, errTaken) {
			l.mutex.Lock()
			l.lost = err
			l.mutex.Unlock()
			return
		}
	}
}

var errTaken = errors.New("the Lease was deleted or taken over")

// current reads the Lease afresh, since a renewal whose reply was lost has changed its version.
func (l *Lock) current(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := l.Leases.Get(ctx, l.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && holderOf(lease) != l.Holder) {
		return nil, errTaken
	}
	return lease, err
}

// Held gives up a third of a term before a rival may take over, which leaves time for the write that follows.
func (l *Lock) Held() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.lost != nil {
		return fmt.Errorf("the lock was lost: %w", l.lost)
	} else if silent := time.Since(l.renewed); silent > l.Term*2/3 {
		return fmt.Errorf("the lock was lost: its Lease could not be renewed for %s", silent.Round(time.Second))
	}
	return nil
}

// Release deletes the Lease, unless it has become another's.
func (l *Lock) Release(ctx context.Context) error {
	l.stop()
	l.stopped.Wait()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := l.current(ctx)
		if errors.Is(err, errTaken) {
			return nil
		} else if err != nil {
			return err
		}
		return l.Leases.Delete(ctx, l.Name, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
	})
}
