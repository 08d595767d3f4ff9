package machines

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/planner/planner/internal/state/files"
)

const bridgeName = "bridge"

// linkLocal holds a cloud host's metadata service, whose credentials a machine must not reach through egress.
var linkLocal = netip.MustParsePrefix("169.254.0.0/16")

func (h *Host) namespaceExists() bool {
	var stat unix.Statfs_t
	return unix.Statfs(h.namespacePath(), &stat) == nil && stat.Type == unix.NSFS_MAGIC
}

// makeNamespace mounts the namespace last, so that one that exists is whole.
func (h *Host) makeNamespace(network Network) error {
	return inNamespace(netns.New, func() error {
		bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, HardwareAddr: hardwareAddress(network.Gateway())}}
		err := errors.Join(
			netlink.LinkAdd(bridge),
			raise("lo", netip.Prefix{}),
			raise(bridgeName, netip.PrefixFrom(network.Gateway(), network.CIDR.Bits())),
			netlink.RouteAdd(&netlink.Route{Dst: toIPNet(linkLocal), Type: unix.RTN_UNREACHABLE}),
			os.WriteFile(h.namespacePath(), nil, 0o600),
		)
		// All of these belong to the new namespace.
		for _, setting := range [][2]string{
			{"ip_forward", "1"},
			{"conf/all/send_redirects", "0"},
			{"conf/" + bridgeName + "/send_redirects", "0"},
			// The egress gateway takes every source for a neighbour, so the router answers for them and needs no NAT.
			{"conf/default/proxy_arp", "1"},
		} {
			err = errors.Join(err, os.WriteFile("/proc/sys/net/ipv4/"+setting[0], []byte(setting[1]), 0o644))
		}
		if err != nil {
			return err
		}
		return unix.Mount("/proc/thread-self/ns/net", h.namespacePath(), "", unix.MS_BIND, "")
	})
}

func (h *Host) removeNamespace() error {
	if h.namespaceExists() {
		if err := unix.Unmount(h.namespacePath(), unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmounting %s: %w", h.namespacePath(), err)
		}
	}
	return files.Remove(h.fs, h.namespacePath())
}

func (h *Host) startEgress(ctx context.Context) error {
	program, err := exec.LookPath(egressProgram)
	if err != nil {
		return err
	}
	err = spawn(ctx, h, launch[[]string]{name: egressProcess, helper: egressHelper, input: []string{
		program, "--configure", "--cidr=" + EgressRange.String(), "--disable-host-loopback",
		"--ready-fd=" + strconv.Itoa(readyFD), "--netns-type=path", h.namespacePath(), "uplink",
	}})
	if err != nil {
		return err
	}
	// By default each proxied ARP reply is held back for most of a second.
	return h.inNetwork(func() error { return os.WriteFile("/proc/sys/net/ipv4/neigh/uplink/proxy_delay", []byte("0"), 0o644) })
}

// plug gives the process of a machine its interface, and routes its pods' subnet to it.
func (h *Host) plug(m Machine, pid int) error {
	return h.inNetwork(func() error {
		bridge, err := netlink.LinkByName(bridgeName)
		if err != nil {
			return err
		}
		cable := netlink.NewVeth(netlink.NewLinkAttrs())
		cable.Name = cableName(m)
		cable.MasterIndex = bridge.Attrs().Index
		cable.PeerName = machineInterface
		cable.PeerHardwareAddr = hardwareAddress(m.Address)
		cable.PeerNamespace = netlink.NsPid(pid)
		if err := netlink.LinkAdd(cable); err != nil {
			return fmt.Errorf("adding %s: %w", cable.Name, err)
		}
		return errors.Join(netlink.LinkSetUp(cable), netlink.RouteReplace(podRoute(m)))
	})
}

// unplug does at once what the kernel does some time after a machine's last process ends.
func (h *Host) unplug(m Machine) error {
	if !h.namespaceExists() {
		return nil
	}
	return h.inNetwork(func() error {
		if err := netlink.RouteDel(podRoute(m)); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
		cable, err := netlink.LinkByName(cableName(m))
		if err == nil {
			err = netlink.LinkDel(cable)
		}
		if errors.As(err, &netlink.LinkNotFoundError{}) || errors.Is(err, unix.ENODEV) {
			return nil
		}
		return err
	})
}

func cableName(m Machine) string { return "slot" + strconv.Itoa(m.Slot) }

func podRoute(m Machine) *netlink.Route {
	return &netlink.Route{Dst: toIPNet(m.Pods), Gw: m.Address.AsSlice()}
}

// Dial connects to an address on the cluster's network, to which the host has no route.
func (h *Host) Dial(ctx context.Context, address netip.AddrPort) (conn net.Conn, err error) {
	err = h.inNetwork(func() (err error) {
		conn, err = new(net.Dialer).DialTCP(ctx, "tcp4", netip.AddrPort{}, address)
		return err
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (h *Host) inNetwork(f func() error) error {
	if !h.namespaceExists() {
		return errors.New("the cluster's network is not running; `planner apply` starts it")
	}
	return inNamespace(func() (netns.NsHandle, error) {
		handle, err := netns.GetFromPath(h.namespacePath())
		if err != nil {
			return handle, err
		}
		return handle, netns.Set(handle)
	}, f)
}

// inNamespace runs f on a thread that enter has moved to another network namespace.
func inNamespace(enter func() (netns.NsHandle, error), f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := netns.Get()
		if err != nil {
			done <- err
			return
		}
		defer home.Close()
		entered, err := enter()
		if err == nil {
			err = f()
		}
		_ = entered.Close()
		// A thread that cannot go home stays locked, and so ends with this goroutine.
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

// raise brings an interface up, with an address if one is given.
func raise(name string, address netip.Prefix) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	if address.IsValid() {
		if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: toIPNet(address)}); err != nil {
			return err
		}
	}
	return netlink.LinkSetUp(link)
}

// hardwareAddress follows from the IP address, so that neighbours' ARP caches survive a restart.
func hardwareAddress(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x00}, address.AsSlice()...)
}

func toIPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
}
