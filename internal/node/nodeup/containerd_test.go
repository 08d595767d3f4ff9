package nodeup_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/testing/testrig"
)

// newBareMachine returns a worker in a cloud, whose image has no containerd.
func newBareMachine(t *testing.T, edit func(*nodeconfig.Config)) *pooledMachine {
	m := newPooledMachine(t, false)
	m.failing = "command -v containerd"
	config, err := nodeconfig.Parse[nodeconfig.Config]([]byte(m.read(nodeconfig.ConfigPath)))
	testrig.Must(t, err)
	edit(&config)
	m.deliver(config)
	hash := files.Hash([]byte(m.read(nodeconfig.ConfigPath)))
	boot := nodeconfig.Boot{FormatVersion: 1, Config: nodeconfig.ConfigPath, SHA256: hash, Store: "s3://bucket"}
	m.write(nodeconfig.BootPath, toJSON(t, boot))
	return m
}

func TestAPinnedContainerdRunsBeforeImagesAreImported(t *testing.T) {
	types := map[string]nodeconfig.AssetType{"an-image": nodeconfig.UserImage, "containerd.tgz": nodeconfig.Containerd}
	m := newBareMachine(t, func(config *nodeconfig.Config) {
		for name, assetType := range types {
			urls := []string{"file:///mirror/" + name}
			config.Assets[name] = nodeconfig.Asset{Type: assetType, Arch: "amd64", SHA256: files.Hash([]byte(name)), URLs: urls}
		}
	})
	m.write("/mirror/an-image", "an-image")
	m.write("/mirror/containerd.tgz", "an impostor")
	testrig.Fails(t, m.boot(t.Context()), "installing containerd.tgz", "wrong SHA-256")
	testrig.Lacks(t, strings.Join(m.ran, "\n"), "tar ", "containerd.service")

	m.write("/mirror/containerd.tgz", "containerd.tgz")
	testrig.Must(t, m.boot(t.Context()))
	steps := []string{"bin/containerd-shim-runc-v2", "restart containerd", "images import"}
	var ran []string
	for _, command := range m.ran {
		if i := slices.IndexFunc(steps, func(step string) bool { return strings.Contains(command, step) }); i >= 0 {
			ran = append(ran, steps[i])
		}
	}
	testrig.Equal(t, "the steps", ran, steps)
	testrig.Contains(t, m.read(nodeconfig.ContainerdUnitPath), "ExecStart=/usr/local/bin/containerd")
	testrig.Lacks(t, strings.Join(m.ran, "\n"), "apt-get")
}

func TestWithoutThatPinContainerdIsTheImagesPackage(t *testing.T) {
	m := newBareMachine(t, func(*nodeconfig.Config) {})
	testrig.Must(t, m.boot(t.Context()))
	testrig.Contains(t, strings.Join(m.ran, "\n"), "apt-get", "sh containerd containerd")
	testrig.Equal(t, "planner's unit", m.read(nodeconfig.ContainerdUnitPath), "")
}

func TestKubeadmAllowsCgroupV1WhereTheKubeletDoes(t *testing.T) {
	for settings, want := range map[string]bool{`{"maxPods":9}`: false, `{"failCgroupV1":true}`: false, `{"failCgroupV1":false}`: true} {
		m := newMachine(t, nodeconfig.Worker, "file:///mirror/kubelet")
		config, err := nodeconfig.Parse[nodeconfig.Config]([]byte(m.read(nodeconfig.ConfigPath)))
		testrig.Must(t, err)
		config.Kubelet = json.RawMessage(settings)
		m.deliver(config)
		m.failing = "kubeadm join" // A join that succeeds deletes its config.
		testrig.Fails(t, m.nodeup(), m.failing)
		isSkipped := strings.Contains(m.read("/run/planner/kubeadm/config.yaml"), "SystemVerification")
		testrig.Equal(t, "whether the check is skipped with "+settings, isSkipped, want)
	}
}
