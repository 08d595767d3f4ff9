package nodeup

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"path"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/node/schedule"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
)

const (
	snapshotUnitName = "planner-snapshot.service"
	snapshotUnit     = `[Unit]
Description=Keep recent snapshots of etcd

[Service]
Type=oneshot
ExecStart=` + nodeconfig.ProgramPath + ` nodeup snapshot
TimeoutStartSec=30min
`
	snapshotTimerName = "planner-snapshot.timer"
	// The first look waits, so that the newest snapshot is not one of a cluster that is still being made or restored.
	snapshotTimer = `[Unit]
Description=Look whether a snapshot of etcd is due

[Timer]
OnActiveSec=15min
OnUnitInactiveSec=%.0fmin

[Install]
WantedBy=timers.target
`
)

// scheduleSnapshots starts the units of a machine that cannot write snapshots to the store.
func (n *nodeup) scheduleSnapshots(ctx context.Context) error {
	if !n.config.Snapshots.Scheduled {
		return nil
	}
	timer := fmt.Sprintf(snapshotTimer, n.config.Components.Snapshots.Pause().Minutes())
	units := map[string]string{snapshotUnitName: snapshotUnit, snapshotTimerName: timer}
	start := []string{snapshotTimerName}
	if n.config.Role == nodeconfig.ControlPlane && n.sealsSnapshots() {
		units[copiesUnitName] = copiesUnit
		start = append(start, copiesUnitName)
	}
	for name, text := range units {
		if err := files.Write(n.FS, path.Join(unitDir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return n.startUnits(ctx, start...)
}

func (n *nodeup) sealsSnapshots() bool { return len(n.config.Snapshots.CopyFrom) > 0 }

func (n *nodeup) snapshotFolder() schedule.Folder {
	return schedule.Folder{FS: n.FS, Dir: nodeconfig.ScheduledFolder}
}

// configured returns the nodeup of a service that starts once the machine has its config.
func configured(machine Machine, bootPath string, log *slog.Logger) (*nodeup, error) {
	n := &nodeup{Machine: machine, log: log}
	boot, err := n.readBoot(bootPath)
	if err != nil {
		return nil, err
	}
	return n, n.readConfig(boot)
}

// KeepSnapshots copies the snapshots that this machine lacks. A control plane then takes one, if that is due. Two at once do no harm.
func KeepSnapshots(ctx context.Context, machine Machine, bootPath string, log *slog.Logger) error {
	n, err := configured(machine, bootPath, log)
	if err != nil {
		return err
	}
	err = n.copySnapshots(ctx)
	if n.config.Role != nodeconfig.ControlPlane {
		return err
	}
	if err != nil {
		log.Warn(err.Error())
	}
	names, err := n.snapshotFolder().List(ctx)
	if err != nil || !rollout.IsDueAfter(names, n.config.Components.Snapshots) {
		return err
	}
	return n.takeScheduledSnapshot(ctx)
}

func (n *nodeup) takeScheduledSnapshot(ctx context.Context) error {
	// The name is the time before etcd is read, which a rotation of the encryption key relies on.
	name := rollout.SnapshotName(time.Now())
	key, err := afero.ReadFile(n.FS, n.etcdKeyPath())
	if err != nil {
		return err
	}
	member := ownMember("this machine")
	member.CA = pki.Signer{Bundle: n.config.Trust[pki.EtcdCA], Key: string(key)}
	snapshot, err := member.Dump(ctx)
	if err != nil {
		return err
	}
	file := name + schedule.PlainSuffix
	if n.sealsSnapshots() {
		file, snapshot, err = n.seal(name, snapshot)
		if err != nil {
			return err
		}
	}
	if err := n.snapshotFolder().Save(file, bytes.NewReader(snapshot)); err != nil {
		return err
	}
	n.log.Info("saved a snapshot", "name", name)
	return nil
}

// etcdKeyPath returns where a control plane has the key of the CA that etcd trusts its clients by.
func (n *nodeup) etcdKeyPath() string {
	if n.config.K3s {
		return path.Join(k3sServerDir, "tls/etcd/server-ca.key")
	}
	return path.Join(pkiDir, "etcd/ca.key")
}

func (n *nodeup) seal(name string, snapshot []byte) (file string, sealed []byte, _ error) {
	key, err := afero.ReadFile(n.FS, nodeconfig.SealingKeyPath)
	if err != nil {
		return "", nil, err
	}
	sealed, err = schedule.Key(key).Seal(name, snapshot)
	return schedule.Key(key).File(name), sealed, err
}
