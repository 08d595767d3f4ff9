//go:build !linux

package machines

import (
	"context"
	"net"
	"net/netip"
	"os/exec"

	"github.com/planner/planner/internal/providers/local/ports"
)

// RunHelper does nothing where there are no helpers.
func RunHelper() {}

// Dial fails where there is no network to dial on.
func (*Host) Dial(context.Context, netip.AddrPort) (net.Conn, error) { return nil, ErrUnsupported }

func (*Host) namespaceExists() bool                                           { return false }
func (*Host) makeNamespace(Network) error                                     { return ErrUnsupported }
func (*Host) removeNamespace() error                                          { return ErrUnsupported }
func (*Host) startEgress(context.Context) error                               { return ErrUnsupported }
func (*Host) startBalancer(context.Context, Balancer, *net.TCPListener) error { return ErrUnsupported }
func (*Host) boot(context.Context, Machine, Network) error                    { return ErrUnsupported }
func (*Host) importImages(context.Context, string, string, string, []string) error {
	return ErrUnsupported
}
func (*Host) unplug(Machine) error   { return ErrUnsupported }
func (process) alive() (bool, error) { return false, ErrUnsupported }
func (process) kill() error          { return ErrUnsupported }
func runAttached(*exec.Cmd) error    { return ErrUnsupported }
func flushFileSystem(string) error   { return ErrUnsupported }

func (process) halt(context.Context) error { return ErrUnsupported }

func (*Host) startForwarder(context.Context, []ports.Mapping, HelperLogin) error {
	return ErrUnsupported
}

// CheckCgroups returns why machines could not be given cgroups.
func CheckCgroups() error { return ErrUnsupported }
