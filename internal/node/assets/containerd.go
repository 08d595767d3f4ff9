package assets

import (
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// These are the defaults for a new pin. tools/containerd and tools/runc build the same versions for the tests.
const (
	containerdVersion = "2.3.7"
	runcVersion       = "1.5.4"
)

const containerdFolder = "containerd/"

// runtime returns containerd and the runc that it starts containers with. Both are linked statically, and so suit any image.
func (r Release) runtime() []Download {
	archive := "https://github.com/containerd/containerd/releases/download/v" + containerdVersion +
		"/containerd-static-" + containerdVersion + "-linux-" + r.Arch + ".tar.gz"
	runc := "https://github.com/opencontainers/runc/releases/download/v" + runcVersion + "/runc."
	return []Download{
		{Key: containerdFolder + r.Arch + "/containerd.tgz", Type: nodeconfig.Containerd, URL: archive, Sums: archive + ".sha256sum"},
		{Key: "runc/" + r.Arch + "/runc", Type: nodeconfig.Program, URL: runc + r.Arch, Sums: runc + "sha256sum"},
	}
}

// LackContainerd reports whether a cluster has pins, and none of containerd. With kubeadm, its machines then run their image's own.
func LackContainerd(pins map[string]Pin) bool {
	for key := range pins {
		if strings.HasPrefix(key, containerdFolder) {
			return false
		}
	}
	return len(pins) > 0
}
