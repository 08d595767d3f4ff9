package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/local"
)

const mountsPath = providerPath + ".mounts"

func validateMounts(v models.Validator) {
	var taken []string
	for i, mount := range v.Cluster.Spec.Provider.Local.Mounts {
		item := models.ItemPath(mountsPath, i)
		if mount.HostPath == "" {
			v.Errorf(item+".hostPath", "the path of a folder on this host is required")
		}
		if !path.IsAbs(mount.MachinePath) {
			v.Errorf(item+".machinePath", "an absolute path in the machines is required, such as /src")
			continue
		}
		target := path.Clean(mount.MachinePath)
		if folder := machines.SystemFolderAt(target); folder != "" {
			v.Errorf(item+".machinePath", "%s overlaps %s, where a machine keeps its own files; choose another path", target, folder)
			continue
		}
		for _, other := range taken {
			// The inner one would need a folder to be made inside the outer, which is the user's.
			if machines.Overlap(other, target) {
				v.Errorf(item+".machinePath", "%s overlaps the mount at %s; choose paths that are apart", target, other)
			}
		}
		taken = append(taken, target)
	}
}

// addMounts declares the host's folders, and returns what machines must come after.
func (b *builder) addMounts(options Options) []engine.Task {
	folders := map[string]local.Folder{}
	for i, mount := range b.Cluster.Spec.Provider.Local.Mounts {
		item := models.ItemPath(mountsPath, i)
		target := path.Clean(mount.MachinePath)
		hostPath := nodes.LookupOnce(b.host, "the folder for "+target, func(ctx context.Context, c *local.Client) (string, error) {
			if err := c.Host.CheckHidesNothing(ctx, target); err != nil {
				return "", b.Cluster.ErrorAt(item+".machinePath", err)
			}
			resolved, err := findFolder(options.FS, c.Host, b.Cluster.Path(mount.HostPath))
			return resolved, b.Cluster.ErrorAt(item+".hostPath", err)
		})
		folders[target] = local.Folder{HostPath: hostPath, ReadOnly: mount.ReadOnly}
	}
	if len(folders) == 0 {
		return nil
	}
	origin := engine.At(mountsPath).With(engine.Origins{"missingOn": nodes.FromDrift()})
	return []engine.Task{engine.Add(b.host, local.MountsName, local.Mounts{Folders: folders}).From(origin)}
}

func findFolder(fsys afero.Fs, host *machines.Host, folder string) (string, error) {
	info, err := fsys.Stat(folder)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no folder %s; make it, or correct the path", folder)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is not a folder; mount the folder that holds it", folder)
	}
	return host.ResolveHostPath(folder)
}
