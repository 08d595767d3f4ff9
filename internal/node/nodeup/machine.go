package nodeup

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/state/pki"
)

// A Machine is what nodeup acts on.
type Machine struct {
	FS   afero.Fs
	Arch string
	// Exec runs a program to its end.
	Exec func(ctx context.Context, command ...string) error
	// Fingerprint returns the machine's CNI networks and plugins.
	Fingerprint func(ctx context.Context) cni.Fingerprint
	// AddressTowards returns the machine's own address on the route to a host:port.
	AddressTowards func(server string) (netip.Addr, error)
	// OpenCluster is called only on a control plane that planner has told to join.
	OpenCluster func(server string, ca pki.Signer) (Cluster, error)
	// Clouds are those that the machine may be in. They are used only if the boot config names a store.
	Clouds []Cloud
}

// ThisMachine returns the machine that the process is on. The programs that it runs write to log.
func ThisMachine(log io.Writer, clouds ...Cloud) Machine {
	return Machine{
		FS:   afero.NewOsFs(),
		Arch: runtime.GOARCH,
		Exec: func(ctx context.Context, command ...string) error {
			cmd := exec.CommandContext(ctx, command[0], command[1:]...)
			cmd.Stdout, cmd.Stderr = log, log
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("%s: %w", strings.Join(command, " "), err)
			}
			return nil
		},
		Fingerprint: func(ctx context.Context) cni.Fingerprint {
			// The limit is long, because a booting machine is busy.
			return cni.Take(ctx, cni.ConfigDir, []string{cni.PluginDir}, time.Minute)
		},
		AddressTowards: addressTowards,
		OpenCluster:    func(server string, ca pki.Signer) (Cluster, error) { return connect(server, ca) },
		Clouds:         clouds,
	}
}

func addressTowards(server string) (netip.Addr, error) {
	// Connecting a UDP socket picks a route and sends nothing.
	socket, err := net.Dial("udp4", server)
	if err != nil {
		return netip.Addr{}, err
	}
	defer socket.Close()
	own, err := netip.ParseAddrPort(socket.LocalAddr().String())
	return own.Addr(), err
}
