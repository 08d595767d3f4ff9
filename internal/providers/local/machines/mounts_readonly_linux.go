package machines

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// copyTreeReadOnly returns a copy of a folder's mounts that nobody can make writable again.
// The flag alone is not enough, since runc clears it for a pod that does not itself ask for a read-only volume.
func copyTreeReadOnly(path string) (tree int, err error) {
	err = onOwnThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		if err := leaveHostMounts(); err != nil {
			return err
		}
		if err := unix.Mount(path, path, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return err
		}
		readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
		if err := unix.MountSetattr(unix.AT_FDCWD, path, unix.AT_RECURSIVE, readOnly); err != nil {
			return err
		}
		if err := lockMountFlags(); err != nil {
			return fmt.Errorf("making a user namespace, which a read-only mount needs: %w", err)
		}
		tree, err = copyTree(path)
		return err
	})
	return tree, err
}

// lockMountFlags moves this thread to a copy of its mounts that belongs to a new user namespace.
// The kernel locks the flags of such mounts, and of every copy that is made of them.
func lockMountFlags() error {
	// Only a new process can make that namespace. This one is traced, so it stops before it runs anything.
	var pidfd int
	attributes := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, Ptrace: true, PidFD: &pidfd}
	holder, err := os.StartProcess("/proc/self/exe", []string{"planner", "version"}, &os.ProcAttr{Sys: attributes})
	if err != nil {
		return err
	}
	defer func() {
		_ = unix.Close(pidfd)
		_ = holder.Kill()
		_, _ = holder.Wait()
	}()
	return unix.Setns(pidfd, unix.CLONE_NEWNS)
}
