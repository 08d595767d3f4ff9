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

// k3sMachine returns a machine on MicroOS to which planner has delivered everything.
func k3sMachine(t *testing.T, role nodeconfig.Role, reach nodeconfig.Reach, initialise bool) *machine {
	m := &machine{t: t, fs: afero.NewMemMapFs()}
	program := nodeconfig.Asset{
		Type:   nodeconfig.Program,
		Arch:   "amd64",
		SHA256: files.Hash([]byte("k3s")),
		URLs:   []string{nodeconfig.InboxURL("k3s")},
	}
	config := nodeconfig.Config{
		Settings: nodeconfig.Settings{
			Cluster:    "edge",
			Group:      "g",
			Role:       role,
			Kubernetes: "1.34.3",
			K3s:        true,
			OS:         nodeconfig.MicroOS,
			Mesh:       nodeconfig.Mesh{Communication: reach},
			Network:    network("10.0.0.0/16", nodeconfig.Flannel),
		},
		APIServers: []string{"10.0.0.254:6443"},
		Trust:      map[string]string{},
		Assets:     map[string]nodeconfig.Asset{"k3s/k3s": program},
	}
	private := netip.MustParseAddr("10.0.7.1")
	place := nodeconfig.Place{
		FormatVersion: 1,
		HostKey:       "the host key",
		Peer:          nodeconfig.Peer{Name: "edge-g-1", Address: private, Private: private},
	}
	credentials := nodeconfig.Credentials{FormatVersion: 1, NodeName: place.Name, Initialise: initialise, Keys: map[string]string{}}
	for _, name := range slices.Concat(pki.ControlPlaneKeysets, []string{pki.K3sServer, pki.K3sAgent}) {
		config.Trust[name] = "public " + name
		if role == nodeconfig.ControlPlane {
			credentials.Keys[name] = "private " + name
		}
	}
	peer := nodeconfig.Peer{
		Name:      "edge-g-2",
		Address:   netip.MustParseAddr("172.29.7.2"),
		Private:   private.Next(),
		PublicKey: "the peer's key",
	}
	if reach == nodeconfig.WireGuard {
		config.Mesh.Tunnel = netip.MustParsePrefix("172.29.0.0/16")
		place.Address = peer.Address.Prev()
		place.WireGuardKey = "its own key"
	} else {
		config.Cloud = "some-cloud"
	}
	switch {
	case role == nodeconfig.Worker:
		credentials.Token = "private " + pki.K3sAgent
		credentials.Taints = []string{"web=1:NoSchedule"}
		config.Kubelet = json.RawMessage(`{"maxPods":64}`)
		config.RegistryMirrors = map[string][]string{"docker.io": {"https://mirror.test"}}
	case !initialise:
		flags := nodeconfig.Component{Args: map[string]string{"v": "2"}}
		config.Network.CNI = nodeconfig.Cilium
		config.Components = nodeconfig.Components{
			APIServer:         nodeconfig.APIServer{Component: flags, CertificateNames: []string{"api.test"}},
			ControllerManager: flags,
			Scheduler:         flags,
			Etcd:              flags,
		}
	}
	data, err := config.Marshal()
	testrig.Must(t, err)
	boot := nodeconfig.Boot{FormatVersion: 1, Config: nodeconfig.ConfigPath, SHA256: files.Hash(data), Delivered: true}
	shared := nodeconfig.Shared{FormatVersion: 1, Peers: []nodeconfig.Peer{place.Peer, peer}, SSHKeys: []string{"a user's key"}}
	m.write(nodeconfig.ConfigPath, string(data))
	m.write(nodeconfig.PlacePath, toJSON(t, place))
	m.write(nodeconfig.CredentialsPath, toJSON(t, credentials))
	m.write(nodeconfig.BootPath, toJSON(t, boot))
	m.write(nodeconfig.SharedPath, toJSON(t, shared))
	m.write(nodeconfig.Inbox+"/k3s", "k3s")
	m.write(nodeconfig.PrivateMACPath, "86:00:00:00:00:02\n")
	m.write("/sys/class/net/eth0/address", "96:00:00:00:00:01\n")
	m.write("/sys/class/net/eth1/address", "86:00:00:00:00:09\n") // This one is in another network.
	m.write("/sys/class/net/eth2/address", "86:00:00:00:00:02\n")
	return m
}

// transcript runs nodeup on a fresh MicroOS, through its reboot. It returns each command, after the files that were written ahead of it.
func (m *machine) transcript() string {
	var out strings.Builder
	seen := map[string]string{}
	rebooted := false
	written := func(into io.Writer) {
		testrig.Must(m.t, afero.Walk(m.fs, "/", func(path string, info fs.FileInfo, err error) error {
			if err != nil || info.IsDir() || path == nodeconfig.StatusPath {
				return err
			}
			if content, known := seen[path]; !known || content != m.read(path) {
				seen[path] = m.read(path)
				fmt.Fprintf(into, "--- %s (%o)\n%s\n", path, info.Mode().Perm(), strings.TrimSpace(seen[path]))
			}
			return nil
		}))
	}
	written(io.Discard)
	system := nodeup.Machine{FS: m.fs, Arch: "amd64"}
	log := slog.New(slog.DiscardHandler)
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
	serverFlags = strings.Fields(`cluster-init agent-token advertise-address tls-san cluster-cidr service-cidr flannel-backend
		disable disable-cloud-controller disable-network-policy
		kube-apiserver-arg kube-controller-manager-arg kube-scheduler-arg etcd-arg`)
)

func TestGoldenK3sOnMicroOS(t *testing.T) {
	for name, m := range map[string]*machine{
		"leader": k3sMachine(t, nodeconfig.ControlPlane, nodeconfig.Internal, true),
		"server": k3sMachine(t, nodeconfig.ControlPlane, nodeconfig.Public, false),
		"agent":  k3sMachine(t, nodeconfig.Worker, nodeconfig.WireGuard, false),
	} {
		got := m.transcript()
		path := testrig.Root("testdata", "k3s", name+".txt")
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
