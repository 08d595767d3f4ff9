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

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/ec2node"
	"github.com/planner/planner/internal/state/pki"

	"github.com/planner/planner/internal/node/cni"

	"github.com/spf13/afero"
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
	// OpenCloud is called only if the boot config names a store.
	OpenCloud func(context.Context, nodeconfig.Boot) (Cloud, error)
}

// ThisMachine returns the machine that the process is on. Programs write to output.
func ThisMachine(output io.Writer) Machine {
	return Machine{
		FS:   afero.NewOsFs(),
		Arch: runtime.GOARCH,
		Exec: func(ctx context.Context, command ...string) error {
			cmd := exec.CommandContext(ctx, command[0], command[1:]...)
			cmd.Stdout, cmd.Stderr = output, output
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("%s: %w", strings.Join(command, " "), err)
			}
			return nil
		},
		Fingerprint: func(ctx context.Context) cni.Fingerprint {
			return cni.Take(ctx, cni.ConfigDir, []string{cni.PluginDir}, time.Minute) // a booting machine is busy
		},
		OpenCluster: func(server string, ca pki.Signer) (Cluster, error) { return connect(server, ca) },
		OpenCloud: func(ctx context.Context, boot nodeconfig.Boot) (Cloud, error) {
			return ec2node.Open(ctx, boot.Region, boot.Cluster)
		},
		AddressTowards: func(server string) (netip.Addr, error) {
			// Connecting a UDP socket picks a route and sends nothing.
			socket, err := net.Dial("udp4", server)
			if err != nil {
				return netip.Addr{}, err
			}
			defer socket.Close()
			local, err := netip.ParseAddrPort(socket.LocalAddr().String())
			return local.Addr(), err
		},
	}
}
