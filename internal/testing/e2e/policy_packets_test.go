//go:build e2e && linux

package e2e

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netns"

	"github.com/planner/planner/internal/testing/testrig"
)

// A netSpace is a network namespace with no way out, which ends with its test.
type netSpace struct {
	t      *testing.T
	handle netns.NsHandle
}

func newNetSpace(t *testing.T) netSpace {
	space := netSpace{t: t}
	testrig.Must(t, onOwnThread(func() (err error) {
		space.handle, err = netns.New()
		return err
	}))
	t.Cleanup(func() { testrig.Must(t, space.handle.Close()) })
	space.run("ip link set lo up; echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad")
	return space
}

// onOwnThread runs f on a thread that ends with it, so that f may enter another namespace.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- f()
	}()
	return <-done
}

func (s netSpace) do(f func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(s.handle); err != nil {
			return err
		}
		return f()
	})
}

func (s netSpace) run(script string) {
	testrig.Must(s.t, s.do(func() error {
		if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", script, err, output)
		}
		return nil
	}))
}

// connect gives another namespace the link eth0, whose other end is here.
func (s netSpace) connect(link string, other netSpace) {
	const script = "ip link add %s type veth peer name eth0 netns /proc/%d/fd/%d; ip link set %[1]s up"
	s.run(fmt.Sprintf(script, link, os.Getpid(), other.handle))
	other.run("ip link set eth0 up")
}

// A netHost is an address in a namespace.
type netHost struct {
	netSpace
	address netip.Addr
}

// reaches reports whether a connection is made, or a packet arrives, at a port such as udp/53 within a time.
func (from netHost) reaches(t *testing.T, to netHost, port string, limit time.Duration) bool {
	protocol, digits, _ := strings.Cut(port, "/")
	number, err := strconv.Atoi(digits)
	testrig.Must(t, err)
	source, target := netip.AddrPortFrom(from.address, 0), netip.AddrPortFrom(to.address, uint16(number))
	switch protocol {
	case "tcp":
		var listener net.Listener
		testrig.Must(t, to.do(func() (err error) {
			listener, err = net.Listen("tcp", ":"+digits)
			return err
		}))
		defer listener.Close()
		return from.send(net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(source), Timeout: limit}, "tcp", target.String(), nil) == nil
	case "udp":
		arrives := to.listen(t, "udp4", ":"+digits, limit)
		testrig.Must(t, from.send(net.Dialer{LocalAddr: net.UDPAddrFromAddrPort(source)}, "udp4", target.String(), []byte("hello")))
		return arrives()
	default:
		// Not every kernel has SCTP's sockets, so this is the protocol's common header, written out.
		header := binary.BigEndian.AppendUint16([]byte{0x80, 0}, uint16(number))
		arrives := to.listen(t, "ip4:132", to.address.String(), limit)
		dialer := net.Dialer{LocalAddr: &net.IPAddr{IP: from.address.AsSlice()}}
		testrig.Must(t, from.send(dialer, "ip4:132", to.address.String(), append(header, make([]byte, 8)...)))
		return arrives()
	}
}

func (s netSpace) send(dialer net.Dialer, network, address string, data []byte) error {
	return s.do(func() error {
		conn, err := dialer.Dial(network, address)
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Write(data)
		return err
	})
}

// listen returns a function that waits for one packet.
func (s netSpace) listen(t *testing.T, network, address string, limit time.Duration) (arrives func() bool) {
	var conn net.PacketConn
	testrig.Must(t, s.do(func() (err error) {
		conn, err = net.ListenPacket(network, address)
		return err
	}))
	return func() bool {
		defer conn.Close()
		testrig.Must(t, conn.SetReadDeadline(time.Now().Add(limit)))
		_, _, err := conn.ReadFrom(make([]byte, 100))
		return err == nil
	}
}
