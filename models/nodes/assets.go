package nodes

import (
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
)

var (
	// standInHash takes the place of a hash that is not known yet, so that previews are the same on every host.
	standInHash = strings.Repeat("0", 64)
	// Archs are the architectures that machines may have.
	Archs = []string{"amd64", "arm64"}
)

// Pins are the pinned assets, by their keys.
type Pins = map[string]assets.Pin

// Assets selects, from a cluster's pinned assets, those that each group needs.
type Assets struct {
	Spec models.Spec
	Pins engine.Value[Pins]
	// CopyURL returns where machines find a file that came from this host.
	CopyURL func(sha256 string) string
	// Preloads are the names of the images that every machine loads.
	Preloads []string

	// Groups share their stand-ins, which are made when the first group needs them.
	roleStandIns   map[nodeconfig.Role]map[string]nodeconfig.Asset
	nodeupStandIns map[string]nodeconfig.Asset
}

// ForRole returns the assets that a role's machines install.
func (a *Assets) ForRole(role nodeconfig.Role, archs engine.Value[[]string]) engine.Value[map[string]nodeconfig.Asset] {
	return engine.StandIn(engine.Map2(a.Pins, archs, func(pins Pins, archs []string) (map[string]nodeconfig.Asset, error) {
		chosen := map[string]nodeconfig.Asset{}
		for _, arch := range archs {
			add := func(key string, t nodeconfig.AssetType) {
				if pin, ok := pins[key]; ok {
					chosen[key] = a.asset(key, t, arch, pin)
				}
			}
			for _, d := range a.release(arch).Downloads(role) {
				add(d.Key, d.Type)
			}
			for _, key := range a.release(arch).ImageKeys(role) {
				add(key, nodeconfig.SystemImage)
			}
			for _, name := range a.Preloads {
				add(assets.PreloadKey(name), nodeconfig.UserImage)
			}
		}
		return chosen, nil
	}), a.standInsFor(role))
}

func (a *Assets) standInsFor(role nodeconfig.Role) map[string]nodeconfig.Asset {
	if standIns, made := a.roleStandIns[role]; made {
		return standIns
	}
	standIns := map[string]nodeconfig.Asset{}
	for _, arch := range Archs {
		for _, d := range a.release(arch).Downloads(role) {
			standIns[d.Key] = a.asset(d.Key, d.Type, arch, assets.Pin{SHA256: standInHash, URL: d.URL})
		}
	}
	if a.roleStandIns == nil {
		a.roleStandIns = map[nodeconfig.Role]map[string]nodeconfig.Asset{}
	}
	a.roleStandIns[role] = standIns
	return standIns
}

func (a *Assets) release(arch string) assets.Release {
	return assets.Release{Version: a.Spec.Kubernetes.Version, Arch: arch, K3s: a.Spec.Kubernetes.IsK3s()}
}

// Nodeup returns a group's planner build, by architecture.
func (a *Assets) Nodeup(group string, archs engine.Value[[]string]) engine.Value[map[string]nodeconfig.Asset] {
	if a.nodeupStandIns == nil {
		a.nodeupStandIns = map[string]nodeconfig.Asset{}
		for _, arch := range Archs {
			a.nodeupStandIns[arch] = a.asset("", "", arch, assets.Pin{SHA256: standInHash})
		}
	}
	return engine.StandIn(engine.Map2(a.Pins, archs, func(pins Pins, archs []string) (map[string]nodeconfig.Asset, error) {
		builds := map[string]nodeconfig.Asset{}
		for _, arch := range archs {
			builds[arch] = a.asset("", "", arch, pins[assets.NodeupKey(group, arch)])
		}
		return builds, nil
	}), a.nodeupStandIns)
}

func (a *Assets) asset(key string, t nodeconfig.AssetType, arch string, pin assets.Pin) nodeconfig.Asset {
	urls := []string{a.CopyURL(pin.SHA256)}
	if pin.URL != "" {
		urls = pin.URLs(key, a.Spec.Assets.Mirrors)
	}
	return nodeconfig.Asset{Type: t, Arch: arch, SHA256: pin.SHA256, URLs: urls, Image: pin.Image}
}
