package machines

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

// preinstall gives a new machine's disk the programs and the system images that nodeup would install, as a prepared image does
// on a cloud. Every machine shares one copy of them. nodeup still goes by its config, and installs whatever is not as pinned.
func (h *Host) preinstall(ctx context.Context, m Machine) error {
	mirrored, _, err := h.Mirror(ctx)
	if err != nil {
		return err
	}
	release := assets.Release{Version: m.Version, Arch: runtime.GOARCH}
	var containerd string
	for _, download := range release.Downloads(m.Role) {
		hash, found := mirrored[download.Key]
		if found && download.Type == nodeconfig.Containerd {
			containerd = hash
		}
		if !found || download.Type != nodeconfig.Program {
			continue
		}
		if err := h.preinstallProgram(m, path.Base(download.Key), hash); err != nil {
			return err
		}
	}

	// Workers get a control plane's images too, which costs nothing, so that those of a cluster are imported only once.
	var tarballs []string
	for _, key := range release.ImageKeys(nodeconfig.ControlPlane) {
		if hash, found := mirrored[key]; found {
			tarballs = append(tarballs, hash)
		}
	}
	if err := h.preinstallImages(ctx, m, containerd, tarballs); err != nil {
		return err
	}
	return h.preinstallContainerd(ctx, m, containerd)
}

// preinstallContainerd also writes its unit, so that the image's own containerd never opens what a newer one has imported.
// The hash is empty if the mirror has no containerd.
func (h *Host) preinstallContainerd(ctx context.Context, m Machine, hash string) error {
	if hash == "" {
		return nil
	}
	disk := h.diskPath(m.Name)
	if err := h.linkContainerd(ctx, disk, hash); err != nil {
		return err
	}
	unit := diskFile{strings.TrimPrefix(nodeconfig.ContainerdUnitPath, "/"), nodeconfig.ContainerdUnit, 0o644}
	if err := h.writeToDisk(m.Name, providedDir, []diskFile{unit}); err != nil {
		return err
	}
	mark := filepath.Join(volumePath(disk, nodeconfig.ContainerdDir), path.Base(nodeconfig.ImportedDir), hash)
	return files.Write(h.fs, mark, nil, 0o644)
}

// linkContainerd puts the programs of a mirrored archive on a disk.
func (h *Host) linkContainerd(ctx context.Context, disk, hash string) error {
	layer := filepath.Join(disk, providedDir)
	if err := h.makeOpenFolder(layer, strings.TrimPrefix(nodeconfig.ContainerdPrefix, "/")); err != nil {
		return err
	}
	unpack := func(dir string) error {
		arguments := append([]string{"--gzip", "--no-same-owner"}, nodeconfig.ContainerdPrograms...)
		return h.untar(ctx, hash, h.mirrorPath(hash), dir, arguments...)
	}
	if err := h.shelf(containerdProgramShelf).link(ctx, hash, filepath.Join(layer, nodeconfig.ContainerdPrefix), unpack); err != nil {
		return fmt.Errorf("installing containerd: %w", err)
	}
	// The folders have come with the modes of this host's umask.
	return h.makeOpenFolder(layer, strings.TrimPrefix(nodeconfig.ProgramDir, "/"))
}

// preinstallProgram links into a layer that the machine cannot write, since a write to a link would reach every other.
func (h *Host) preinstallProgram(m Machine, name, hash string) error {
	layer := h.diskPath(m.Name, providedDir)
	folder := strings.TrimPrefix(nodeconfig.ProgramDir, "/")
	if err := h.makeOpenFolder(layer, folder); err != nil {
		return err
	}
	if err := h.fs.Chmod(h.mirrorPath(hash), 0o755); err != nil {
		return err
	}
	return os.Link(h.mirrorPath(hash), filepath.Join(layer, folder, name))
}

// preinstallImages gives the machine a copy of what containerd makes of the tarballs. That is the mirrored one, or else the image's.
func (h *Host) preinstallImages(ctx context.Context, m Machine, containerd string, tarballs []string) error {
	if len(tarballs) == 0 {
		return nil
	}
	volume := volumePath(h.diskPath(m.Name), nodeconfig.ContainerdDir)
	if err := h.fs.MkdirAll(filepath.Dir(volume), 0o700); err != nil {
		return err
	}
	key := files.Hash([]byte(m.Image + containerd + " " + strings.Join(tarballs, " ")))
	err := h.shelf(containerdShelf).link(ctx, key, volume, func(path string) error {
		disk := path + ".disk"
		if containerd != "" {
			if err := h.linkContainerd(ctx, disk, containerd); err != nil {
				return err
			}
		}
		return h.importImages(ctx, m.Image, disk, path, tarballs)
	})
	if err != nil {
		return err
	}
	return h.unshareDatabases(volume)
}

// unshareDatabases replaces the links to containerd's databases with copies. Those lie in its plugins' folders,
// and are the only files that it writes in place: blobs and unpacked layers never change.
func (h *Host) unshareDatabases(volume string) error {
	plugins, err := afero.ReadDir(h.fs, volume)
	if err != nil {
		return err
	}
	for _, plugin := range plugins {
		databases, err := fs.Glob(os.DirFS(filepath.Join(volume, plugin.Name())), "*.db")
		if err != nil {
			return err
		}
		for _, database := range databases {
			if err := h.unshare(filepath.Join(volume, plugin.Name(), database)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *Host) unshare(path string) error {
	data, err := afero.ReadFile(h.fs, path)
	if err != nil {
		return err
	}
	return files.Write(h.fs, path, data, 0o600)
}
