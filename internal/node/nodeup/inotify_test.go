package nodeup_test

import (
	"testing"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestInotifyLimitsAreRaisedOnlyOnAKernelOfItsOwn(t *testing.T) {
	const sysctls = "/etc/sysctl.d/90-planner.conf"
	m := newMachine(t, nodeconfig.Worker, "file:///mirror/kubelet")
	m.write("/proc/sys/fs/inotify/max_user_instances", "128\n")
	m.write("/proc/sys/fs/inotify/max_user_watches", "1048576\n")
	testrig.Must(t, m.nodeup())
	testrig.Contains(t, m.read(sysctls), "fs.inotify.max_user_instances = 8192\n", "fs.inotify.max_user_watches = 1048576\n")

	m = newMachine(t, nodeconfig.Worker, "file:///mirror/kubelet")
	m.write("/run/systemd/container", "planner")
	testrig.Must(t, m.nodeup())
	testrig.Contains(t, m.read(sysctls), "ip_forward")
	testrig.Lacks(t, m.read(sysctls), "inotify")
}
