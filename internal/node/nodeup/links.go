package nodeup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const (
	// meshLink is the WireGuard interface, or else the bridge network's VXLAN.
	meshLink = "planner0"
	// vxlanPort is apart from those of the add-ons.
	vxlanPort = 8473
	// wireGuardPath is in the folder that Ubuntu's AppArmor lets wg read.
	wireGuardPath = "/etc/wireguard/" + meshLink + ".conf"
	// linkedPath holds the peers that have routes. Like the routes, it is gone after a reboot.
	linkedPath = "/run/planner/linked.json"
)

// A script is a list of shell commands. Only addresses and an interface's name come into them from outside.
// link gives the machine its private address, and routes to the other machines and their pods.
type script struct{ strings.Builder }

func (s *script) add(format string, args ...any) { fmt.Fprintf(s, format+"\n", args...) }

// link gives the machine its private address, and its ways to the others and their pods.
func (n *nodeup) link(ctx context.Context, peers []nodeconfig.Peer) error {
	private, err := n.privateInterface(ctx)
	if err != nil {
		return err
	}
	var s script
	ranges, own := n.config.Network, n.place
	// Some images do this by DHCP, and some never do. The network is routed: all goes by its gateway.
	s.add("ip link set %s mtu %d up", private, mesh.PrivateMTU)
	s.add("ip -4 address show dev %s | grep -qF ' %[2]s/' || ip address add %[2]s/32 dev %[1]s", private, own.Private)
	s.add("ip route replace %s via %s dev %s onlink", ranges.Nodes, ranges.Nodes.Addr().Next(), private)
	switch {
	case n.config.Mesh.Communication == nodeconfig.WireGuard:
		if err := n.wireGuard(&s, peers); err != nil {
			return err
		}
	case own.Pods.IsValid():
		n.vxlan(&s, peers)
	}
	if own.Pods.IsValid() {
		masquerade := fmt.Sprintf("POSTROUTING -s %s ! -d %s -j MASQUERADE", own.Pods, ranges.Pods)
		s.add("iptables -w -t nat -C %[1]s 2>/dev/null || iptables -w -t nat -A %[1]s", masquerade)
	}
	if err := n.Exec(ctx, "sh", "-ec", s.String()); err != nil {
		return errors.New("the machine's network could not be set up; the log has the complaint")
	}
	return writeJSON(n.FS, linkedPath, nodeconfig.Shared{FormatVersion: nodeconfig.FormatVersion, Peers: peers})
}

// privateInterface goes by MAC address. The name depends on the image and the server's type, and on what other networks it is in.
func (n *nodeup) privateInterface(ctx context.Context) (name string, _ error) {
	delivered, err := afero.ReadFile(n.FS, nodeconfig.PrivateMACPath)
	if err != nil {
		return "", err
	}
	mac := strings.TrimSpace(string(delivered))
	err = engine.Wait(ctx, "the private network's interface", time.Minute, func(context.Context) error {
		paths, _ := afero.Glob(n.FS, "/sys/class/net/*/address") // only a malformed pattern fails
		for _, file := range paths {
			if address, _ := afero.ReadFile(n.FS, file); strings.TrimSpace(string(address)) == mac {
				name = path.Base(path.Dir(file))
				return nil
			}
		}
		return engine.Transient(fmt.Errorf("none has the MAC address %s", mac))
	})
	return name, err
}

func (n *nodeup) wireGuard(s *script, peers []nodeconfig.Peer) error {
	config := fmt.Sprintf("[Interface]\nPrivateKey = %s\nListenPort = %d\n", n.place.WireGuardKey, nodeconfig.WireGuardPort)
	for _, peer := range peers {
		config += mesh.PeerSection(peer, peer.Private)
	}
	s.add("[ -e /sys/class/net/%[1]s ] || ip link add %[1]s type wireguard 2>/dev/null || wireguard-go %[1]s", meshLink)
	s.add("wg syncconf %s %s", meshLink, wireGuardPath)
	s.add("ip link set %s mtu %d up", meshLink, mesh.MTU)
	s.add("ip address replace %s dev %s", netip.PrefixFrom(n.place.Address, n.config.Mesh.Tunnel.Bits()), meshLink)
	if n.place.Pods.IsValid() {
		s.add("ip route replace %s dev %s src %s", n.config.Network.Pods, meshLink, n.place.Address)
	}
	return files.Write(n.FS, wireGuardPath, []byte(config), 0o600)
}

// vxlan gives each machine's end the first address of its pods' subnet, and a MAC that follows from that.
func (n *nodeup) vxlan(s *script, peers []nodeconfig.Peer) {
	mac := func(peer nodeconfig.Peer) net.HardwareAddr {
		return append([]byte{0x0a, 0x77}, peer.Pods.Addr().AsSlice()...)
	}
	s.add("[ -e /sys/class/net/%[1]s ] || ip link add %[1]s address %s mtu %d type vxlan id 1 local %s dstport %d nolearning",
		meshLink, mac(n.place.Peer), mesh.MTU, n.place.Address, vxlanPort)
	s.add("ip link set %s up", meshLink)
	s.add("ip address replace %s/32 dev %s", n.place.Pods.Addr(), meshLink)
	// Without this, what is sent to a machine that has gone would leave by the public interface.
	s.add("ip route replace unreachable %s", n.config.Network.Pods)
	linked, _ := readDelivered[nodeconfig.Shared](n.FS, linkedPath) // absent after a boot
	for _, gone := range linked.Peers {
		if !slices.ContainsFunc(peers, func(peer nodeconfig.Peer) bool { return peer.Pods == gone.Pods }) {
			s.add("ip route flush exact %s", gone.Pods)
			s.add("bridge fdb del %s dev %s || true", mac(gone), meshLink)
		}
	}
	for _, peer := range peers {
		s.add("ip neighbour replace %s lladdr %s dev %s nud permanent", peer.Pods.Addr(), mac(peer), meshLink)
		s.add("bridge fdb replace %s dev %s dst %s", mac(peer), meshLink, peer.Address)
		s.add("ip route replace %s via %s dev %s onlink", peer.Pods, peer.Pods.Addr(), meshLink)
	}
}
