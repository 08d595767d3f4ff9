package local

import (
	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// bridgeNetfilter exists once the host has loaded br_netfilter.
const bridgeNetfilter = "/proc/sys/net/bridge/bridge-nf-call-iptables"

// presetObstacles returns why a pod network's preset cannot run on machines that share this host's kernel.
func presetObstacles(options Options) map[string]string {
	obstacles := map[string]string{
		string(nodeconfig.Cilium): "Cilium needs CAP_SYS_MODULE, which a local machine lacks, since it shares this host's kernel; " +
			"use the bridge network",
	}
	if options.Client == nil { // An offline plan may be made on another host.
		return obstacles
	}
	if loaded, _ := afero.Exists(options.FS, bridgeNetfilter); !loaded {
		obstacles[string(nodeconfig.Flannel)] = "Flannel needs br_netfilter, which this host has not loaded; " +
			"run `modprobe br_netfilter`, or use the bridge network"
	}
	return obstacles
}
