package machines

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/store"
)

const mountsRecord store.Record[mountList] = "mounts"

// A Mount is a folder of this host that every machine has.
//
// It exists only in the machines' own mount namespaces. On the host a machine's disk has an empty folder
// in its place, so removing the disk cannot reach what the Mount holds.
type Mount struct {
	HostPath    string `json:"hostPath"`
	MachinePath string `json:"machinePath"`
	ReadOnly    bool   `json:"readOnly,omitempty"`
}

type mountList struct {
	Wanted []Mount `json:"wanted"`
	// Leaving are the machines' paths of earlier mounts, which a running machine may still have.
	Leaving []string `json:"leaving,omitempty"`
}

// systemFolders are those of a machine in which it, nodeup or kubeadm writes or clears files, or that it boots from.
var systemFolders = []string{
	"/bin", "/dev", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/tmp",
	"/etc/cloud", "/etc/cni", "/etc/containerd", "/etc/kubernetes", "/etc/planner", "/etc/ssh", "/etc/sysctl.d", "/etc/systemd",
	"/opt/cni", "/root/.ssh", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/bin", "/usr/sbin",
	"/var/lib/cloud", "/var/lib/cni", "/var/lib/containerd", "/var/lib/etcd", "/var/lib/kubelet", "/var/lib/planner", "/var/lib/systemd",
	"/var/lock", "/var/log", "/var/run", "/var/tmp", mirrorMount, VolumesMount,
}

// SystemFolderAt returns a folder of the machine's own that a mount at a clean, absolute path would cover or lie in, or "".
func SystemFolderAt(machinePath string) string {
	if strings.HasPrefix(machinePath, "/mnt/planner-") {
		return "/mnt/planner-*"
	}
	for _, folder := range systemFolders {
		if Overlap(folder, machinePath) {
			return folder
		}
	}
	return ""
}

// Overlap reports whether one of two clean, absolute paths is the other or lies inside it.
func Overlap(a, b string) bool { return isWithin(a, b) || isWithin(b, a) }

func isWithin(path, folder string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}

// ResolveHostPath returns a folder's absolute path, without links. It refuses one that goes with a cluster.
func (h *Host) ResolveHostPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	own, err := filepath.EvalSymlinks(h.dir)
	if err == nil && isWithin(path, own) { // If the cluster has no folder yet, nothing is inside it.
		return "", fmt.Errorf("%s is inside the cluster's own folder, which destroy deletes; choose another", path)
	}
	return path, nil
}

// CheckHidesNothing refuses a mount over files that a machine has written. A plan would take them for the host's,
// and so replace the machine without naming their loss.
func (h *Host) CheckHidesNothing(ctx context.Context, machinePath string) error {
	all, err := h.Machines(ctx)
	if err != nil {
		return err
	}
	for _, m := range all {
		written := h.diskPath(m.Name, upperDir, machinePath)
		err := afero.Walk(h.fs, written, func(path string, info fs.FileInfo, err error) error {
			if err != nil || !info.Mode().IsRegular() {
				return err
			}
			hidden := machinePath + strings.TrimPrefix(path, written)
			return fmt.Errorf("a mount at %s hides %s on %s; apply without the mount, and move or delete that machine's files first",
				machinePath, hidden, m.Name)
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Mounts returns the host folders that machines boot with, and whether a change to them was cut short.
func (h *Host) Mounts(ctx context.Context) (mounts []Mount, found, unfinished bool, err error) {
	list, found, err := mountsRecord.Read(ctx, h.Records)
	return list.Wanted, found, len(list.Leaving) > 0, err
}

// SetMounts gives the running machines, and those that boot later, these host folders and no others.
func (h *Host) SetMounts(ctx context.Context, wanted []Mount) error {
	old, _, err := mountsRecord.Read(ctx, h.Records)
	if err != nil {
		return err
	}
	list := mountList{Wanted: wanted, Leaving: old.Leaving}
	for _, mount := range old.Wanted {
		if !slices.Contains(wanted, mount) {
			list.Leaving = append(list.Leaving, mount.MachinePath)
		}
	}
	if err := mountsRecord.Write(ctx, h.Records, list); err != nil {
		return err
	}
	if err := h.remountAll(ctx, wanted, list.Leaving); err != nil {
		return err
	}
	return mountsRecord.Write(ctx, h.Records, mountList{Wanted: wanted})
}

// DeleteMounts takes the host folders out of the machines. It leaves the folders as they are.
func (h *Host) DeleteMounts(ctx context.Context) error {
	if err := h.SetMounts(ctx, nil); err != nil {
		return err
	}
	return mountsRecord.Delete(ctx, h.Records)
}

func (h *Host) remountAll(ctx context.Context, wanted []Mount, leaving []string) error {
	return h.eachRunning(ctx, func(m Machine) error { return remount(m.PID, wanted, leaving) })
}

// Lacking returns the running machines that do not have every one of some mounts as it should be.
func (h *Host) Lacking(ctx context.Context, mounts []Mount) (names []string, _ error) {
	err := h.eachRunning(ctx, func(m Machine) error {
		missing, err := missingMounts(m.PID, mounts)
		if len(missing) > 0 {
			names = append(names, m.Name)
		}
		return err
	})
	return names, err
}

// eachRunning passes over a machine that stops meanwhile, since that gets its mounts when it boots.
func (h *Host) eachRunning(ctx context.Context, f func(Machine) error) error {
	all, err := h.Machines(ctx)
	if err != nil {
		return err
	}
	for _, m := range all {
		if !m.Running {
			continue
		}
		failure := f(m)
		if failure == nil {
			continue
		}
		if pid, err := h.pid(ctx, m.process()); err != nil || pid == m.PID {
			return fmt.Errorf("%s: %w", m.Name, failure)
		}
	}
	return nil
}

// bootMounts leaves out a folder that has gone. A plan refuses such a one, unless its apply is about to remove it.
func (h *Host) bootMounts(ctx context.Context) ([]Mount, error) {
	mounts, _, _, err := h.Mounts(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(append(mounts, h.VolumesFolder()), func(mount Mount) bool {
		exists, _ := afero.DirExists(h.fs, mount.HostPath)
		return !exists
	}), nil
}

// SharedFolders returns the paths at which machines have folders of this host.
func (h *Host) SharedFolders(ctx context.Context) ([]string, error) {
	mounts, _, _, err := h.Mounts(ctx)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, mount := range mounts {
		paths = append(paths, mount.MachinePath)
	}
	hasVolumes, err := afero.DirExists(h.fs, h.volumePath(""))
	if hasVolumes {
		paths = append(paths, VolumesMount)
	}
	return paths, err
}
