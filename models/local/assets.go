package local

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/assets"
	"github.com/planner/planner/internal/machines"
	"github.com/planner/planner/internal/nodeconfig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/local"
)

// standInHash and standInArchs make previews the same on every host.
var (
	standInHash  = strings.Repeat("0", 64)
	standInArchs = []string{"amd64", "arm64"}
)

type pinsByKey = map[string]assets.Pin

// pinnedAssets gives each group its share of the cluster's assets.
type pinnedAssets struct {
	spec  models.Spec
	arch  string
	pins  engine.Value[pinsByKey]
	image engine.Value[engine.ID[local.Image]]
}

func (b *builder) addAssets(options Options) pinnedAssets {
	// An apply walks the graph twice, and hashing is slow.
	var once sync.Once
	var found assets.Set
	var err error
	set := engine.Lookup(b.host, "assets", func(ctx context.Context, c *local.Client) (assets.Set, error) {
		once.Do(func() { found, err = resolveAssets(ctx, b.cluster, options, c) })
		return found, err
	})

	b.Warnings = engine.StandIn(pick(set, func(s assets.Set) (warnings []string) {
		for _, path := range s.Changed {
			warnings = append(warnings, path+" has changed since it was pinned, and machines get the pinned copy; give the new one a new name, or pass --upgrade")
		}
		return warnings
	}), nil)
	imageKey := assets.MachineImageKey(options.Arch)
	imageID := pick(set, func(s assets.Set) engine.ID[local.Image] { return engine.ID[local.Image](s.Pins[imageKey].SHA256) })
	image := engine.Add(b.host, local.ImageName, local.Image{
		SHA256: imageID, Unpacked: true, Tarball: pick(set, func(s assets.Set) string { return s.Paths[s.Pins[imageKey].SHA256] }),
	})
	mirror := engine.Add(b.host, local.MirrorName, local.Mirror{
		Sources: pick(set, func(s assets.Set) map[string]string { return s.Paths }),
		Hashes: pick(set, func(s assets.Set) map[string]string {
			hashes := map[string]string{}
			for key, pin := range s.Pins {
				if pin.URL == "" && key != imageKey {
					hashes[key] = pin.SHA256
				}
			}
			return hashes
		}),
	})
	pins := pick(set, func(s assets.Set) pinsByKey { return s.Pins })
	pinned := engine.Add(b.store, tasks.PinsName, tasks.Pins{Assets: pins})
	// A file is pinned only once the cluster has its own copy, or a crash and a rebuild would leave a pin that nothing meets.
	pinned.DependsOn(image)
	pinned.DependsOn(mirror)
	return pinnedAssets{spec: b.cluster.Spec, arch: options.Arch, pins: engine.After(pins, pinned), image: engine.After(imageID, image)}
}

func pick[A, T any](from engine.Value[A], f func(A) T) engine.Value[T] {
	return engine.Map(from, func(a A) (T, error) { return f(a), nil })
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

// forRole returns the assets that a role's machines install.
func (p pinnedAssets) forRole(role nodeconfig.Role) engine.Value[map[string]nodeconfig.Asset] {
	standIns := map[string]nodeconfig.Asset{}
	for _, arch := range standInArchs {
		for _, d := range (assets.Release{Version: p.spec.Kubernetes.Version, Arch: arch}).Downloads(role) {
			standIns[d.Key] = p.asset(d.Key, d.Type, arch, assets.Pin{SHA256: standInHash, URL: d.URL})
		}
	}
	return engine.StandIn(pick(p.pins, func(pins pinsByKey) map[string]nodeconfig.Asset {
		chosen := map[string]nodeconfig.Asset{}
		add := func(key string, t nodeconfig.AssetType) {
			if pin, ok := pins[key]; ok {
				chosen[key] = p.asset(key, t, p.arch, pin)
			}
		}
		release := assets.Release{Version: p.spec.Kubernetes.Version, Arch: p.arch}
		for _, d := range release.Downloads(role) {
			add(d.Key, d.Type)
		}
		for _, key := range release.ImageKeys(role) {
			add(key, nodeconfig.SystemImage)
		}
		for _, name := range p.spec.Provider.Local.PreloadImages {
			add(assets.PreloadKey(name), nodeconfig.UserImage)
		}
		return chosen
	}), standIns)
}

// nodeup returns a group's planner build, by architecture.
func (p pinnedAssets) nodeup(group string) engine.Value[map[string]nodeconfig.Asset] {
	standIns := map[string]nodeconfig.Asset{}
	for _, arch := range standInArchs {
		standIns[arch] = p.asset("", "", arch, assets.Pin{SHA256: standInHash})
	}
	return engine.StandIn(pick(p.pins, func(pins pinsByKey) map[string]nodeconfig.Asset {
		return map[string]nodeconfig.Asset{p.arch: p.asset("", "", p.arch, pins[assets.NodeupKey(group, p.arch)])}
	}), standIns)
}

func (p pinnedAssets) asset(key string, t nodeconfig.AssetType, arch string, pin assets.Pin) nodeconfig.Asset {
	urls := []string{machines.MirrorURL(pin.SHA256)}
	if pin.URL != "" {
		urls = pin.URLs(key, p.spec.Assets.Mirrors)
	}
	return nodeconfig.Asset{Type: t, Arch: arch, SHA256: pin.SHA256, URLs: urls, Image: pin.Image}
}
