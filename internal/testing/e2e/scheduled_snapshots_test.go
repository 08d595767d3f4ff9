//go:build e2e && linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/testing/testrig"
)

// fireSnapshotTimer does at once what a machine's timer is waiting to do.
func (c *cluster) fireSnapshotTimer(machine string) {
	c.t.Helper()
	const timer = "planner-snapshot.timer"
	c.ssh(machine, "systemctl is-active "+timer+" && systemctl start $(systemctl show --value --property Unit "+timer+") "+
		"|| { journalctl --no-pager --lines 20 --unit 'planner-snapshot*' >&2; false; }")
}

// onlySnapshot returns the name of the cluster's one snapshot.
func (c *cluster) onlySnapshot() string {
	c.t.Helper()
	names := strings.Fields(c.ok("snapshot", "--list"))
	testrig.Equal(c.t, "the number of snapshots", len(names), 1)
	return names[0]
}

func TestRestoreFromAScheduledSnapshot(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, strings.Replace(rollingSpec, "count: 2", "count: 1", 1))
	c.converge()
	c.kubectl("create", "secret", "generic", "kept", "--from-literal=a=b")
	c.fireSnapshotTimer("control-1")
	c.kubectl("create", "configmap", "later")
	name := c.onlySnapshot()

	c.step("the next is not due, and no worker sees it", func(t *testing.T) {
		c.fireSnapshotTimer("control-1")
		testrig.Equal(t, "the snapshot", c.onlySnapshot(), name)
		testrig.Contains(t, c.ok("status"), "Last snapshot:")
		c.ssh("web-1", "test ! -e "+nodeconfig.ScheduledFolder)
	})
	c.step("it outlives the control plane, and a restore that is declined stores nothing", func(t *testing.T) {
		c.lose("control-1")
		testrig.Contains(t, c.decline("restore"), "from the snapshot "+name)
		stored, _ := os.ReadDir(c.path("store", c.name, "secrets", "snapshots"))
		testrig.Equal(t, "the snapshots in the store", len(stored), 0)
	})
	c.step("restore brings the objects back", func(t *testing.T) {
		c.ok("restore", "--yes")
		c.expectNodes("control-1", "web-1")
		testrig.Equal(t, "the Secret", c.kubectl("get", "secret", "kept", "-o", "jsonpath={.data.a}"), "Yg==")
		testrig.Lacks(t, c.kubectl("get", "configmaps"), "later")
	})
	c.step("destroy leaves none", func(t *testing.T) {
		c.ok("destroy", "--yes")
		for _, folder := range []string{"store", "local"} {
			left, _ := os.ReadDir(c.path(folder, c.name))
			testrig.Equal(t, "the files in "+folder, len(left), 0)
		}
	})
}

func TestRestoreFromAWorkersCopyOnHetzner(t *testing.T) {
	testrig.Soak(t)
	c := newHetznerCluster(t, noControllers, "apiAccess: [0.0.0.0/0]", oneOfEach)
	c.converge()
	c.kubectl("create", "secret", "generic", "kept", "--from-literal=a=b")
	c.fireSnapshotTimer("edge-control-1")
	c.fireSnapshotTimer("edge-web-1")
	c.kubectl("create", "configmap", "later")
	name := c.onlySnapshot()

	c.step("the worker's copy is sealed, and a file that it adds is ignored", func(t *testing.T) {
		c.ssh("edge-web-1", "test ! -e "+nodeconfig.SealingKeyPath+" && cd "+nodeconfig.ScheduledFolder+
			" && file=$(ls) && ! gzip -t <$file && cp $file 20990101T000000Z.${file#*.}")
		testrig.Equal(t, "the snapshot", c.onlySnapshot(), name)
	})
	c.step("restore uses it once the control plane is lost", func(t *testing.T) {
		testrig.Must(t, c.api().DeleteServer(t.Context(), hetznerapi.Server{ID: c.Servers()["edge-control-1"].ID}))
		testrig.Contains(t, c.ok("status"), "Last snapshot:")
		testrig.Contains(t, c.ok("restore", "--yes"), "from the snapshot "+name)
		c.expectNodes("edge-control-1", "edge-web-1")
		testrig.Equal(t, "the Secret", c.kubectl("get", "secret", "kept", "-o", "jsonpath={.data.a}"), "Yg==")
		testrig.Lacks(t, c.kubectl("get", "configmaps"), "later")
	})
	c.expectDestroyToLeaveNothing()
}
