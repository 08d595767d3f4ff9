package machines

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/planner/planner/internal/state/files"
)

// A helper is this same program under another name.
const (
	machineHelper  = "planner-machine"
	balancerHelper = "planner-balancer"
	egressHelper   = "planner-egress"
	importHelper   = "planner-import"
	volumesHelper  = "planner-volumes"
)

// A helper writes readyWord, or else why it failed, to readyFD and closes it. That is also slirp4netns's way.
const (
	readyFD    = 3
	extraFD    = 4
	readyWord  = "1"
	startLimit = time.Minute
)

// RunHelper takes over the process if it was started as a helper. main calls it first.
func RunHelper() {
	switch os.Args[0] {
	case machineHelper:
		runHelper(runMachine)
	case importHelper:
		runHelper(runImport)
	case balancerHelper:
		runHelper(runBalancer)
	case forwarderHelper:
		runHelper(runForwarder)
	case volumesHelper:
		runHelper(runProvisioner)
	case egressHelper:
		runHelper(func(command []string, _ *os.File) error { return syscall.Exec(command[0], command, nil) })
	}
}

func runHelper[Input any](run func(Input, *os.File) error) {
	// Namespaces and capabilities belong to a thread, and the one that sets them must be the one that execs.
	runtime.LockOSThread()
	ready := os.NewFile(readyFD, "ready")
	var input Input
	err := json.NewDecoder(os.Stdin).Decode(&input)
	if err == nil {
		err = run(input, ready)
	}
	fmt.Fprintln(io.MultiWriter(os.Stderr, ready), err)
	os.Exit(1)
}

// A launch describes a process that is to outlive planner.
type launch[Input any] struct {
	name, helper string
	input        Input
	inNetwork    bool
	namespaces   uintptr
	extraFile    *os.File
	// prepare runs once the process exists, and before it does anything.
	prepare func(pid int) error
}

// spawn starts a helper, which waits for its input and exits if planner dies
// first. It gets that input only once it is on record, so none is ever lost track of.
func spawn[Input any](ctx context.Context, h *Host, l launch[Input]) (err error) {
	if err := h.stop(ctx, l.name); err != nil {
		return err
	}
	cgroups, err := planCgroups(fmt.Sprintf("planner-%s-%s-%s", h.Cluster(), files.Hash([]byte(h.dir))[:6], l.name))
	if err != nil {
		return err
	}
	record := processes.Row(l.name)
	if err := record.Write(ctx, h.Records, process{Cgroups: cgroups}); err != nil {
		return err
	}
	if err := makeCgroups(cgroups); err != nil {
		return err
	}

	child, err := startHelper(h, l)
	if err != nil {
		return fmt.Errorf("starting %s: %w", l.name, err)
	}
	defer child.ready.Close()
	defer child.input.Close()
	defer func() {
		if err != nil {
			_ = child.Kill()
			_, _ = io.Copy(io.Discard, child.ready) // until it is dead, or the next plan could find it running
			err = fmt.Errorf("starting %s: %w", l.name, err)
		}
	}()
	p, _, err := identify(child.Pid)
	if err != nil {
		return err
	}
	p.Cgroups = cgroups
	// It joins its cgroups before it is on record as running, since stopping it waits for them to empty.
	if err := joinCgroups(cgroups, child.Pid); err != nil {
		return err
	}
	if err := record.Write(ctx, h.Records, p); err != nil {
		return err
	}
	if l.prepare != nil {
		if err := l.prepare(child.Pid); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(child.input).Encode(l.input); err != nil {
		return err
	}
	_ = child.ready.SetReadDeadline(time.Now().Add(startLimit))
	answer, err := io.ReadAll(child.ready)
	if err != nil {
		return err
	}
	if string(answer) != readyWord {
		log, _ := os.ReadFile(h.logPath(l.name))
		return errors.New(strings.TrimSpace(string(log)))
	}
	return nil
}

type helperProcess struct {
	*os.Process
	input io.WriteCloser
	ready *os.File
}

func startHelper[Input any](h *Host, l launch[Input]) (child helperProcess, err error) {
	if err := os.MkdirAll(h.path("logs"), 0o700); err != nil {
		return child, err
	}
	log, err := os.OpenFile(h.logPath(l.name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return child, err
	}
	defer log.Close()
	ready, childsEnd, err := os.Pipe()
	if err != nil {
		return child, err
	}
	defer childsEnd.Close()

	cmd := &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        []string{l.helper, h.Cluster(), l.name},
		Dir:         "/",
		Env:         []string{},
		Stdout:      log,
		Stderr:      log,
		ExtraFiles:  []*os.File{childsEnd, l.extraFile},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Cloneflags: l.namespaces},
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return child, errors.Join(err, ready.Close())
	}
	if l.inNetwork {
		err = h.inNetwork(cmd.Start)
	} else {
		err = cmd.Start()
	}
	if err != nil {
		return child, errors.Join(err, ready.Close())
	}
	go func() { _, _ = cmd.Process.Wait() }() // reaps it, should it end before planner does
	return helperProcess{cmd.Process, input, ready}, nil
}
