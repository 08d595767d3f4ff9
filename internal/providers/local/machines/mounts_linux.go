package machines

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/planner/planner/engine"
)

// carryMounts takes hold of some host folders, calls enter to leave the host's file system for a machine's, and mounts them there.
// So no link on the machine's disk can lead a mount back to the host. The thread must have a mount namespace of its own.
func carryMounts(mounts []Mount, enter func() error) error {
	if err := leaveHostMounts(); err != nil {
		return fmt.Errorf("leaving the host's mounts: %w", err)
	}
	trees := make([]int, len(mounts))
	for i, mount := range mounts {
		open := copyTree
		if mount.ReadOnly || isReadOnly(mount.HostPath) {
			open = copyTreeReadOnly
		}
		tree, err := open(mount.HostPath)
		if err != nil {
			return fmt.Errorf("opening %s to mount it: %w", mount.HostPath, explainOldKernel(err))
		}
		defer func() { _ = unix.Close(tree) }()
		trees[i] = tree
	}
	if err := enter(); err != nil {
		return err
	}
	for i, mount := range mounts {
		if err := attach(trees[i], mount); err != nil {
			return fmt.Errorf("mounting %s on %s: %w", mount.HostPath, mount.MachinePath, explainOldKernel(err))
		}
	}
	return nil
}

// leaveHostMounts makes this thread's mounts private. A copy of a shared mount would pass on to the host whatever is mounted inside it.
func leaveHostMounts() error {
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
}

func copyTree(path string) (int, error) {
	return unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
}

func explainOldKernel(err error) error {
	if errors.Is(err, unix.ENOSYS) {
		return fmt.Errorf("%w; volumes and mounts need Linux 5.2, and read-only mounts 5.12", err)
	}
	return err
}

func attach(tree int, mount Mount) error {
	if err := os.MkdirAll(mount.MachinePath, 0o755); err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(mount.MachinePath)
	if err != nil {
		return err
	}
	if target != mount.MachinePath {
		return fmt.Errorf("that is a link to %s; choose another path", target)
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// detach removes every mount at a path. A container that uses one has a copy of its own, and keeps it.
func detach(path string) error {
	for {
		err := unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("unmounting %s: %w", path, err)
		}
	}
}

// remount takes some paths' mounts out of a running machine, and gives it those of the wanted ones that it then lacks.
func remount(pid int, wanted []Mount, leaving []string) error {
	missing, err := missingMounts(pid, wanted)
	if err != nil {
		return err
	}
	missing = slices.DeleteFunc(slices.Clone(wanted), func(mount Mount) bool {
		isDisturbed := slices.ContainsFunc(leaving, func(path string) bool { return Overlap(path, mount.MachinePath) })
		return !isDisturbed && !slices.Contains(missing, mount)
	})
	leaving = slices.Clone(leaving)
	for _, mount := range missing {
		leaving = append(leaving, mount.MachinePath)
	}
	return onOwnThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		return carryMounts(missing, func() error {
			err := enterMachine(pid)
			if err != nil {
				return err
			}
			for _, path := range leaving {
				err = errors.Join(err, detach(path))
			}
			return err
		})
	})
}

// missingMounts returns those that a running machine lacks. A folder that has been made anew on the host is not the one that it has.
func missingMounts(pid int, mounts []Mount) (missing []Mount, _ error) {
	onHost := make([]os.FileInfo, len(mounts))
	mustRefuseWrites := make([]bool, len(mounts))
	for i, mount := range mounts {
		onHost[i], _ = os.Stat(mount.HostPath) // One that has gone matches nothing.
		mustRefuseWrites[i] = mount.ReadOnly || isReadOnly(mount.HostPath)
	}
	err := onOwnThread(func() error {
		if err := enterMachine(pid); err != nil {
			return err
		}
		for i, mount := range mounts {
			inMachine, _ := os.Stat(mount.MachinePath)
			if !os.SameFile(onHost[i], inMachine) || isReadOnly(mount.MachinePath) != mustRefuseWrites[i] {
				missing = append(missing, mount)
			}
		}
		return nil
	})
	return missing, err
}

func isReadOnly(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&unix.ST_RDONLY != 0
}

// enterMachine moves this thread to a machine's mount namespace, for good.
func enterMachine(pid int) error {
	hostRoot, err := os.Stat("/")
	if err != nil {
		return err
	}
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("entering its file system: %w", err)
	}
	root, err := os.Stat("/")
	if err == nil && os.SameFile(root, hostRoot) {
		return engine.Transient(errors.New("it is still starting"))
	}
	return err
}

// onOwnThread runs f on a thread that ends with it, so that f may leave the thread in any namespace.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- f()
			return
		}
		// The main thread never ends, and /proc/self shows its namespaces. While it is locked here, f gets another.
		defer runtime.UnlockOSThread()
		done <- onOwnThread(f)
	}()
	return <-done
}
