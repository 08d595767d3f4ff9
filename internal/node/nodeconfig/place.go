package nodeconfig

import "net/netip"

// Where a machine that cannot read the store finds what planner delivers, and the unit that acts on it.
const (
	Inbox      = "/var/lib/planner/inbox"
	PlacePath  = "/etc/planner/place.json"
	SharedPath = "/etc/planner/shared.json"
	// PrivateMACPath holds the MAC address of the private interface. It is not in the Place, where an older nodeup would refuse it.
	PrivateMACPath = "/etc/planner/private-mac"
	NetworkUnit    = "planner-network.service"
)

// InboxURL returns where a machine finds a delivered asset.
func InboxURL(sha256 string) string { return "file://" + Inbox + "/" + sha256 }

// An OS is a machine's operating system.
type OS string

// The operating systems.
const (
	Debian  OS = "debian"
	Ubuntu  OS = "ubuntu"
	MicroOS OS = "microos"
)

// A Reach names one of a machine's addresses, by which the others reach it.
// WireGuardPort differs from the ports of Flannel, Calico and Cilium, so that their own WireGuard can run too.
type Reach string

// The addresses.
const (
	Public    Reach = "public"
	Internal  Reach = "internal"
	WireGuard Reach = "wireguard"
)

// WireGuardPort is apart from those of Flannel, Calico and Cilium.
const WireGuardPort = 51822

// A Mesh says how machines reach each other.
type Mesh struct {
	Communication Reach `json:"communication,omitempty"`
	// Tunnel is WireGuard's range.
	Tunnel netip.Prefix `json:"wireguardCIDR,omitzero"`
}

// A Peer is a machine as the others see it.
type Peer struct {
	Name string `json:"name"`
	// Address is the address of its Node. Private is zero for the administrator, who connects from outside.
	Address netip.Addr `json:"address"`
	Private netip.Addr `json:"private,omitzero"`
	// Pods is set with the bridge network, and PublicKey with WireGuard.
	Pods      netip.Prefix `json:"pods,omitzero"`
	PublicKey string       `json:"publicKey,omitempty"`
}

// A Place is what sets a machine apart from the rest of its group. It holds secrets, and is delivered before the machine joins.
type Place struct {
	FormatVersion int `json:"formatVersion"`
	Peer
	// HostKey replaces the one in the user data, which any pod can read.
	HostKey      string `json:"hostKey"`
	WireGuardKey string `json:"wireguardKey,omitempty"`
}

// Shared is the same on every machine, and changes while they run.
type Shared struct {
	FormatVersion int      `json:"formatVersion"`
	Peers         []Peer   `json:"peers,omitempty"`
	SSHKeys       []string `json:"sshKeys,omitempty"`
}
