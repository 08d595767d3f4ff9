package nodeup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const (
	volumeDir   = "/var/lib/etcd"
	etcdDataDir = volumeDir + "/data"
	markPath    = volumeDir + "/planner.json"

	mountUnitName = "var-lib-etcd.mount"
	mountUnit     = "[Mount]\nWhat=%s\nWhere=" + volumeDir + "\nType=ext4\n"
	// needsVolume keeps etcd from starting, empty, on the root disk after a reboot.
	needsVolume = "[Unit]\nRequiresMountsFor=" + volumeDir + "\n"
)

// A volumeMark says which cluster the data on a volume belongs to. It is written before any data.
type volumeMark struct {
	FormatVersion int `json:"formatVersion"`
	// Founder is the instance that initialised the cluster, or tried to.
	Founder     string `json:"founder"`
	Initialised bool   `json:"initialised"`
}

// mountVolume attaches a member's etcd volume and mounts it, formatting it first if it is blank.
func (n *nodeup) mountVolume(ctx context.Context, member string) error {
	n.log.Info("attaching the etcd volume", "member", member)
	devices, err := n.instance.AttachVolume(ctx, member)
	if err != nil {
		return err
	}
	if n.config.SharedKernel {
		// A container sees no disk, and has whatever its host has mounted.
		return n.Exec(ctx, "mountpoint", volumeDir)
	}
	device, err := n.awaitDevice(ctx, devices)
	if err != nil {
		return err
	}
	if err := n.formatIfBlank(ctx, device); err != nil {
		return err
	}
	err = errors.Join(
		files.Write(n.FS, unitDir+"/"+mountUnitName, fmt.Appendf(nil, mountUnit, device), 0o644),
		files.Write(n.FS, unitDir+"/kubelet.service.d/etcd-volume.conf", []byte(needsVolume), 0o644),
	)
	if err != nil {
		return err
	}
	if err := n.Exec(ctx, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	if err := n.Exec(ctx, "systemctl", "start", mountUnitName); err != nil {
		return err
	}
	// The volume may have grown since it was formatted.
	if err := n.Exec(ctx, "resize2fs", device); err != nil {
		n.log.Warn("the etcd volume's file system keeps its size")
	}
	return nil
}

// awaitDevice returns the first of the paths at which a disk appears.
func (n *nodeup) awaitDevice(ctx context.Context, paths []string) (device string, err error) {
	err = n.poll(ctx, "the volume's disk", func(context.Context) error {
		for _, path := range paths {
			if exists, _ := afero.Exists(n.FS, path); exists {
				device = path
				return nil
			}
		}
		return engine.Transient(fmt.Errorf("none of %s exists", paths))
	})
	return device, err
}

func (n *nodeup) formatIfBlank(ctx context.Context, device string) error {
	// blkid exits with 2 both for a blank disk and for one that it cannot read, so the disk is read first.
	if err := n.Exec(ctx, "dd", "if="+device, "of=/dev/null", "bs=1M", "count=1", "status=none"); err != nil {
		return err
	}
	err := n.Exec(ctx, "blkid", "--probe", device)
	if exit, ok := errors.AsType[exitError](err); ok && exit.ExitCode() == 2 {
		return n.Exec(ctx, "mkfs.ext4", "-q", "-L", "etcd", device)
	}
	return err
}

type exitError interface {
	error
	ExitCode() int
}

// readVolumeMark returns the zero mark for a volume that has neither a mark nor data.
func (n *nodeup) readVolumeMark() (volumeMark, error) {
	unreadable := func(cause error) (volumeMark, error) {
		return volumeMark{}, fmt.Errorf("%s does not say whose the etcd data is, so it was left alone: %w", markPath, cause)
	}
	data, err := afero.ReadFile(n.FS, markPath)
	if errors.Is(err, fs.ErrNotExist) && !n.hasEtcdData() {
		return volumeMark{}, nil
	}
	if err != nil {
		return unreadable(err)
	}
	var mark volumeMark
	if err := json.Unmarshal(data, &mark); err != nil {
		return unreadable(err)
	}
	if mark.FormatVersion != nodeconfig.FormatVersion {
		return unreadable(fmt.Errorf("it has format version %d", mark.FormatVersion))
	}
	return mark, nil
}

func (n *nodeup) markVolume(mark volumeMark) error {
	mark.FormatVersion = nodeconfig.FormatVersion
	return writeJSON(n.FS, markPath, mark)
}

// hasEtcdData looks for the write-ahead log, as etcd does. A log that cannot be read counts as data.
// setDataAside moves what a failed initialisation or a removed member has left to a folder where etcd does not look.
func (n *nodeup) hasEtcdData() bool {
	exists, err := afero.Exists(n.FS, etcdDataDir+"/member/wal")
	return exists || err != nil
}

// setDataAside keeps what a failed initialisation or a removed member has left, where etcd does not look.
func (n *nodeup) setDataAside() error {
	if exists, err := afero.Exists(n.FS, etcdDataDir); !exists {
		return err
	}
	aside := volumeDir + "/unused-" + time.Now().UTC().Format("20060102T150405Z")
	n.log.Warn("the etcd data is not that of a member of this cluster", "movedTo", aside)
	return n.FS.Rename(etcdDataDir, aside)
}
