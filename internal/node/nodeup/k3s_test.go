package nodeup_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/nodeup"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// k3sMachine is on MicroOS, and has had all delivered.
func k3sMachine(t *testing.T, role nodeconfig.Role, reach nodeconfig.Reach, initialise bool) *machine {
	m := &machine{t: t, fs: afero.NewMemMapFs()}
	config := nodeconfig.Config{
		Settings: nodeconfig.Settings{
			Cluster: "edge", Group: "g", Role: role, Kubernetes: "1.34.3", K3s: true, OS: nodeconfig.MicroOS, Mesh: nodeconfig.Mesh{Communication: reach},
			Network: nodeconfig.Network{
				Nodes: netip.MustParsePrefix("10.0.0.0/16"), Pods: netip.MustParsePrefix("10.244.0.0/16"), Services: netip.MustParsePrefix("10.96.0.0/16"), CNI: nodeconfig.Flannel,
			},
		},
		APIServers: []string{"10.0.0.254:6443"}, Trust: map[string]string{},
		Assets: map[string]nodeconfig.Asset{"k3s/k3s": {Type: nodeconfig.Program, Arch: "amd64", SHA256: files.Hash([]byte("k3s")), URLs: []string{nodeconfig.InboxURL("k3s")}}},
	}
	place := nodeconfig.Place{FormatVersion: 1, HostKey: "the host key", Peer: nodeconfig.Peer{Name: "edge-g-1", Private: netip.MustParseAddr("10.0.7.1")}}
	place.Address = place.Private
	credentials := nodeconfig.Credentials{FormatVersion: 1, NodeName: place.Name, Initialise: initialise, Keys: map[string]string{}}
	for _, name := range slices.Concat(pki.ControlPlaneKeysets, []string{pki.K3sServer, pki.K3sAgent}) {
		if config.Trust[name] = "public " + name; role == nodeconfig.ControlPlane {
			credentials.Keys[name] = "private " + name
		}
	}
	peer := nodeconfig.Peer{Name: "edge-g-2", Address: netip.MustParseAddr("172.29.7.2"), Private: place.Private.Next(), PublicKey: "the peer's key"}
	if reach == nodeconfig.WireGuard {
		config.Mesh.Tunnel, place.Address, place.WireGuardKey = netip.MustParsePrefix("172.29.0.0/16"), peer.Address.Prev(), "its own key"
	} else {
		config.Cloud = "hetzner"
	}
	if role == nodeconfig.Worker {
		credentials.Token, credentials.Taints = "private "+pki.K3sAgent, []string{"web=1:NoSchedule"}
		config.Kubelet, config.RegistryMirrors = json.RawMessage(`{"maxPods":64}`), map[string][]string{"docker.io": {"https://mirror.test"}}
	} else if !initialise {
		flags := nodeconfig.Component{Args: map[string]string{"v": "2"}}
		config.Network.CNI, config.Components = nodeconfig.Cilium, nodeconfig.Components{
			APIServer: nodeconfig.APIServer{Component: flags, CertificateNames: []string{"api.test"}}, ControllerManager: flags, Scheduler: flags, Etcd: flags,
		}
	}
	data, err := config.Marshal()
	testrig.Must(t, err)
	for path, content := range map[string]string{
		nodeconfig.ConfigPath: string(data), nodeconfig.PlacePath: toJSON(t, place), nodeconfig.CredentialsPath: toJSON(t, credentials), nodeconfig.Inbox + "/k3s": "k3s",
		nodeconfig.BootPath:           toJSON(t, nodeconfig.Boot{FormatVersion: 1, Config: nodeconfig.ConfigPath, SHA256: files.Hash(data), Delivered: true}),
		nodeconfig.SharedPath:         toJSON(t, nodeconfig.Shared{FormatVersion: 1, Peers: []nodeconfig.Peer{place.Peer, peer}, SSHKeys: []string{"a user's key"}}),
		"/sys/class/net/eth0/address": "", "/sys/class/net/eth1/address": "",
	} {
		m.write(path, content)
	}
	return m
}

