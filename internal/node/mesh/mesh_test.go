package mesh_test

import (
	"net/netip"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
)

func layout(reach nodeconfig.Reach, cni nodeconfig.CNI) mesh.Layout {
	return mesh.Layout{
		Network: nodeconfig.Network{Nodes: netip.MustParsePrefix("10.0.0.0/16"), Pods: netip.MustParsePrefix("10.128.0.0/9"), CNI: cni},
		Mesh:    nodeconfig.Mesh{Communication: reach, Tunnel: netip.MustParsePrefix("172.29.0.0/16")},
	}
}

func TestAMachinesAddressesFollowFromItsBlockAndNumber(t *testing.T) {
	public := netip.MustParseAddr("203.0.113.7")
	for _, c := range []struct {
		reach         nodeconfig.Reach
		block, number int
		address, pods string
	}{
		{nodeconfig.Internal, 1, 1, "10.0.1.1", "10.128.129.0/24"},
		{nodeconfig.Internal, 2, 1, "10.0.2.1", "10.129.1.0/24"},
		{nodeconfig.Internal, 255, 127, "10.0.255.127", "10.255.255.0/24"},
		{nodeconfig.WireGuard, 7, 2, "172.29.7.2", "10.131.130.0/24"},
		{nodeconfig.Public, 7, 2, "203.0.113.7", "10.131.130.0/24"},
	} {
		l := layout(c.reach, nodeconfig.Bridge)
		peer := l.Peer("machine", mesh.Private(l.Range(c.block), c.number), public)
		if peer.Address.String() != c.address || peer.Pods.String() != c.pods {
			t.Errorf("%+v: got %s and %s", c, peer.Address, peer.Pods)
		}
	}
	peer := layout(nodeconfig.Internal, nodeconfig.Cilium).Peer("machine", netip.MustParseAddr("10.0.1.1"), public)
	if peer.Pods.IsValid() {
		t.Errorf("a machine has the pod subnet %s, though the add-on hands those out", peer.Pods)
	}
}

// A group whose block changed would get new addresses. The CRC-32 of "123456789" is its standard check value, 3421780262.
func TestAGroupKeepsItsBlock(t *testing.T) {
	for nodes, want := range map[string]int{
		"10.0.0.0/16": 1 + 3421780262%255,
		"10.0.0.0/20": 1 + 3421780262%15,
		"10.0.0.0/23": 1,
	} {
		if got := mesh.BlockOf(netip.MustParsePrefix(nodes), "123456789"); got != want {
			t.Errorf("%s: got the block %d, want %d", nodes, got, want)
		}
	}
}

func TestKeysDependOnTheSecretThePurposeAndTheMachine(t *testing.T) {
	derive := func() []string {
		var public []string
		for _, keys := range []mesh.Keys{{Secret: "one"}, {Secret: "two"}} {
			for _, machine := range []string{"a", "b"} {
				public = append(public, keys.BootKey(machine).Public, keys.HostKey(machine).Public, keys.WireGuard(machine).Public)
			}
		}
		return public
	}
	again := derive()
	seen := map[string]bool{}
	for i, key := range derive() {
		if seen[key] {
			t.Errorf("key %d is the same as an earlier one", i)
		}
		if key != again[i] {
			t.Errorf("key %d differs when it is derived again", i)
		}
		seen[key] = true
	}
}

func TestAHostKeysHalvesBelongTogether(t *testing.T) {
	pair := mesh.Keys{Secret: "secret"}.HostKey("a")
	signer, err := ssh.ParsePrivateKey([]byte(pair.Private))
	if err != nil {
		t.Fatal(err)
	}
	if public := string(ssh.MarshalAuthorizedKey(signer.PublicKey())); public != pair.Public {
		t.Errorf("the private key goes with %q, and not with %q", public, pair.Public)
	}
}
