package local

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/planner/planner/models/nodes"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/local"
)

func (b *builder) addAssets(options Options) {
	set := nodes.LookupOnce(b.host, "assets", func(ctx context.Context, c *local.Client) (assets.Set, error) {
		return resolveAssets(ctx, b.Cluster, options, c)
	})

	b.Warn(nodes.Pick(set, func(s assets.Set) (warnings []string) {
		for _, path := range s.Changed {
			warnings = append(warnings, path+" has changed since it was pinned, and machines get the pinned copy; give the new one a new name, or pass --upgrade")
		}
		return warnings
	}))
	imageKey := assets.MachineImageKey(options.Arch)
	imageID := nodes.Pick(set, func(s assets.Set) engine.ID[local.Image] { return engine.ID[local.Image](s.Pins[imageKey].SHA256) })
	image := engine.Add(b.host, local.ImageName, local.Image{
		SHA256: imageID, Unpacked: true, Tarball: nodes.Pick(set, func(s assets.Set) string { return s.Paths[s.Pins[imageKey].SHA256] }),
	})
	mirror := engine.Add(b.host, local.MirrorName, local.Mirror{
		Sources: nodes.Pick(set, func(s assets.Set) map[string]string { return s.Paths }),
		Hashes: nodes.Pick(set, func(s assets.Set) map[string]string {
			hashes := map[string]string{}
			for key, pin := range s.Pins {
				if pin.URL == "" && key != imageKey {
					hashes[key] = pin.SHA256
				}
			}
			return hashes
		}),
	})
	pins := nodes.Pick(set, func(s assets.Set) nodes.Pins { return s.Pins })
	pinned := engine.Add(b.Store, tasks.PinsName, tasks.Pins{Assets: pins})
	// A file is pinned only once the cluster has its own copy, or a crash and a rebuild would leave a pin that nothing meets.
	pinned.DependsOn(image)
	pinned.DependsOn(mirror)
	b.image, b.archs = engine.After(imageID, image), engine.Known([]string{options.Arch})
	b.assets = nodes.Assets{Spec: b.Cluster.Spec, Pins: engine.After(pins, pinned), CopyURL: machines.MirrorURL, Preloads: b.Cluster.Spec.Provider.Local.PreloadImages}
}

func resolveAssets(ctx context.Context, cluster *models.Cluster, options Options, c *local.Client) (assets.Set, error) {
	spec, imageKey := cluster.Spec, assets.MachineImageKey(options.Arch)
	needs := assets.Needs{
		FS: options.FS, Folder: options.AssetsFolder, Mirrors: spec.Assets.Mirrors, Downloads: *spec.Provider.Local.Egress,
		Release: assets.Release{Version: spec.Kubernetes.Version, Arch: options.Arch},
		Pinned: map[string]assets.File{imageKey: {
			Path: filepath.Join(options.AssetsFolder, imageKey), Remedy: "`planner image build` makes it",
		}},
	}
	for _, group := range spec.NodeGroups {
		needs.Pinned[assets.NodeupKey(group.Name, options.Arch)] = assets.File{
			Path: options.Nodeup, Remedy: "--nodeup takes a Linux build of planner", Check: needs.Release.CheckProgram,
		}
	}
	for i, name := range spec.Provider.Local.PreloadImages {
		needs.Pinned[assets.PreloadKey(name)] = assets.File{
			Path: cluster.Path(name), Watched: true,
			Remedy: cluster.Locate(fmt.Sprintf("spec.provider.local.preloadImages[%d]", i)) + " preloads it",
			Check: func(fsys afero.Fs, path string) error {
				_, err := assets.ImageIn(fsys, path)
				return err
			},
		}
	}
	earlier, err := tasks.Pinned(ctx, c.Store)
	if err != nil {
		return assets.Set{}, err
	} else if options.Upgrade {
		earlier = nil
	}
	images, err := c.Host.Images(ctx)
	if err != nil {
		return assets.Set{}, err
	}
	return needs.Resolve(ctx, earlier, func(hash string) bool { return images[hash] || c.Host.Mirrored(hash) })
}
