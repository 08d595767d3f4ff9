package kubeapi

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/planner/planner/engine"
)

// ReleaseLeases frees the leadership that the controller manager and the scheduler of a stopped machine still hold.
// The controller manager does not give it up as it exits, and no node can join in the 15 seconds that it takes to lapse.
func (c *Client) ReleaseLeases(ctx context.Context, host string) error {
	leases := c.kube.CoordinationV1().Leases(metav1.NamespaceSystem)
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return unlessMissing(err)
		}
		// A holder calls itself by its host name and a random ID.
		if !strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), host+"_") {
			continue
		}
		lease.Spec.HolderIdentity = new("")
		// The update names the version that was read, so it fails if another has taken over since.
		if _, err := leases.Update(ctx, lease, metav1.UpdateOptions{}); err != nil {
			return engine.Transient(err)
		}
	}
	return nil
}
