package nodeup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"

	"github.com/spf13/afero"
	"golang.org/x/sync/errgroup"

	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const (
	downloadDir   = stateDir + "/downloads"
	assetsAtATime = 3
)

func (n kubeadm) install(ctx context.Context, address netip.Addr) error {
	if n.isInCloud() {
		if err := n.completeImage(ctx); err != nil {
			return err
		}
	}
	if err := n.configureKernel(ctx); err != nil {
		return err
	}
	if err := n.configurePodNetwork(address); err != nil {
		return err
	}

	// containerd is one of the programs, and must run before it can take the images.
	if err := n.installAssets(ctx, isProgram); err != nil {
		return err
	}
	if err := n.configureServices(ctx); err != nil {
		return err
	}
	if err := n.installAssets(ctx, isImage); err != nil {
		return err
	}
	return errors.Join(n.checkPlugins(ctx), n.checkKubeletSettings(ctx), n.checkFlags(ctx))
}

func isImage(asset nodeconfig.Asset) bool {
	return asset.Type == nodeconfig.SystemImage || asset.Type == nodeconfig.UserImage
}

func isProgram(asset nodeconfig.Asset) bool { return !isImage(asset) }

func (n *nodeup) installAssets(ctx context.Context, isWanted func(nodeconfig.Asset) bool) error {
	if warmed, err := afero.Exists(n.FS, warmedPath); err != nil || warmed {
		return err
	}
	workers, workersCtx := errgroup.WithContext(ctx)
	workers.SetLimit(assetsAtATime)
	installed := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(n.config.Assets)) {
		asset := n.config.Assets[key]
		// Two names for one tarball would race over its download.
		if asset.Arch != n.Arch || installed[asset.SHA256] {
			continue
		}
		installed[asset.SHA256] = true
		if !isWanted(asset) {
			continue
		}
		workers.Go(func() error {
			if err := n.installAsset(workersCtx, key, asset); err != nil {
				return fmt.Errorf("installing %s: %w", key, err)
			}
			n.log.Info("installed", "asset", key)
			return nil
		})
	}
	if len(installed) == 0 {
		return fmt.Errorf("the node config has no assets for %s", n.Arch)
	}
	return workers.Wait()
}

func (n *nodeup) installAsset(ctx context.Context, key string, asset nodeconfig.Asset) error {
	if asset.Type == nodeconfig.Program {
		return n.fetch(ctx, asset, path.Join(nodeconfig.ProgramDir, path.Base(key)), 0o755)
	}
	// A machine's disk may come with a tarball's contents already.
	if imported, err := afero.Exists(n.FS, path.Join(nodeconfig.ImportedDir, asset.SHA256)); err != nil || imported {
		return err
	}
	download := path.Join(downloadDir, asset.SHA256)
	if err := n.fetch(ctx, asset, download, 0o644); err != nil {
		return err
	}
	if err := n.unpack(ctx, asset.Type, download); err != nil {
		return err
	}
	return files.Remove(n.FS, download)
}

func (n *nodeup) unpack(ctx context.Context, assetType nodeconfig.AssetType, tarball string) error {
	switch assetType {
	case nodeconfig.CNIPlugins:
		if err := n.FS.MkdirAll(cni.PluginDir, 0o755); err != nil {
			return err
		}
		return n.Exec(ctx, "tar", "-C", cni.PluginDir, "--no-same-owner", "-xzf", tarball)
	case nodeconfig.Containerd:
		return n.unpackContainerd(ctx, tarball)
	case nodeconfig.SystemImage, nodeconfig.UserImage:
		return n.Exec(ctx, "ctr", "--namespace", "k8s.io", "images", "import", tarball)
	}
	return fmt.Errorf("unknown type %q", assetType)
}

// systemImage returns the preloaded image with a name, or "" if the machine pulls its images.
func (n *nodeup) systemImage(name string) nodeconfig.Image {
	for _, asset := range n.config.Assets {
		if _, imageName, _ := asset.Image.Split(); asset.Arch == n.Arch && imageName == name {
			return asset.Image
		}
	}
	return ""
}
