//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestOnlyAStoppedMachinesLeasesAreReleased(t *testing.T) {
	testrig.Soak(t)
	c := newExisting(t, testrig.StartControlPlane(t))
	api, err := kubeapi.Connect(c.plane.Config)
	testrig.Must(t, err)
	testrig.Must(t, api.ReleaseLeases(t.Context(), "control-1")) // There is none yet.

	lease := func(name, holder string) string {
		const layout = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {holderIdentity: %s}}\n---\n"
		return fmt.Sprintf(layout, name, holder)
	}
	leases := lease("kube-controller-manager", "control-1_a") + lease("kube-scheduler", "control-10_b") + lease("own", "control-1_c")
	c.write("leases.yaml", leases)
	c.kubectl("create", "-n", "kube-system", "-f", c.path("leases.yaml"))
	testrig.Must(t, api.ReleaseLeases(t.Context(), "control-1"))

	for name, holder := range map[string]string{"kube-controller-manager": "", "kube-scheduler": "control-10_b", "own": "control-1_c"} {
		testrig.Equal(t, "the holder of "+name, c.get("{.spec.holderIdentity}", "-n", "kube-system", "lease", name), holder)
	}
}
