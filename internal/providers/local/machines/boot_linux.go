package machines

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/uuid"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/planner/planner/internal/state/files"
)

const (
	machineInterface  = "eth0"
	machineNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
)

// privateSysctls are host-wide settings that the kubelet overwrites unless it
// reads these values. Each machine sees a file of its own in their place.
var privateSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// droppedCapabilities reach past any namespace.
var droppedCapabilities = []uintptr{unix.CAP_SYS_TIME, unix.CAP_SYS_MODULE, unix.CAP_SYS_RAWIO, unix.CAP_SYSLOG}

type machineInput struct {
	Name                string
	Image, Disk, Mirror string
	// Snapshots is set for a control plane.
	Snapshots   string
	Address     netip.Prefix
	Gateway     netip.Addr
	Hierarchies []hierarchy
	Mounts      []Mount
}

func (h *Host) boot(ctx context.Context, m Machine, network Network) error {
	cgroups, err := hierarchies()
	if err != nil {
		return err
	}
	mounts, err := h.bootMounts(ctx)
	if err != nil {
		return err
	}
	if err := h.writeBootID(h.diskPath(m.Name)); err != nil {
		return err
	}
	return spawn(ctx, h, launch[machineInput]{
		name:       m.process(),
		helper:     machineHelper,
		namespaces: machineNamespaces,
		prepare:    func(pid int) error { return h.plug(m, pid) },
		input: machineInput{
			Name:        m.Name,
			Image:       h.imagePath(m.Image),
			Disk:        h.diskPath(m.Name),
			Snapshots:   h.snapshotsOf(m),
			Mirror:      h.mirrorPath(""),
			Address:     netip.PrefixFrom(m.Address, network.CIDR.Bits()),
			Gateway:     network.Gateway(),
			Hierarchies: cgroups,
			Mounts:      mounts,
		},
	})
}

func (h *Host) writeBootID(disk string) error {
	return files.Write(h.fs, filepath.Join(disk, privateSysctlDir, bootIDSysctl), []byte(uuid.NewString()+"\n"), 0o444)
}

// runMachine is a machine's first process, until it becomes systemd.
func runMachine(input machineInput, ready *os.File) error {
	if os.Getpid() != 1 {
		return errors.New("not in a namespace of its own")
	}
	unix.Umask(0o022)
	// The namespace's root is the process's present cgroup, so this had to wait until planner had moved it there.
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("making a cgroup namespace: %w", err)
	}
	err := errors.Join(
		unix.Sethostname([]byte(input.Name)),
		raise("lo", netip.Prefix{}),
		raise(machineInterface, input.Address),
		netlink.RouteAdd(&netlink.Route{Gw: input.Gateway.AsSlice()}),
	)
	if err != nil {
		return fmt.Errorf("configuring the network: %w", err)
	}
	if err := carryMounts(input.Mounts, func() error { return enterRoot(input) }); err != nil {
		return err
	}
	for _, capability := range droppedCapabilities {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return fmt.Errorf("dropping capability %d: %w", capability, err)
		}
	}
	unix.CloseOnExec(readyFD)
	if _, err := ready.WriteString(readyWord); err != nil {
		return err
	}
	return fmt.Errorf("running /sbin/init: %w", syscall.Exec("/sbin/init", []string{"/sbin/init"}, []string{"container=planner"}))
}
