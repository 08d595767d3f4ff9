package machines

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// stopLimit is generous because a dying machine unmounts its disk, which flushes it.
const stopLimit = 2 * time.Minute

func readStat(pid int) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return proc.Stat()
}

func identify(pid int) (p process, dead bool, err error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return p, false, err
	}
	stat, err := readStat(pid)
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
	if err := p.signal(os.Kill); err != nil {
		return err
	}
	freezers := slices.DeleteFunc(slices.Clone(p.Cgroups), func(dir string) bool { return !strings.Contains(dir, "freezer") })
	deadline := time.Now().Add(stopLimit)
	for {
		// A cgroup can be removed only when it is empty, so this is also the wait.
		err := removeCgroups(p.Cgroups)
		if !errors.Is(err, unix.EBUSY) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("its processes are still there %s after SIGKILL: %w", stopLimit, err)
		}
		thaw(freezers)
		time.Sleep(20 * time.Millisecond)
	}
}

// signal sends a signal, if the process is still alive.
func (p process) signal(signal os.Signal) error {
	if p.PID == 0 {
		return nil
	}
	// The handle is taken before the check, so that the signal cannot reach a later process with the same PID.
	handle, err := os.FindProcess(p.PID)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	alive, err := p.alive()
	if err != nil || !alive {
		return err
	}
	if err := handle.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// runAttached runs a command that ends if planner does, and that Ctrl-C does not reach.
func runAttached(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	// The signal comes when the thread that started the command ends, so that thread must last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return cmd.Run()
}
