package testrig

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// StartServer runs a program of .tools/bin in a folder, until the test ends.
func StartServer(t testing.TB, dir string, environment []string, program string, args ...string) *os.Process {
	log, err := os.Create(filepath.Join(dir, program+".log"))
	Must(t, err)
	defer log.Close()
	cmd := exec.Command(Tool(t, ".tools/bin/"+program), args...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(environment, []string{"TMPDIR=" + dir, "HOME=" + dir})
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // a test that times out runs no cleanup
	// That signal follows the thread that started it, so no other goroutine may end that thread.
	started, ended := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		started <- cmd.Start()
		<-ended
	}()
	Must(t, <-started)
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		close(ended)
		if t.Failed() && cmd.ProcessState.Exited() {
			text, _ := os.ReadFile(log.Name())
			t.Logf("%s ended by itself:\n%s", program, text[max(0, len(text)-2000):])
		}
	})
	return cmd.Process
}

// CPUTime returns how much a process that is still running has used.
func CPUTime(t testing.TB, process *os.Process) time.Duration {
	const (
		tick = 10 * time.Millisecond
		// These are the places of its user and system time, counted from the end of its name.
		user, system = 11, 12
	)
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.Pid))
	Must(t, err)
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var used time.Duration
	for _, place := range []int{user, system} {
		ticks, err := strconv.Atoi(fields[place])
		Must(t, err)
		used += time.Duration(ticks) * tick
	}
	return used
}

// FreePort returns a port on loopback that nothing listens on.
// It is below the ranges that the kernel and the local provider choose from, so neither takes it before the test does.
func FreePort(t testing.TB) uint16 {
	const first, count = 10_000, 10_000
	for range 100 {
		port := first + rand.N(count)
		if listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			Must(t, listener.Close())
			return uint16(port)
		}
	}
	t.Fatal("no port is free")
	return 0
}

// StartMoto returns the address of the AWS emulator, once it answers.
func StartMoto(t testing.TB, environment ...string) *url.URL {
	port := fmt.Sprint(FreePort(t))
	StartServer(t, t.TempDir(), environment, "moto_server", "-H", "127.0.0.1", "-p", port)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		conn, err := net.Dial("tcp4", "127.0.0.1:"+port)
		if err == nil || time.Now().After(deadline) {
			Must(t, err)
			Must(t, conn.Close())
			return &url.URL{Scheme: "http", Host: "127.0.0.1:" + port}
		}
	}
}
