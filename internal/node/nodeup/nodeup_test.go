package nodeup_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/nodeup"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// A machine has had its config and its credentials delivered.
type machine struct {
	t     *testing.T
	fs    afero.Fs
	mutex sync.Mutex
	ran   []string
	// failing is a part of the command that fails.
	failing string
	plugins []string
	caKey   string
}

func newMachine(t *testing.T, role nodeconfig.Role, kubeletURLs ...string) *machine {
	m := &machine{t: t, fs: afero.NewMemMapFs(), plugins: []string{"loopback", "ptp", "host-local", "portmap"}}
	m.write("/mirror/kubelet", "the kubelet")
	config := nodeconfig.Config{
		Settings: nodeconfig.Settings{
			Cluster:    "demo",
			Group:      "g",
			Role:       role,
			Kubernetes: "1.34.3",
			Network:    network("10.77.0.0/24", nodeconfig.Bridge),
		},
		APIServers: []string{"10.77.0.1:6443"},
		Trust:      map[string]string{},
		Assets: map[string]nodeconfig.Asset{
			"amd64/kubelet": {Type: nodeconfig.Program, Arch: "amd64", SHA256: files.Hash([]byte("the kubelet")), URLs: kubeletURLs},
			"arm64/kubelet": {Type: nodeconfig.Program, Arch: "arm64", SHA256: "other", URLs: []string{"file:///missing"}},
		},
	}
	credentials := nodeconfig.Credentials{FormatVersion: 1, Token: "abcdef.0123456789abcdef", Keys: map[string]string{}}
	for _, name := range pki.ControlPlaneKeysets {
		config.Trust[name] = "public " + name
		credentials.Keys[name] = "private " + name
	}
	ca, key, err := pki.Generate(pki.Authority, pki.ClusterCA, time.Now())
	testrig.Must(t, err)
	config.Trust[pki.ClusterCA], credentials.Keys[pki.ClusterCA] = ca.Public, key
	m.caKey = key
	m.deliver(config)
	m.write(nodeconfig.CredentialsPath, toJSON(t, credentials))
	return m
}

func (m *machine) deliver(config nodeconfig.Config) {
	data, err := config.Marshal()
	testrig.Must(m.t, err)
	m.write(nodeconfig.ConfigPath, string(data))
	m.write(nodeconfig.BootPath, toJSON(m.t, nodeconfig.Boot{FormatVersion: 1, Config: nodeconfig.ConfigPath, SHA256: files.Hash(data)}))
}

func network(nodes string, plugin nodeconfig.CNI) nodeconfig.Network {
	return nodeconfig.Network{
		Nodes:    netip.MustParsePrefix(nodes),
		Pods:     netip.MustParsePrefix("10.244.0.0/16"),
		Services: netip.MustParsePrefix("10.96.0.0/16"),
		CNI:      plugin,
	}
}

func toJSON[T any](t *testing.T, value T) string {
	data, err := json.Marshal(value)
	testrig.Must(t, err)
	return string(data)
}

func (m *machine) write(path, content string) {
	testrig.Must(m.t, files.Write(m.fs, path, []byte(content), 0o600))
}

func (m *machine) read(path string) string {
	data, _ := afero.ReadFile(m.fs, path)
	return string(data)
}

func (m *machine) exec(_ context.Context, command ...string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	line := strings.Join(command, " ")
	m.ran = append(m.ran, line)
	if m.failing != "" && strings.Contains(line, m.failing) {
		return errors.New(line + ": exit status 1")
	}
	if strings.Contains(line, "kubeadm reset") {
		return m.fs.RemoveAll("/etc/kubernetes/pki")
	}
	return nil
}

// fingerprint copies the machine's network to a real folder, beside plugins that only answer.
func (m *machine) fingerprint(ctx context.Context) cni.Fingerprint {
	const network = cni.ConfigDir + "/10-planner.conflist"
	contents := map[string]string{network: m.read(network)}
	for _, name := range m.plugins {
		contents["bin/"+name] = "#!/bin/sh\necho '{\"cniVersion\": \"1.0.0\", \"supportedVersions\": [\"1.0.0\"]}'\n"
	}
	dir := testrig.WriteFiles(m.t, m.t.TempDir(), contents)
	found := cni.Take(ctx, dir+cni.ConfigDir, []string{dir + "/bin"}, time.Minute)
	found.Networks[0].File = network
	return found
}

func (m *machine) PublishSettings(ctx context.Context, _ []byte, _, _ string) error {
	return m.exec(ctx, "publish")
}

func (*machine) ProxyImage(context.Context) (nodeconfig.Image, error) { return "", nil }

