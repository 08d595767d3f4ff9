package nodeup_test

import (
	"context"
	"log/slog"
	"net/netip"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/nodeup"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/testing/testrig"
)

const kubeletProgram = "/usr/local/bin/kubelet"

// A pooledMachine is its own cloud, in a group with a warm pool.
type pooledMachine struct {
	*machine
	nodeup.Cloud
	nodeup.Instance
	forPool bool
	// inPool is what the cloud does once the machine has gone on to the pool.
	inPool func()
	// launches says where the machine has let itself go on to, and in what state.
	launches []string
}

func newPooledMachine(t *testing.T, forPool bool) *pooledMachine {
	m := &pooledMachine{machine: newMachine(t, nodeconfig.Worker, "file:///mirror/kubelet"), forPool: forPool}
	config, err := nodeconfig.Parse[nodeconfig.Config]([]byte(m.read(nodeconfig.ConfigPath)))
	testrig.Must(t, err)
	config.WarmPool = true
	data, err := config.Marshal()
	testrig.Must(t, err)
	m.write(nodeconfig.ConfigPath, string(data))
	boot := nodeconfig.Boot{FormatVersion: 1, Config: nodeconfig.ConfigPath, SHA256: files.Hash(data), Store: "s3://bucket"}
	m.write(nodeconfig.BootPath, toJSON(t, boot))
	// With this, a machine that gets as far as joining needs no join service.
	m.write("/var/lib/kubelet/pki/kubelet-client-current.pem", "")
	return m
}

func (*pooledMachine) Matches(nodeconfig.Boot) bool { return true }

func (m *pooledMachine) Open(context.Context, nodeconfig.Boot) (nodeup.Instance, error) {
	return m, nil
}

func (*pooledMachine) ID() string { return "one" }

func (*pooledMachine) ProviderID() string { return "cloud:///one" }

func (m *pooledMachine) IsForPool(context.Context) (bool, error) { return m.forPool, nil }

func (m *pooledMachine) FinishLaunch(_ context.Context, forPool bool) error {
	launch := "service"
	if forPool {
		launch = "pool"
		defer m.inPool()
	}
	if m.has(kubeletProgram) {
		launch += ", installed"
	}
	if m.has(nodeconfig.JoinedPath) {
		launch += ", joined"
	}
	m.launches = append(m.launches, launch)
	return nil
}

func (m *pooledMachine) has(path string) bool {
	exists, err := afero.Exists(m.fs, path)
	testrig.Must(m.t, err)
	return exists
}

func (m *pooledMachine) boot(ctx context.Context) error {
	return nodeup.Run(ctx, nodeup.Machine{
		FS: m.fs, Arch: "amd64", Exec: m.exec, Fingerprint: m.fingerprint, Clouds: []nodeup.Cloud{m},
		AddressTowards: func(string) (netip.Addr, error) { return netip.MustParseAddr("10.77.0.12"), nil },
	}, nodeconfig.BootPath, slog.New(slog.DiscardHandler))
}

func TestAWarmMachineJoinsOnlyWhenItIsStartedForService(t *testing.T) {
	m := newPooledMachine(t, true)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	m.inPool = stop
	testrig.Must(t, m.boot(ctx))
	testrig.Equal(t, "whether it has joined", m.has(nodeconfig.JoinedPath), false)

	m.forPool = false
	m.write(kubeletProgram, "not looked at again")
	testrig.Must(t, m.boot(t.Context()))
	testrig.Equal(t, "the launches", m.launches, []string{"pool, installed", "service, installed"})
	testrig.Equal(t, "whether it has joined", m.has(nodeconfig.JoinedPath), true)
	testrig.Equal(t, "the kubelet", m.read(kubeletProgram), "not looked at again")
}

func TestAWarmMachineJoinsIfItIsCalledBeforeItStops(t *testing.T) {
	m := newPooledMachine(t, true)
	m.inPool = func() { m.forPool = false }
	testrig.Must(t, m.boot(t.Context()))
	testrig.Equal(t, "the launches", m.launches, []string{"pool, installed", "service, installed"})
	testrig.Equal(t, "whether it has joined", m.has(nodeconfig.JoinedPath), true)
}

func TestAHalfInstalledMachineIsNotLetIntoThePool(t *testing.T) {
	m := newPooledMachine(t, true)
	m.failing = "modprobe"
	testrig.Fails(t, m.boot(t.Context()), "modprobe")
	testrig.Equal(t, "the launches", m.launches, nil)

	// If it is started for service all the same, it is released first, and then makes up for the rest.
	m.failing, m.forPool = "", false
	testrig.Must(t, m.boot(t.Context()))
	testrig.Equal(t, "the launches", m.launches, []string{"service"})
	testrig.Equal(t, "the kubelet", m.read(kubeletProgram), "the kubelet")
	testrig.Equal(t, "whether it has joined", m.has(nodeconfig.JoinedPath), true)
}
