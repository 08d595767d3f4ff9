package nodeup

import (
	"context"
	"path"

	"github.com/planner/planner/internal/node/nodeconfig"
)

func (n *nodeup) isInCloud() bool { return n.instance != nil || n.config.OS != "" }

// completeImage installs what a cloud's image may lack, since planner did not build it.
func (n *nodeup) completeImage(ctx context.Context) error {
	wanted := []software{iptables, conntrackTools}
	if !n.pinsContainerd() {
		wanted = append(wanted, containerd)
	}
	if err := n.system().provide(ctx, wanted...); err != nil {
		return err
	}
	if !n.config.CloudRegistry {
		return nil
	}
	return n.configureRegistryLogin()
}

func (n *nodeup) cloudKubeletFlags() (flags []argument) {
	if n.config.Cloud != "" {
		flags = append(flags, argument{"cloud-provider", "external"})
	}
	if n.instance != nil {
		flags = append(flags, argument{"provider-id", n.instance.ProviderID()})
	}
	if n.config.CloudRegistry {
		flags = append(flags,
			argument{"image-credential-provider-config", credentialProviderPath},
			argument{"image-credential-provider-bin-dir", path.Dir(nodeconfig.ProgramPath)},
		)
	}
	return flags
}
