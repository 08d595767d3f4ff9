package kubeapi

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/planner/planner/internal/state/lease"
)

// Lease returns a Lease as the medium of a lock.
func (c *Client) Lease(namespace, name string) lease.Medium {
	return leaseMedium{c.kube.CoordinationV1().Leases(namespace), namespace, name}
}

type leaseMedium struct {
	leases          typedv1.LeaseInterface
	namespace, name string
}

func (m leaseMedium) String() string { return "the Lease " + m.namespace + "/" + m.name }

func (m leaseMedium) Read(ctx context.Context) (lease.Entry, error) {
	live, err := m.leases.Get(ctx, m.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return lease.Entry{}, nil
	}
	if err != nil {
		return lease.Entry{}, err
	}
	return lease.Entry{
		Holder:  ptr.Deref(live.Spec.HolderIdentity, ""),
		Term:    time.Duration(ptr.Deref(live.Spec.LeaseDurationSeconds, 0)) * time.Second,
		Version: live.ResourceVersion,
	}, nil
}

func (m leaseMedium) Write(ctx context.Context, entry lease.Entry) (err error) {
	wanted := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, ResourceVersion: entry.Version},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &entry.Holder,
			LeaseDurationSeconds: new(int32(entry.Term.Seconds())),
			RenewTime:            new(metav1.NowMicro()),
		},
	}
	if entry.Version == "" {
		_, err = m.leases.Create(ctx, wanted, metav1.CreateOptions{})
	} else {
		_, err = m.leases.Update(ctx, wanted, metav1.UpdateOptions{})
	}
	return asConflict(err)
}

func (m leaseMedium) Delete(ctx context.Context, version string) error {
	return asConflict(m.leases.Delete(ctx, m.name, *metav1.NewRVDeletionPrecondition(version)))
}

func asConflict(err error) error {
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return lease.ErrConflict
	}
	return err
}
