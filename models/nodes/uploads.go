package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks"
)

// A Host is the machine that planner runs on, where a cloud's cluster finds the assets that are not pinned yet.
type Host struct {
	// FS has the files that the spec names. AssetsFS has the assets and nodeup; if it is nil, FS has those too.
	FS, AssetsFS afero.Fs
	AssetsFolder string
	// Nodeup returns the path of the planner build for an architecture.
	Nodeup func(arch string) string
	// Upgrade pins every asset and image afresh, and moves the presets to this planner's versions.
	Upgrade bool
}

func (h Host) assetsFS() afero.Fs { return cmp.Or(h.AssetsFS, h.FS) }

// AddUploads pins the assets for each group's architectures, and puts those of this host in the store.
func (b *Builder) AddUploads(host Host, archs map[string]engine.Value[[]string], copyURL func(sha256 string) string) Assets {
	resolve := func(ctx context.Context, s *store.Store, archs map[string]engine.Value[[]string]) (assets.Set, error) {
		return b.resolveAssets(ctx, host, s, archs)
	}
	set := LookupOnceWith(b.Store, "assets", engine.Whole(archs), resolve)
	uploads := engine.Add(b.Store, tasks.PinsName, tasks.Uploads{
		FS:      host.assetsFS(),
		Sources: Pick(set, func(s assets.Set) map[string]string { return s.Paths }),
		Files:   Pick(set, filesToUpload),
	}).From(engine.At("spec.assets").With(engine.Origins{"files": FromPins()}))
	return Assets{Spec: b.Cluster.Spec, Pins: b.AddPins(set, uploads), CopyURL: copyURL}
}

// AddPins pins a set of assets, after the tasks that give the cluster its own copies of them.
// In the other order, a crash and then a rebuild of a file would leave a pin that no file matches.
func (b *Builder) AddPins(set engine.Value[assets.Set], copies ...engine.Task) engine.Value[Pins] {
	pins := Pick(set, func(s assets.Set) Pins { return s.Pins })
	pinned := engine.Add(b.Store, tasks.PinsName, tasks.Pins{Assets: pins}).From(pinsOrigin())
	b.pins = pinned
	b.raiseDefaultsAfterPins()
	b.Warn(Pick(pins, b.containerdWarnings))
	return engine.After(pins, After(pinned, copies...))
}

// containerdWarnings says that a running cluster has yet to get that pin. k3s has containerd inside it.
func (b *Builder) containerdWarnings(pins Pins) []string {
	if b.Cluster.Spec.Kubernetes.IsK3s() || !assets.LackContainerd(pins) {
		return nil
	}
	return []string{models.WaitsForUpgrade("running a pinned containerd 2 in place of the image's own")}
}

// filesToUpload returns the hashes of the assets that machines cannot download from elsewhere.
func filesToUpload(set assets.Set) map[string]engine.ID[tasks.Uploads] {
	hashes := map[string]engine.ID[tasks.Uploads]{}
	for key, pin := range set.Pins {
		if pin.URL == "" {
			hashes[key] = engine.ID[tasks.Uploads](pin.SHA256)
		}
	}
	return hashes
}

func (b *Builder) resolveAssets(
	ctx context.Context, host Host, s *store.Store, archsByGroup map[string]engine.Value[[]string],
) (assets.Set, error) {
	all := assets.Set{Pins: Pins{}, Paths: map[string]string{}}
	earlier, err := KeptPins(ctx, s, b.Cluster, host.Upgrade)
	if err != nil {
		return all, err
	}
	uploaded, err := s.List(ctx, store.AssetFolder)
	if err != nil {
		return all, err
	}
	images := map[nodeconfig.Image]bool{}
	for _, arch := range Archs {
		needs := b.assetNeeds(host, arch, archsByGroup)
		if len(needs.Pinned) == 0 {
			continue
		}
		set, resolveErr := needs.Resolve(ctx, earlier, func(hash string) bool { return slices.Contains(uploaded, hash) })
		maps.Copy(all.Pins, set.Pins)
		maps.Copy(all.Paths, set.Paths)
		err = errors.Join(err, resolveErr)
		if keys := needs.Release.ImageKeys(nodeconfig.Worker); len(keys) > 0 {
			images[set.Pins[keys[0]].Image] = true
		}
	}
	if err == nil && len(images) > 1 {
		const mixed = "%s must have the same system images for both architectures, or none, since the cluster names each image once"
		err = fmt.Errorf(mixed, host.AssetsFolder)
	}
	return all, err
}

// assetNeeds returns what the machines of one architecture need. It has no pinned file if no group has such machines.
func (b *Builder) assetNeeds(host Host, arch string, archsByGroup map[string]engine.Value[[]string]) assets.Needs {
	const remedy = "machines of %[1]s need planner-linux-%[1]s beside this program, or in the folder that --nodeup names; " +
		"`make cross` builds it"
	needs := assets.Needs{
		FS:        host.assetsFS(),
		Transport: b.Cluster.Environment.Transport(),
		Folder:    host.AssetsFolder,
		Mirrors:   b.Cluster.Spec.Assets.Mirrors,
		Downloads: true,
		Release:   (&Assets{Spec: b.Cluster.Spec}).release(arch),
		Pinned:    map[string]assets.File{},
	}
	build := assets.File{Path: host.Nodeup(arch), Check: needs.Release.CheckProgram, Remedy: fmt.Sprintf(remedy, arch)}
	for group, archs := range archsByGroup {
		if slices.Contains(archs.Get(), arch) {
			needs.Pinned[assets.NodeupKey(group, arch)] = build
		}
	}
	return needs
}
