package netpolicy

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AwaitAccess returns once a new machine may read policies.
//
// A refusal that outlasts patience means that the control planes are of an older planner. Such a cluster enforces no policy,
// and its plans say so. The machine's pods are then opened like those of its other nodes, until the access comes.
func (e Enforcer) AwaitAccess(ctx context.Context, patience time.Duration) error {
	refusedSince := time.Now()
	isOpen := false
	for {
		probe := metav1.ListOptions{Limit: 1, TimeoutSeconds: new(int64(10))}
		_, err := e.Kube.NetworkingV1().NetworkPolicies(metav1.NamespaceAll).List(ctx, probe)
		switch {
		case err == nil:
			return nil
		case !apierrors.IsForbidden(err):
			e.Log.Warn("waiting for the API server", "cause", err)
			refusedSince = time.Now()
		case !isOpen && time.Since(refusedSince) > patience:
			e.Log.Warn("no policy is enforced until the control planes are upgraded", "cause", err)
			if err := Install(Rules{Subnet: e.Subnet}); err != nil {
				return err
			}
			isOpen = true
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}
