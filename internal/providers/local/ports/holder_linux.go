package ports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
)

// tcpListen is the kernel's number for the state of a listening socket.
const tcpListen = 0x0a

// HolderOf finds the process that has a port. It serves to explain, so whatever it cannot read it passes over.
func HolderOf(port Port) Holder {
	sockets := socketsOn(port)
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if !hasAny(process, sockets) {
			continue
		}
		holder := Holder{PID: process.PID}
		holder.Program, _ = process.Comm()
		if args, _ := process.CmdLine(); len(args) == 3 && strings.HasPrefix(args[0], ProcessPrefix) {
			holder.Cluster = args[1]
		}
		return holder
	}
	return Holder{}
}

// IsHeldBy reports whether one process has a port. It is much quicker than HolderOf, which looks at them all.
func IsHeldBy(port Port, pid int) bool {
	process, err := procfs.NewProc(pid)
	return err == nil && hasAny(process, socketsOn(port))
}

func hasAny(process procfs.Proc, sockets []string) bool {
	files, _ := process.FileDescriptorTargets()
	return slices.ContainsFunc(files, func(file string) bool { return slices.Contains(sockets, file) })
}

// socketsOn returns the sockets that stand in a port's way, by the names that they have among a process's files.
func socketsOn(port Port) (names []string) {
	// This is not /proc/self, whose thread may be visiting the cluster's network.
	proc, err := procfs.NewFS("/proc/thread-self")
	if err != nil {
		return nil
	}
	for _, socket := range readSockets(proc, port.Protocol) {
		coversLoopback := socket.LocalAddr.IsUnspecified() || socket.LocalAddr.Equal(loopback().AsSlice())
		listens := port.Protocol == corev1.ProtocolUDP || socket.St == tcpListen
		if socket.LocalPort == uint64(port.Number) && coversLoopback && listens {
			names = append(names, fmt.Sprintf("socket:[%d]", socket.Inode))
		}
	}
	return names
}

func readSockets(proc procfs.FS, protocol corev1.Protocol) procfs.NetIPSocket {
	if protocol == corev1.ProtocolUDP {
		v4, _ := proc.NetUDP()
		v6, _ := proc.NetUDP6()
		return procfs.NetIPSocket(append(v4, v6...))
	}
	v4, _ := proc.NetTCP()  //nolint:staticcheck // Its successor is netlink, which is too much for an error message.
	v6, _ := proc.NetTCP6() //nolint:staticcheck // As above.
	return procfs.NetIPSocket(append(v4, v6...))
}
