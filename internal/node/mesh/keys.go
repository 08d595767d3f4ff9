package mesh

import (
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// Keys derives every machine's keys from one stored secret, so that no crash can lose one.
// derive returns 32 bytes. It and its callers ignore errors that only a key of the wrong length can cause.
// BootKey returns the SSH host key in a machine's user data. Each machine has a seed of its own.
// HostKey returns the SSH host key that replaces the BootKey before the machine joins.
// WireGuard returns a peer's keys. They follow from its name, so the other machines already know the key of its replacement.
type Keys struct{ Secret string }

// A Keypair is in the text forms that its program reads.
type Keypair struct{ Private, Public string }

// The errors below are those of a key of the wrong length, which these never have.
func (k Keys) derive(purpose, subject string) []byte {
	key, _ := hkdf.Key(sha256.New, []byte(k.Secret), nil, purpose+"/"+subject, 32)
	return key
}

// BootKey returns the SSH host key in a machine's user data. seed is the machine's own.
func (k Keys) BootKey(seed string) Keypair { return hostKey(k.derive("boot-key", seed)) }

// HostKey returns the one that takes its place before the machine joins.
func (k Keys) HostKey(seed string) Keypair { return hostKey(k.derive("host-key", seed)) }

// Snapshots returns the key with which control planes seal their scheduled snapshots.
func (k Keys) Snapshots() []byte { return k.derive("snapshots", "") }

func hostKey(seed []byte) Keypair {
	private := ed25519.NewKeyFromSeed(seed)
	block, _ := ssh.MarshalPrivateKey(private, "")
	public, _ := ssh.NewPublicKey(private.Public())
	return Keypair{Private: string(pem.EncodeToMemory(block)), Public: string(ssh.MarshalAuthorizedKey(public))}
}

// WireGuard returns a peer's. It goes by name, so that the others know a replacement already.
func (k Keys) WireGuard(name string) Keypair {
	private, _ := ecdh.X25519().NewPrivateKey(k.derive("wireguard", name))
	return Keypair{
		Private: base64.StdEncoding.EncodeToString(private.Bytes()),
		Public:  base64.StdEncoding.EncodeToString(private.PublicKey().Bytes()),
	}
}

// PeerSection returns a peer's part of a WireGuard config. endpoint is zero for one that calls in.
func PeerSection(peer nodeconfig.Peer, endpoint netip.Addr) string {
	allowed := []string{peer.Address.String() + "/32"}
	if peer.Pods.IsValid() {
		allowed = append(allowed, peer.Pods.String())
	}
	section := fmt.Sprintf("\n# %s\n[Peer]\nPublicKey = %s\nAllowedIPs = %s\n", peer.Name, peer.PublicKey, strings.Join(allowed, ", "))
	if endpoint.IsValid() {
		section += fmt.Sprintf("Endpoint = %s\n", netip.AddrPortFrom(endpoint, nodeconfig.WireGuardPort))
	}
	return section
}
