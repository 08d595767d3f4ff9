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

const defaultPauseImage = "registry.k8s.io/pause:3.10"

// containerdConfig is in version 2 of the format, the last that both containerd 1 and containerd 2 read.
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

// linkCtr is for kops's hooks and users' scripts, which look for ctr where a package puts it.
const linkCtr = "[ -e /usr/bin/ctr ] || ln -sf " + nodeconfig.ProgramDir + "/ctr /usr/bin/ctr"

// pinsContainerd is false in a cluster that has not been upgraded to that pin. Its machines run their image's containerd.
func (n *nodeup) pinsContainerd() bool {
	for _, asset := range n.config.Assets {
		if asset.Type == nodeconfig.Containerd {
			return true
		}
	}
	return false
}

func (n *nodeup) unpackContainerd(ctx context.Context, tarball string) error {
	tar := []string{"tar", "-C", nodeconfig.ContainerdPrefix, "--no-same-owner", "-xzf", tarball}
	if err := n.Exec(ctx, append(tar, nodeconfig.ContainerdPrograms...)...); err != nil {
		return fmt.Errorf("%w; it must be laid out as containerd's own releases are", err)
	}
	return n.Exec(ctx, "sh", "-c", linkCtr)
}

func (n *nodeup) configureContainerd() error {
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
	if !n.pinsContainerd() {
		return nil
	}
	return files.Write(n.FS, nodeconfig.ContainerdUnitPath, []byte(nodeconfig.ContainerdUnit), 0o644)
}