// transcript runs nodeup on a fresh MicroOS, through its reboot. It returns each command, after the files that were written ahead of it.
func (m *machine) transcript() string {
	var out strings.Builder
	seen, rebooted := map[string]string{}, false
	written := func(into io.Writer) {
		testrig.Must(m.t, afero.Walk(m.fs, "/", func(path string, info fs.FileInfo, err error) error {
			if content, known := seen[path]; err == nil && !info.IsDir() && path != nodeconfig.StatusPath && (!known || content != m.read(path)) {
				seen[path] = m.read(path)
				fmt.Fprintf(into, "--- %s (%o)\n%s\n", path, info.Mode().Perm(), strings.TrimSpace(seen[path]))
			}
			return err
		}))
	}
	written(io.Discard)
	system, log := nodeup.Machine{FS: m.fs, Arch: "amd64"}, slog.New(slog.DiscardHandler)
	firstBoot, shutDown := context.WithCancel(m.t.Context())
	defer shutDown()
	system.Exec = func(ctx context.Context, command ...string) error {
		line := strings.TrimSpace(strings.Join(command, " "))
		written(&out)
		fmt.Fprintln(&out, "$", line)
		switch {
		case !rebooted && (strings.Contains(line, "k3s-selinux;") || strings.Contains(line, "command -v wg")):
			return errors.New("missing")
		case strings.Contains(line, "systemctl reboot"):
			rebooted = true
			time.AfterFunc(10*time.Millisecond, shutDown)
			return errors.New("signal: terminated")
		case strings.Contains(line, "reload-or-restart "+nodeconfig.NetworkUnit):
			return nodeup.Network(ctx, system, nodeconfig.BootPath, log)
		}
		return nil
	}
	for _, boot := range []context.Context{firstBoot, m.t.Context()} {
		testrig.Must(m.t, nodeup.Run(boot, system, nodeconfig.BootPath, log))
		testrig.Lacks(m.t, m.read(nodeconfig.StatusPath), "error")
	}
	written(&out)
	return out.String()
}

// The flags of `k3s agent` and the further ones of `k3s server` that planner may use, from docs.k3s.io/cli/agent and /cli/server.
var (
	agentFlags  = strings.Fields("server token node-name node-ip node-taint flannel-iface selinux kubelet-arg")
	serverFlags = strings.Fields(`cluster-init agent-token advertise-address tls-san cluster-cidr service-cidr flannel-backend disable disable-cloud-controller disable-network-policy
		kube-apiserver-arg kube-controller-manager-arg kube-scheduler-arg etcd-arg`)
)

func TestGoldenK3sOnMicroOS(t *testing.T) {
	for name, m := range map[string]*machine{
		"leader": k3sMachine(t, nodeconfig.ControlPlane, nodeconfig.Internal, true),
		"server": k3sMachine(t, nodeconfig.ControlPlane, nodeconfig.Public, false),
		"agent":  k3sMachine(t, nodeconfig.Worker, nodeconfig.WireGuard, false),
	} {
		got, path := m.transcript(), testrig.Root("testdata", "k3s", name+".txt")
		if *update {
			testrig.Must(t, os.WriteFile(path, []byte(got), 0o644))
		}
		want, err := os.ReadFile(path)
		testrig.Must(t, err)
		testrig.Equal(t, path+", which `make golden` updates", got, string(want))

		var config map[string]json.RawMessage
		testrig.Must(t, json.Unmarshal([]byte(m.read("/etc/rancher/k3s/config.yaml")), &config))
		for key := range config {
			if !slices.Contains(agentFlags, key) && (name == "agent" || !slices.Contains(serverFlags, key)) {
				t.Errorf("a k3s %s has no flag %s", name, key)
			}
		}
		testrig.Equal(t, "whether "+name+" could start a cluster again", config["cluster-init"] != nil, false)
	}
}
