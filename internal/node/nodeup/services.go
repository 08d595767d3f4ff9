package nodeup

import (
	"context"
	"fmt"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const unitDir = "/etc/systemd/system"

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

func (n *nodeup) configureServices(ctx context.Context) error {
	if err := n.configureContainerd(); err != nil {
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
