package machines

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// stopLimit is generous because a dying machine unmounts its disk, which flushes it.
const stopLimit = 2 * time.Minute

func identify(pid int) (p process, dead bool, err error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return p, false, err
	}
	proc, err := procfs.NewProc(pid)
	var stat procfs.ProcStat
	if err == nil {
		stat, err = proc.Stat()
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return p, true, nil
	}
	// A machine's init takes a while to exit, and is as good as dead from the moment that it begins to.
	const exitingFlag = 0x4
	dead = stat.State == "Z" || stat.Flags&exitingFlag != 0
	return process{PID: pid, Started: stat.Starttime, HostBoot: strings.TrimSpace(string(boot))}, dead, err
}

func (p process) alive() (bool, error) {
	if p.PID == 0 {
		return false, nil
	}
	now, dead, err := identify(p.PID)
	return err == nil && !dead && now.Started == p.Started && now.HostBoot == p.HostBoot, err
}

// kill returns once the process is gone. Killing a machine's init ends all its processes, and with them its mounts.
func (p process) kill() error {
	if p.PID != 0 {
		// The handle is taken before the check, so that the signal cannot reach a successor.
		handle, err := os.FindProcess(p.PID)
		if err != nil {
			return err
		}
		defer func() { _ = handle.Release() }()
		if alive, err := p.alive(); err != nil {
			return err
		} else if alive {
			if err := handle.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
				return err
			}
		}
	}
	// A cgroup can be removed only when it is empty, so this is also the wait.
	for deadline := time.Now().Add(stopLimit); ; time.Sleep(20 * time.Millisecond) {
		err := removeCgroups(p.Cgroups)
		if !errors.Is(err, unix.EBUSY) {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("its processes are still there %s after SIGKILL: %w", stopLimit, err)
		}
		thaw(slices.DeleteFunc(slices.Clone(p.Cgroups), func(dir string) bool { return !strings.Contains(dir, "freezer") }))
	}
}

// apartFromTerminal keeps Ctrl-C from a child that is a write in flight.
func apartFromTerminal() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
