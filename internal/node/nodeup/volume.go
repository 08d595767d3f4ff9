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

// A volumeMark says which cluster a volume's data is of. It is written before any.
type volumeMark struct {
	FormatVersion int `json:"formatVersion"`
	// Founder is the instance that initialised the cluster, or tried to.
	Founder     string `json:"founder"`
	Initialised bool   `json:"initialised"`
}

func (n *nodeup) mountVolume(ctx context.Context, member string) error {
	n.log.Info("attaching the etcd volume", "member", member)
	devices, err := n.instance.AttachVolume(ctx, member)
	if err != nil {
		return err
	} else if n.config.SharedKernel { // a container sees no disk, and has what its host has mounted
		return n.Exec(ctx, "mountpoint", volumeDir)
	}
	var device string
	err = n.poll(ctx, "the volume's disk", func(context.Context) error {
		for _, device = range devices {
			if exists, _ := afero.Exists(n.FS, device); exists {
				return nil
			}
		}
		return engine.Transient(fmt.Errorf("none of %s exists", devices))
	})
	if err != nil {
		return err
	}
	// blkid says 2 both of a blank disk and of one that it cannot read, so that is tried first.
	if err := n.Exec(ctx, "dd", "if="+device, "of=/dev/null", "bs=1M", "count=1", "status=none"); err != nil {
		return err
	}
	err = n.Exec(ctx, "blkid", "--probe", device)
	if exit, ok := errors.AsType[exitError](err); ok && exit.ExitCode() == 2 {
		err = n.Exec(ctx, "mkfs.ext4", "-q", "-L", "etcd", device)
	}
	if err != nil {
		return err
	}
	err = errors.Join(
		files.Write(n.FS, unitDir+"/"+mountUnitName, fmt.Appendf(nil, mountUnit, device), 0o644),
		files.Write(n.FS, unitDir+"/kubelet.service.d/etcd-volume.conf", []byte(needsVolume), 0o644),
	)
	for _, command := range [][]string{{"systemctl", "daemon-reload"}, {"systemctl", "start", mountUnitName}} {
		if err == nil {
			err = n.Exec(ctx, command...)
		}
	}
	if err == nil && n.Exec(ctx, "resize2fs", device) != nil { // the volume may have grown
		n.log.Warn("the etcd volume's file system keeps its size")
	}
	return err
}

type exitError interface {
	error
	ExitCode() int
}

func (n *nodeup) readVolumeMark() (mark volumeMark, err error) {
	data, err := afero.ReadFile(n.FS, markPath)
	if errors.Is(err, fs.ErrNotExist) && !n.hasEtcdData() {
		return mark, nil
	} else if err == nil {
		err = json.Unmarshal(data, &mark)
	}
	if err == nil && mark.FormatVersion != nodeconfig.FormatVersion {
		err = fmt.Errorf("it has format version %d", mark.FormatVersion)
	}
	if err != nil {
		return mark, fmt.Errorf("%s does not say whose the etcd data is, so it was left alone: %w", markPath, err)
	}
	return mark, nil
}

func (n *nodeup) markVolume(mark volumeMark) error {
	mark.FormatVersion = nodeconfig.FormatVersion
	return writeJSON(n.FS, markPath, mark)
}

// hasEtcdData goes by the log, as etcd does. What cannot be read is not absent.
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
