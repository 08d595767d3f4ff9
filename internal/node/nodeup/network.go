package nodeup

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const (
	sysctlPath = "/etc/sysctl.d/90-planner.conf"
	// These sysctls all belong to the network namespace. A leading dash lets one be missing, as it is without br_netfilter.
	sysctls = "net.ipv4.ip_forward = 1\n-net.bridge.bridge-nf-call-iptables = 1\n-net.bridge.bridge-nf-call-ip6tables = 1\n"

	bridgeNetfilterPath = "/proc/sys/net/bridge/bridge-nf-call-iptables"
	podNetworkPath      = cni.ConfigDir + "/10-planner.conflist"
	podNetworkName      = "planner"
	// leaseDir is in /run so that a crash of the machine leaks no address.
	leaseDir = "/run/cni-leases"
)

// serviceGuard drops what a pod sends to a Service before kube-proxy has its rules. Let
// through, the connection would be tracked without NAT, and hang for good; CoreDNS's first one does.
const serviceGuard = `[Service]
ExecStartPre=-ip rule add priority 100 from %s to %s blackhole
`

func (n *nodeup) configureKernel(ctx context.Context) error {
	if !n.config.SharedKernel {
		if err := files.Write(n.FS, "/etc/modules-load.d/planner.conf", []byte("overlay\nbr_netfilter\n"), 0o644); err != nil {
			return err
		}
		if err := n.Exec(ctx, "modprobe", "--all", "overlay", "br_netfilter"); err != nil {
			return err
		}
	}
	if err := files.Write(n.FS, sysctlPath, []byte(sysctls+n.inotifyLimits()), 0o644); err != nil {
		return err
	}
	return n.Exec(ctx, "sysctl", "--quiet", "--ignore", "--load="+sysctlPath)
}

type cniNetwork struct {
	CNIVersion string      `json:"cniVersion"`
	Name       string      `json:"name"`
	Plugins    []cniPlugin `json:"plugins"`
}

type cniPlugin struct {
	Type         string          `json:"type"`
	IsGateway    bool            `json:"isGateway,omitempty"`
	HairpinMode  bool            `json:"hairpinMode,omitempty"`
	MTU          int             `json:"mtu,omitempty"`
	IPAM         *cniIPAM        `json:"ipam,omitempty"`
	Capabilities map[string]bool `json:"capabilities,omitempty"`
}

type cniIPAM struct {
	Type    string       `json:"type"`
	Subnet  netip.Prefix `json:"subnet"`
	Routes  []cniRoute   `json:"routes"`
	DataDir string       `json:"dataDir"`
}

type cniRoute struct {
	Destination string `json:"dst"`
}

// podSubnet returns the subnet of this machine's pods, and their MTU. That is zero, for the default, unless they are behind a tunnel.
func (n *nodeup) podSubnet(address netip.Addr) (subnet netip.Prefix, mtu int, err error) {
	if n.place.Pods.IsValid() {
		return n.place.Pods, mesh.MTU, nil
	}
	subnet, err = n.config.Network.PodSubnet(address)
	return subnet, 0, err
}

func (n *nodeup) configurePodNetwork(address netip.Addr) error {
	if n.config.Network.CNI != nodeconfig.Bridge {
		return nil
	}
	subnet, mtu, err := n.podSubnet(address)
	if err != nil {
		return err
	}
	guard := fmt.Appendf(nil, serviceGuard, subnet, n.config.Network.Services)
	if err := files.Write(n.FS, unitDir+"/kubelet.service.d/service-guard.conf", guard, 0o644); err != nil {
		return err
	}
	if err := n.configurePolicies(subnet); err != nil {
		return err
	}
	attach := cniPlugin{Type: "bridge", IsGateway: true, HairpinMode: true}
	// Without br_netfilter a reply between two pods on a bridge skips the Service's NAT, and no policy sees their traffic.
	// Loading it would change how the host's own bridges are filtered, so route each pod instead.
	if filtered, _ := afero.Exists(n.FS, bridgeNetfilterPath); !filtered {
		attach = cniPlugin{Type: "ptp"}
	}
	attach.MTU = mtu
	attach.IPAM = &cniIPAM{Type: "host-local", Subnet: subnet, Routes: []cniRoute{{"0.0.0.0/0"}}, DataDir: leaseDir}
	return writeJSON(n.FS, podNetworkPath, cniNetwork{CNIVersion: "1.0.0", Name: podNetworkName, Plugins: []cniPlugin{
		attach,
		{Type: "portmap", Capabilities: map[string]bool{"portMappings": true}},
	}})
}

// checkPlugins stops a node that would join, and then start no pod. An add-on brings its own plugin later.
func (n *nodeup) checkPlugins(ctx context.Context) error {
	found := n.Fingerprint(ctx)
	for _, problem := range slices.Concat(found.Warnings, found.Errors) {
		n.log.Warn(problem)
	}
	needed := []string{"loopback"} // containerd runs it for every pod
	if n.config.Network.CNI == nodeconfig.Flannel {
		needed = append(needed, "bridge", "host-local", "portmap") // its own plugin only calls these
	}
	err := found.Check(needed, "")
	if i := slices.IndexFunc(found.Networks, func(network cni.Network) bool { return network.File == podNetworkPath }); i >= 0 {
		err = errors.Join(err, found.Check(found.Networks[i].Plugins, found.Networks[i].CNIVersion))
	}
	if err != nil {
		return fmt.Errorf("the %s network cannot work with the plugins in %s: %w; use a full release as cni-plugins.tgz",
			n.config.Network.CNI, cni.PluginDir, err)
	}
	return nil
}
