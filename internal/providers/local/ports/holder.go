package ports

import (
	"errors"
	"fmt"
	"syscall"
)

// ProcessPrefix starts the name of each of planner's processes on the host. Its first argument is its cluster's name.
const ProcessPrefix = "planner-"

// A Holder is the process that has a port. It is zero if that cannot be seen from here.
type Holder struct {
	PID     int
	Program string
	// Cluster is set if the process is planner's own.
	Cluster string
}

func (h Holder) String() string {
	switch {
	case h.PID == 0:
		return "another program on this host"
	case h.Cluster != "":
		return "the local cluster " + h.Cluster
	}
	return fmt.Sprintf("the program %s (process %d) on this host", h.Program, h.PID)
}

// InUse reports whether a port is taken. It asks the kernel, by taking the port for a moment.
func InUse(port Port) bool {
	socket, _, err := Relay{}.listen(port)
	if err == nil {
		_ = socket.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}

// InUseBy returns the error for a port that something else has.
func InUseBy(port Port, holder string) error { return fmt.Errorf("%s is in use by %s", port, holder) }

// explain names the cause of a failure to take a port.
func explain(port Port, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return InUseBy(port, HolderOf(port).String())
	}
	return fmt.Errorf("%s cannot be opened: %w", port, err)
}
