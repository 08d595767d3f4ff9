package nodeup

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const (
	defaultPauseImage = "registry.k8s.io/pause:3.10"
	unitDir           = "/etc/systemd/system"
)

const containerdConfig = `version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = %q
  restrict_oom_score_adj = %[2]t
  disable_apparmor = %[2]t
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = %q
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
      SystemdCgroup = true
`

const (
	registryDir    = "/etc/containerd/certs.d"
	registryConfig = `  [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = %q
`
)

// kubeletUnit reads the files that kubeadm writes, and stays stopped until it has.
const kubeletUnit = `[Unit]
Description=The Kubernetes node agent
Wants=containerd.service network-online.target
After=containerd.service network-online.target
ConditionPathExists=/var/lib/kubelet/config.yaml
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=` + nodeconfig.ProgramDir + `/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
`

const mirrorHost = `[host.%q]
  capabilities = ["pull", "resolve"]
  override_path = %t
`

// registryHosts returns a registry's hosts.toml. It names no server, so containerd tries the registry itself last.
func registryHosts(mirrors []string) []byte {
	var hosts []byte
	for _, mirror := range mirrors {
		hosts = fmt.Appendf(hosts, mirrorHost, mirror, strings.Contains(mirror, "/v2/"))
	}
	return hosts
}

func (n *nodeup) configureServices(ctx context.Context) error {
	pause := cmp.Or(n.systemImage("pause"), defaultPauseImage)
	config := fmt.Appendf(nil, containerdConfig, pause, n.config.SharedKernel, cni.PluginDir)
	if len(n.config.RegistryMirrors) > 0 {
		config = fmt.Appendf(config, registryConfig, registryDir)
	}
	for registry, mirrors := range n.config.RegistryMirrors {
		if err := files.Write(n.FS, path.Join(registryDir, registry, "hosts.toml"), registryHosts(mirrors), 0o644); err != nil {
			return err
		}
	}
	if err := files.Write(n.FS, "/etc/containerd/config.toml", config, 0o644); err != nil {
		return err
	}
	if err := files.Write(n.FS, unitDir+"/kubelet.service", []byte(kubeletUnit), 0o644); err != nil {
		return err
	}
	if err := n.Exec(ctx, "systemctl", "enable", "--quiet", "containerd.service", "kubelet.service"); err != nil {
		return fmt.Errorf("%w; the machine's image must have containerd", err)
	}
	return n.Exec(ctx, "systemctl", "restart", "containerd.service")
}

// startUnits starts units that nodeup has written, now and at every boot.
// systemd reads a new unit when it is first named, so a reload of all the others would only take time.
func (n *nodeup) startUnits(ctx context.Context, names ...string) error {
	return n.Exec(ctx, append([]string{"systemctl", "enable", "--now", "--no-reload", "--quiet"}, names...)...)
}
