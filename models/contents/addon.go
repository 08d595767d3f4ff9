package contents

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/kube"
)

// An addedAddon is an add-on that has been declared.
type addedAddon struct {
	task engine.Ref[kube.Addon, kube.Installed]
	// ready is for the tasks that must wait until its objects are ready.
	ready engine.Value[struct{}]
	// installed names it, and every add-on that comes before it.
	installed []string
}

func (b *builder) addon(addon models.Addon) addedAddon {
	if task, added := b.addons[addon.Name]; added {
		return task
	}
	wanted := kube.Addon{
		Values:       b.values(addon),
		SecretValues: map[string]engine.Value[string]{},
		Patches:      b.Patches[addon.Name],
		Check:        b.CheckAddon,
		Wait:         *addon.Wait,
		Position:     b.cluster.Locate(addon.Path),
	}
	b.followPreset(addon, &wanted)
	b.errs = append(b.errs, b.findChart(addon, &wanted))
	for _, path := range slices.Sorted(maps.Keys(addon.SecretValues)) {
		wanted.SecretValues[path] = b.secret(addon.Path+".secretValues."+path, addon.SecretValues[path])
	}
	wanted.Offline = b.Offline
	wanted.SkippedDefinitions = addon.SkipCRDNames
	if addon.SkipCRDs {
		wanted.SkippedDefinitions = []string{"*"}
	}
	b.order(addon, &wanted)
	origin := addonOrigin(addon).With(b.cluster.ValuesOrigins(addon))
	added := addedAddon{task: engine.Add(b.scope, nameOf(addon), wanted).From(origin)}
	added.installed = append(slices.Clone(wanted.Around.After), nameOf(addon))
	added.ready = Settled(added.task)
	if wanted.Wait {
		added.ready = engine.Await(b.scope, added.task, kube.AwaitAddon)
	}
	b.addons[addon.Name] = added
	return added
}

func addonOrigin(addon models.Addon) engine.Origin {
	origin := engine.At(addon.Path)
	if !strings.HasPrefix(addon.Path, "spec.addons") { // A preset has only the setting that turns it on.
		return origin
	}
	return origin.WithSame("chart", "version", "secretValues").With(engine.Origins{
		"digest": engine.At(addon.Path + ".chart"),
		"values": engine.Under(addon.Path + ".values"),
	})
}

func nameOf(addon models.Addon) string { return addon.Namespace + "/" + addon.Name }

// order puts an add-on after all that it may need, and tells it what that is.
func (b *builder) order(addon models.Addon, wanted *kube.Addon) {
	version, _, _ := strings.Cut(b.cluster.Spec.Kubernetes.Version, "+")
	around := helm.Surroundings{Input: b.set, Kubernetes: version}
	var needs []engine.Value[struct{}]
	if !addon.Bootstrap {
		needs = append(needs, b.Workers...)
	}
	if b.Needs != nil {
		needs = append(needs, b.Needs(addon)...)
	}
	for _, other := range b.cluster.Spec.Addons {
		around.Releases = append(around.Releases, nameOf(other))
		isNamed := slices.Contains(addon.DependsOn, other.Name)
		if isNamed {
			wanted.Needs = append(wanted.Needs, nameOf(other))
		}
		if isNamed || (other.Bootstrap && !addon.Bootstrap) {
			earlier := b.addon(other)
			needs = append(needs, earlier.ready)
			around.After = append(around.After, earlier.installed...)
		}
	}
	slices.Sort(wanted.Needs)
	slices.Sort(around.After)
	around.After = slices.Compact(around.After)
	for _, m := range b.cluster.Manifests {
		if key := objects.KeyOf(m.Object); kube.AddonMayNeed(addon.Namespace, key) {
			needs = append(needs, b.object(key))
			around.Ahead = append(around.Ahead, b.manifests[key].Object)
		}
	}
	wanted.Around = around
	wanted.Settled = allOf(needs)
}

func (b *builder) values(addon models.Addon) engine.Value[json.RawMessage] {
	base, given := b.Values[addon.Name]
	if !given {
		return engine.Known(addon.Values)
	}
	merge := func(base json.RawMessage) (json.RawMessage, error) {
		merged, err := helm.Merge(base, addon.Values, slices.Collect(maps.Keys(addon.SecretValues)))
		return merged, b.cluster.ErrorAt(addon.Path, err)
	}
	if len(addon.Values) == 0 {
		return engine.Map(base, merge)
	}
	// While the provider's values are unknown, a preview from their stand-ins still shows what the spec has set.
	return engine.Preview(engine.Map(base, merge))
}

func (b *builder) secret(path string, secret models.Secret) engine.Value[string] {
	if b.Offline {
		return engine.Unknown[string]()
	}
	value, err := b.cluster.ReadSecret(b.FS, path, secret)
	b.errs = append(b.errs, err)
	return engine.Known(value)
}

func (b *builder) findChart(addon models.Addon, wanted *kube.Addon) error {
	wanted.Chart = addon.Chart
	wanted.Version = addon.Version
	if addon.IsLocal() {
		return b.openLocalChart(addon, wanted)
	}
	wanted.Source = &helm.Chart{Name: addon.Chart, Repository: addon.Repository, Username: addon.Username, PlainHTTP: addon.PlainHTTP}
	wanted.Source.Environment = b.cluster.Environment
	if addon.Repository != "" {
		wanted.Chart = strings.TrimSuffix(addon.Repository, "/") + "/" + addon.Chart
	}
	if addon.Password != nil && !b.Offline {
		wanted.Source.Password = b.secret(addon.Path+".password", *addon.Password).Get()
	}
	if b.NoClusterYet != nil {
		source := wanted.Source
		b.NoClusterYet(addon.Name, func() error { return b.cluster.ErrorAt(addon.Path, source.Check(addon.Version)) })
	}
	return nil
}

func (b *builder) openLocalChart(addon models.Addon, wanted *kube.Addon) (err error) {
	wanted.Source, wanted.Version, err = helm.OpenLocal(b.FS, b.cluster.Path(addon.Chart))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; a chart with no repository is a path", err)
	}
	if err != nil {
		return b.cluster.ErrorAt(addon.Path+".chart", err)
	}
	if addon.Version != "" && addon.Version != wanted.Version {
		err := fmt.Errorf("the chart at %s has the version %s; correct this, or leave it out", addon.Chart, wanted.Version)
		return b.cluster.ErrorAt(addon.Path+".version", err)
	}
	wanted.Chart = filepath.ToSlash(filepath.Clean(addon.Chart))
	wanted.Source.Environment = b.cluster.Environment
	wanted.Digest = wanted.Source.Digest
	return nil
}
