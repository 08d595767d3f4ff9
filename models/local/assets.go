package local

import (
	"context"
	"path/filepath"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/local"
)

func (b *builder) addAssets(options Options) {
	set := nodes.LookupOnce(b.host, "assets", func(ctx context.Context, c *local.Client) (assets.Set, error) {
		return resolveAssets(ctx, b.Cluster, options, c)
	})
	b.Warn(nodes.Pick(set, changedFileWarnings))
	imageKey := assets.MachineImageKey(options.Arch)
	imageID := nodes.Pick(set, func(s assets.Set) engine.ID[local.Image] { return engine.ID[local.Image](s.Pins[imageKey].SHA256) })
	image := engine.Add(b.host, local.ImageName, local.Image{
		SHA256:   imageID,
		Unpacked: true,
		Tarball:  nodes.Pick(set, func(s assets.Set) string { return s.Paths[s.Pins[imageKey].SHA256] }),
	}).From(engine.At(providerPath).With(engine.Origins{"sha256": nodes.FromPins(), "unpacked": nodes.FromDrift()}))
	mirror := engine.Add(b.host, local.MirrorName, local.Mirror{
		Sources: nodes.Pick(set, func(s assets.Set) map[string]string { return s.Paths }),
		Hashes:  nodes.Pick(set, func(s assets.Set) map[string]string { return filesToMirror(s, imageKey) }),
	}).From(engine.At(providerPath).With(engine.Origins{"files": nodes.FromPins()}))
	b.image = engine.After(imageID, image)
	b.archs = engine.Known([]string{options.Arch})
	b.assets = nodes.Assets{
		Spec:     b.Cluster.Spec,
		Pins:     b.AddPins(set, image, mirror),
		CopyURL:  machines.MirrorURL,
		Preloads: b.Cluster.Spec.Provider.Local.PreloadImages,
	}
}

func changedFileWarnings(set assets.Set) (warnings []string) {
	const changed = " has changed since it was pinned, and machines get the pinned copy; give the new one a new name, or pass --upgrade"
	for _, path := range set.Changed {
		warnings = append(warnings, path+changed)
	}
	return warnings
}

// filesToMirror returns the hashes of the assets that machines cannot download from elsewhere, except for their own image.
func filesToMirror(set assets.Set, imageKey string) map[string]string {
	hashes := map[string]string{}
	for key, pin := range set.Pins {
		if pin.URL == "" && key != imageKey {
			hashes[key] = pin.SHA256
		}
	}
	return hashes
}

func resolveAssets(ctx context.Context, cluster *models.Cluster, options Options, c *local.Client) (assets.Set, error) {
	earlier, err := nodes.KeptPins(ctx, c.Store, cluster, options.Upgrade)
	if err != nil {
		return assets.Set{}, err
	}
	images, err := c.Host.Images(ctx)
	if err != nil {
		return assets.Set{}, err
	}
	needs := assetNeeds(cluster, options)
	return needs.Resolve(ctx, earlier, func(hash string) bool { return images[hash] || c.Host.Mirrored(hash) })
}

func assetNeeds(cluster *models.Cluster, options Options) assets.Needs {
	spec := cluster.Spec
	imageKey := assets.MachineImageKey(options.Arch)
	image := assets.File{Path: filepath.Join(options.AssetsFolder, imageKey), Remedy: "`planner image build` makes it"}
	needs := assets.Needs{
		FS:        options.FS,
		Folder:    options.AssetsFolder,
		Mirrors:   spec.Assets.Mirrors,
		Downloads: *spec.Provider.Local.Egress,
		Release:   assets.Release{Version: spec.Kubernetes.Version, Arch: options.Arch},
		Pinned:    map[string]assets.File{imageKey: image},
	}
	nodeup := assets.File{Path: options.Nodeup, Remedy: "--nodeup takes a Linux build of planner", Check: needs.Release.CheckProgram}
	for _, group := range spec.NodeGroups {
		needs.Pinned[assets.NodeupKey(group.Name, options.Arch)] = nodeup
	}
	for i, name := range spec.Provider.Local.PreloadImages {
		needs.Pinned[assets.PreloadKey(name)] = assets.File{
			Path:    cluster.Path(name),
			Watched: true,
			Remedy:  cluster.Locate(models.ItemPath(providerPath+".preloadImages", i)) + " preloads it",
			Check:   needs.Release.CheckImages,
		}
	}
	return needs
}
