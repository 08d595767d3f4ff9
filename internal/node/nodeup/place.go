package nodeup

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const (
	networkUnit = `[Unit]
Description=Connect this machine to the cluster's others
Wants=network-online.target
After=network-online.target
Before=kubelet.service k3s.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=` + nodeconfig.ProgramPath + ` nodeup network
ExecReload=` + nodeconfig.ProgramPath + ` nodeup network
StandardOutput=append:` + nodeconfig.LogPath + `

[Install]
WantedBy=multi-user.target
`
	hostKeyPath        = "/etc/ssh/ssh_host_ed25519_key"
	authorizedKeysPath = "/root/.ssh/authorized_keys"
	// keyMark ends each line of authorized_keys that comes from the spec.
	keyMark = " planner-spec\n"
)

// setUpAddress returns the Node's address. A machine whose place was delivered is first connected to the others.
func (n *nodeup) setUpAddress(ctx context.Context, boot nodeconfig.Boot) (netip.Addr, error) {
	if !boot.Delivered {
		return n.AddressTowards(n.config.APIServers[0])
	}
	if err := n.readPlace(); err != nil {
		return netip.Addr{}, err
	}
	needs := []software{iptables}
	if n.config.Mesh.Communication == nodeconfig.WireGuard {
		needs = append(needs, wireGuardTools, wireGuardGo)
	}
	if err := n.system().provide(ctx, needs...); err != nil {
		return netip.Addr{}, err
	}
	if err := n.enableUnit(ctx, nodeconfig.NetworkUnit, networkUnit); err != nil {
		return netip.Addr{}, err
	}
	return n.place.Address, n.Exec(ctx, "systemctl", "reload-or-restart", nodeconfig.NetworkUnit)
}

func (n *nodeup) readPlace() (err error) {
	n.place, err = readDelivered[nodeconfig.Place](n.FS, nodeconfig.PlacePath)
	return err
}

func (n *nodeup) enableUnit(ctx context.Context, name, text string) error {
	if err := files.Write(n.FS, path.Join(unitDir, name), []byte(text), 0o644); err != nil {
		return err
	}
	if err := n.system().relabel(ctx, unitDir, nodeconfig.ProgramDir); err != nil {
		return err
	}
	return n.Exec(ctx, "systemctl", "enable", "--quiet", name)
}

func readDelivered[T nodeconfig.File](fsys afero.Fs, path string) (value T, err error) {
	data, err := afero.ReadFile(fsys, path)
	if err != nil {
		return value, err
	}
	return parseFile[T](path, data)
}

// Network brings the machine in line with what planner last delivered.
// It runs at each boot and after each change, and leaves alone what is already right.
func Network(ctx context.Context, machine Machine, bootPath string, log *slog.Logger) error {
	n := &nodeup{Machine: machine, log: log}
	boot, err := n.readBoot(bootPath)
	if err != nil {
		return err
	}
	if err := n.readConfig(boot); err != nil {
		return err
	}
	if err := n.readPlace(); err != nil {
		return err
	}
	shared, err := readDelivered[nodeconfig.Shared](n.FS, nodeconfig.SharedPath)
	if err != nil {
		return err
	}
	peers := slices.DeleteFunc(shared.Peers, func(peer nodeconfig.Peer) bool { return peer.Name == n.place.Name })
	return errors.Join(n.replaceHostKey(ctx), n.authorize(ctx, shared.SSHKeys), n.link(ctx, peers))
}

func (n *nodeup) replaceHostKey(ctx context.Context) error {
	if present, _ := afero.ReadFile(n.FS, hostKeyPath); string(present) == n.place.HostKey {
		return nil
	}
	// sshd needs no public half, and would refuse the new key beside the old one's.
	err := errors.Join(
		files.Remove(n.FS, hostKeyPath+".pub"),
		files.Write(n.FS, hostKeyPath, []byte(n.place.HostKey), 0o600),
	)
	if err != nil {
		return err
	}
	if err := n.system().relabel(ctx, hostKeyPath); err != nil {
		return err
	}
	const reload = "systemctl try-reload-or-restart ssh.service 2>/dev/null || systemctl try-reload-or-restart sshd.service"
	return n.Exec(ctx, "sh", "-c", reload)
}

// authorize makes the spec's lines in authorized_keys match keys. It leaves the other lines, one of which is planner's own key.
func (n *nodeup) authorize(ctx context.Context, keys []string) error {
	present, err := afero.ReadFile(n.FS, authorizedKeysPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var wanted strings.Builder
	for line := range strings.Lines(string(present)) {
		if !strings.HasSuffix(line, keyMark) {
			wanted.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	for _, key := range keys {
		wanted.WriteString(key + keyMark)
	}
	if wanted.String() == string(present) {
		return nil
	}
	if err := files.Write(n.FS, authorizedKeysPath, []byte(wanted.String()), 0o600); err != nil {
		return err
	}
	return n.system().relabel(ctx, authorizedKeysPath)
}