func (m *machine) nodeup() error {
	m.ran = nil
	return nodeup.Run(m.t.Context(), nodeup.Machine{
		FS: m.fs, Arch: "amd64", Exec: m.exec, Fingerprint: m.fingerprint,
		OpenCluster:    func(string, pki.Signer) (nodeup.Cluster, error) { return m, nil },
		AddressTowards: func(string) (netip.Addr, error) { return netip.MustParseAddr("10.77.0.12"), nil },
	}, nodeconfig.BootPath, slog.New(slog.DiscardHandler))
}

func TestATamperedConfigIsNotUsed(t *testing.T) {
	m := newMachine(t, nodeconfig.Worker, "file:///mirror/kubelet")
	m.write(nodeconfig.ConfigPath, strings.Replace(m.read(nodeconfig.ConfigPath), "10.77.0.1", "10.77.0.9", 1))
	testrig.Fails(t, m.nodeup(), "has been tampered with", files.Hash([]byte(m.read(nodeconfig.ConfigPath))))
	testrig.Equal(t, "the commands", m.ran, nil)
	testrig.Contains(t, m.read(nodeconfig.StatusPath), "tampered")
}

func TestMirrorsAreTriedInOrderAndCheckedByHash(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/down" {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, "the "+r.URL.Path[1:])
	}))
	defer server.Close()

	m := newMachine(t, nodeconfig.Worker, "file:///missing", server.URL+"/down", server.URL+"/impostor", server.URL+"/kubelet")
	testrig.Must(t, m.nodeup())
	testrig.Equal(t, "the kubelet", m.read("/usr/local/bin/kubelet"), "the kubelet")

	m = newMachine(t, nodeconfig.Worker, server.URL+"/impostor")
	testrig.Fails(t, m.nodeup(), "installing amd64/kubelet", "/impostor: wrong SHA-256")
	testrig.Equal(t, "the kubelet", m.read("/usr/local/bin/kubelet"), "")
}

func TestAnImageThatTheDiskCameWithIsNotImportedAgain(t *testing.T) {
	m := newMachine(t, nodeconfig.Worker, "file:///mirror/kubelet")
	config, err := nodeconfig.Parse[nodeconfig.Config]([]byte(m.read(nodeconfig.ConfigPath)))
	testrig.Must(t, err)
	for _, name := range []string{"present", "absent"} {
		m.write("/mirror/"+name, name)
		urls := []string{"file:///mirror/" + name}
		config.Assets[name] = nodeconfig.Asset{Type: nodeconfig.UserImage, Arch: "amd64", SHA256: files.Hash([]byte(name)), URLs: urls}
	}
	m.deliver(config)
	m.write(nodeconfig.ImportedDir+"/"+config.Assets["present"].SHA256, "")
	testrig.Must(t, m.nodeup())
	testrig.Contains(t, strings.Join(m.ran, "\n"), config.Assets["absent"].SHA256)
	testrig.Lacks(t, strings.Join(m.ran, "\n"), config.Assets["present"].SHA256)
}

func TestARerunResetsAFailedJoinButNeverANode(t *testing.T) {
	resets := func(command string) bool { return strings.Contains(command, "kubeadm reset") }
	for _, failing := range []string{"modprobe", "systemctl restart", "kubeadm join"} {
		m := newMachine(t, nodeconfig.ControlPlane, "file:///mirror/kubelet")
		m.failing = failing
		testrig.Fails(t, m.nodeup(), failing)
		m.failing = ""
		testrig.Must(t, m.nodeup())
		testrig.Equal(t, "whether it reset", slices.ContainsFunc(m.ran, resets), failing == "kubeadm join")
		testrig.Equal(t, "the CA's key", m.read("/etc/kubernetes/pki/ca.key"), m.caKey)
		testrig.Equal(t, "the credentials", m.read(nodeconfig.CredentialsPath), "")

		testrig.Must(t, m.nodeup())
		testrig.Equal(t, "the commands on a node", m.ran, nil)
	}
}

func TestPodsAreRoutedWhereABridgeWouldSkipServices(t *testing.T) {
	m := newMachine(t, nodeconfig.Worker, "file:///mirror/kubelet")
	testrig.Must(t, m.nodeup())
	testrig.Contains(t, m.read("/etc/cni/net.d/10-planner.conflist"), `"ptp"`, "10.244.2.0/24")
	testrig.Equal(t, "a worker's CA key", m.read("/etc/kubernetes/pki/ca.key"), "")
}

func TestANodeThatLacksAPluginDoesNotJoin(t *testing.T) {
	m := newMachine(t, nodeconfig.Worker, "file:///mirror/kubelet")
	m.plugins = []string{"ptp", "portmap"}
	testrig.Fails(t, m.nodeup(), "the plugin loopback is missing", "the plugin host-local is missing")
	testrig.Lacks(t, strings.Join(m.ran, "\n"), "kubeadm join")
}
