package nodeup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

// A system is what differs between operating systems.
type system interface {
	// provide installs the software that the image lacks, from its own distribution. It may return errRebooting.
	provide(ctx context.Context, wanted ...software) error
	// harden prepares the system for k3s, and reports whether it has SELinux.
	harden(ctx context.Context) (selinux bool, _ error)
	// relabel gives files that were just written their place in the security policy.
	relabel(ctx context.Context, paths ...string) error
}

// errRebooting ends a run that its unit starts again after the reboot.
var errRebooting = errors.New("rebooting")

// software is something that nodeup needs on the machine.
type software struct {
	// test is a shell command that succeeds if the software is there.
	test string
	// deb is its package's name. rpm is set where that has another name.
	deb, rpm string
}

var (
	containerd     = software{test: "command -v containerd", deb: "containerd"}
	iptables       = software{test: "command -v iptables", deb: "iptables", rpm: "iptables-nft"}
	conntrackTools = software{test: "command -v conntrack", deb: "conntrack", rpm: "conntrack-tools"}
	wireGuardTools = software{test: "command -v wg", deb: "wireguard-tools"}
	wireGuardGo    = software{test: "modprobe --quiet wireguard || command -v wireguard-go", deb: "wireguard-go"}
)

func (n *nodeup) system() system {
	if n.config.OS == nodeconfig.MicroOS {
		return microOS{n}
	}
	return mutable{n}
}

func (n *nodeup) passes(ctx context.Context, test string) bool {
	return n.Exec(ctx, "sh", "-c", "{ "+test+"; } >/dev/null 2>&1") == nil
}

// mutable is Debian, Ubuntu, or any other with apt-get or dnf.
type mutable struct{ *nodeup }

const installPackages = `if command -v apt-get
then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update && apt-get -y -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold install $1
else
  dnf -y install $2
fi`

func (m mutable) provide(ctx context.Context, wanted ...software) error {
	var debs, rpms []string
	for _, s := range wanted {
		if !m.passes(ctx, s.test) {
			debs = append(debs, s.deb)
			rpms = append(rpms, cmp.Or(s.rpm, s.deb))
		}
	}
	if len(debs) == 0 {
		return nil
	}
	if err := m.Exec(ctx, "sh", "-c", installPackages, "sh", strings.Join(debs, " "), strings.Join(rpms, " ")); err != nil {
		return fmt.Errorf("the image lacks %s, and neither apt-get nor dnf could install that; the log has their complaint",
			strings.Join(debs, ", "))
	}
	return nil
}

func (mutable) harden(context.Context) (bool, error) { return false, nil }

func (mutable) relabel(context.Context, ...string) error { return nil }

// microOS has a read-only root. A change goes into a snapshot, which the next boot runs.
type microOS struct{ *nodeup }

const (
	k3sPolicyKey = "https://rpm.rancher.io/public.key"
	k3sPolicy    = "https://rpm.rancher.io/k3s/stable/common/microos/noarch/k3s-selinux-1.6-1.sle.noarch.rpm"
	// transactionPath names the packages that the last reboot was for.
	transactionPath = stateDir + "/transaction"
	shutdownLimit   = 30 * time.Second

	// probePolicy lets a container answer on a connection that the kernel has accepted for it, as a CSI driver's health probe does.
	probePolicy     = "(allow container_t kernel_t (tcp_socket (read write)))\n"
	probePolicyPath = stateDir + "/planner-probes.cil"
)

// provide always adds k3s's policy, so that one reboot serves all.
func (m microOS) provide(ctx context.Context, wanted ...software) error {
	var missing []string
	for _, s := range append(slices.Clone(wanted), software{test: "rpm --query k3s-selinux", deb: k3sPolicy}) {
		if !m.passes(ctx, s.test) {
			missing = append(missing, s.deb)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	names := strings.Join(missing, " ")
	if earlier, _ := afero.ReadFile(m.FS, transactionPath); len(earlier) > 0 {
		return fmt.Errorf("the machine has rebooted into a new snapshot, and still lacks %s", names)
	}
	script := "rpm --import " + k3sPolicyKey + " && zypper --non-interactive install " + names
	// The policy comes from no repository, so the nightly distribution upgrade could otherwise drop it.
	script += " && zypper --non-interactive addlock k3s-selinux"
	if err := m.Exec(ctx, "transactional-update", "--non-interactive", "--continue", "run", "sh", "-c", script); err != nil {
		return err
	}
	if err := files.Write(m.FS, transactionPath, []byte(names), 0o644); err != nil {
		return err
	}
	if err := m.Exec(ctx, "systemctl", "reboot", "--no-block"); err != nil {
		// The shutdown signals systemctl and nodeup, in either order, and may not wait for the answer.
		select {
		case <-ctx.Done():
		case <-time.After(shutdownLimit):
			return err
		}
	}
	return errRebooting
}

// harden keeps updates from rebooting every node in the same night, undrained. They leave a flag for kured.
func (m microOS) harden(ctx context.Context) (bool, error) {
	if err := files.Write(m.FS, "/etc/transactional-update.conf", []byte("REBOOT_METHOD=kured\n"), 0o644); err != nil {
		return true, err
	}
	if err := files.Write(m.FS, probePolicyPath, []byte(probePolicy), 0o644); err != nil {
		return true, err
	}
	if err := m.Exec(ctx, "semodule", "--install", probePolicyPath); err != nil {
		return true, err
	}
	// cloud-init has grown the partition, and would resize only the root's file system.
	if err := m.Exec(ctx, "btrfs", "filesystem", "resize", "max", "/var"); err != nil {
		return true, err
	}
	return true, m.Exec(ctx, "systemctl", "mask", "--now", "--quiet", "rebootmgr.service")
}

func (m microOS) relabel(ctx context.Context, paths ...string) error {
	return m.Exec(ctx, append([]string{"restorecon", "-R"}, paths...)...)
}
