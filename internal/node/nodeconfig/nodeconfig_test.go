package nodeconfig_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/planner/planner/internal/node/nodeconfig"
)

func network(nodes, pods string) nodeconfig.Network {
	return nodeconfig.Network{Nodes: netip.MustParsePrefix(nodes), Pods: netip.MustParsePrefix(pods)}
}

func TestTheSmallerRangeLimitsTheSlots(t *testing.T) {
	for _, c := range []struct {
		nodes, pods string
		want        int
	}{
		{"10.0.0.0/24", "10.244.0.0/16", 245}, // .10 to .254
		{"10.0.0.0/16", "10.244.0.0/16", 256},
		{"10.0.0.0/24", "10.244.0.0/24", 1},
		{"10.0.0.0/24", "10.244.0.0/25", 0},
		{"10.0.0.0/29", "10.244.0.0/16", 0},
	} {
		if got := network(c.nodes, c.pods).Slots(); got != c.want {
			t.Errorf("%s and %s have %d slots, want %d", c.nodes, c.pods, got, c.want)
		}
	}
}

func TestAMachinesAddressGivesItsPodSubnet(t *testing.T) {
	ranges := network("10.0.0.0/16", "10.244.0.0/16")
	for address, want := range map[string]string{
		"10.0.0.10": "10.244.0.0/24",
		"10.0.1.9":  "10.244.255.0/24",
		"10.0.0.9":  "",
		"10.0.1.10": "",
	} {
		subnet, err := ranges.PodSubnet(netip.MustParseAddr(address))
		if (err != nil) != (want == "") || (err == nil && subnet.String() != want) {
			t.Errorf("%s: got %s and the error %v, want %q", address, subnet, err, want)
		}
	}
}

func TestParseRefusesWhatItWouldNotUnderstand(t *testing.T) {
	for text, want := range map[string]string{
		`{"formatVersion": 2, "later": true}`: "format version 2",
		`{"cluster": "demo"}`:                 "format version 0",
		`{"formatVersion": 1, "later": true}`: `unknown field "later"`,
		`{"formatVersion": 1} {}`:             "after top-level value",
	} {
		if _, err := nodeconfig.Parse[nodeconfig.Boot]([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want %q", text, err, want)
		}
	}
}

// A field that is written even when it is empty would change the hash of every cluster's configs, and so replace its machines.
func TestAnEmptyConfigHasOnlyTheOriginalFields(t *testing.T) {
	const want = `{"formatVersion":1,"cluster":"","group":"","role":"","kubernetes":"",` +
		`"network":{"cidr":"","podCIDR":"","serviceCIDR":"","cni":""},"apiServers":null,"trust":null,"assets":null}`
	data, err := nodeconfig.Config{}.Marshal()
	if got := strings.Join(strings.Fields(string(data)), ""); err != nil || got != want {
		t.Errorf("got %s and the error %v, want %s", got, err, want)
	}
}

func TestWhichLabelsAKubeletMaySet(t *testing.T) {
	for label, want := range map[string]bool{
		"team":                           true,
		"kubernetes.io":                  true,
		"example.com/team":               true,
		"notkubernetes.io/team":          true,
		"topology.kubernetes.io/zone":    true,
		"node.kubernetes.io/pool":        true,
		"node-role.kubernetes.io/worker": false,
		"kubernetes.io/role":             false,
		"k8s.io/team":                    false,
	} {
		if got := nodeconfig.KubeletMaySet(label); got != want {
			t.Errorf("KubeletMaySet(%q) = %t", label, got)
		}
	}
}

func TestParseTaint(t *testing.T) {
	for text, valid := range map[string]bool{
		"gpu:NoSchedule":                 true,
		"example.com/gpu=a100:NoExecute": true,
		"gpu=a100":                       false,
		"gpu:noschedule":                 false,
		":NoSchedule":                    false,
		"gpu=a b:NoSchedule":             false,
	} {
		taint, err := nodeconfig.ParseTaint(text)
		if (err == nil) != valid || (valid && taint.ToString() != text) {
			t.Errorf("%q: got %q and the error %v", text, taint.ToString(), err)
		}
	}
}

func TestWhichFolderAFlagNames(t *testing.T) {
	for _, c := range []struct {
		flag, value, folder string
		isPath              bool
	}{
		{"token-auth-file", "/etc/planner/files/tokens.csv", nodeconfig.FilesDir, true},
		{"audit-log-path", "/var/log/kubernetes/audit.log", nodeconfig.LogDir, true},
		{"token-auth-file", "/etc/planner/files/../boot.json", "", true},
		{"token-auth-file", "/etc/planner/files-2/tokens.csv", "", true},
		{"audit-log-path", "-", "", false},
		{"etcd-prefix", "/registry", "", false},
	} {
		if folder, isPath := nodeconfig.FolderOf(c.flag, c.value); folder != c.folder || isPath != c.isPath {
			t.Errorf("--%s=%s: got %q and %t, want %q and %t", c.flag, c.value, folder, isPath, c.folder, c.isPath)
		}
	}
}
