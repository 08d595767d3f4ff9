package models

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/text/decode"
)

// maxReleaseLength is Helm's limit.
const maxReleaseLength = 53

// IsLocal reports whether the chart is a path.
func (a Addon) IsLocal() bool { return a.Repository == "" && !strings.Contains(a.Chart, "://") }

// addons checks the add-ons, and also completes them from the presets and the defaults.
func (v Validator) addons() {
	spec := &v.Cluster.Spec
	presetValues := spec.addPresets(v.Presets())
	// On a cloud with no pod network of planner's, a preset's pods cannot start until the user has brought one.
	presetsCanStart := !v.rules.Traits().Cloud || spec.Network.CNI != nodeconfig.NoCNI

	byName := map[string]Addon{}
	for i := range spec.Addons {
		a := &spec.Addons[i]
		values, isPreset := presetValues[a.Name]
		a.Namespace = cmp.Or(a.Namespace, "default")
		a.Wait = cmp.Or(a.Wait, new(!a.Bootstrap && (!isPreset || presetsCanStart)))

		first, taken := byName[a.Name]
		switch {
		case !isLabel(a.Name) || len(a.Name) > maxReleaseLength:
			v.Errorf(a.Path+".name", "%q cannot name an add-on; use up to %d lower-case letters, digits and inner dashes",
				a.Name, maxReleaseLength)
		case taken:
			v.Errorf(a.Path+".name", "duplicate add-on %q, first defined on %s; rename one", a.Name, v.LineFrom(a.Path, first.Path))
		default:
			byName[a.Name] = *a
		}
		if v.Has(a.Path + ".namespace") {
			v.CheckNamespace(a.Path+".namespace", a.Namespace)
		}
		if a.Preset && !isPreset {
			v.Errorf(a.Path+".preset", "this cluster has no preset called %s; remove this", a.Name)
		}
		v.chart(*a)
		if a.HasPresetChart {
			v.presetVersion(*a)
		}
		v.skippedDefinitions(*a)
		v.values(a, values)
	}
	v.addonOrder(spec.Addons, byName)
	v.checkDNSProvider()
}

func (v Validator) chart(a Addon) {
	isOCI := strings.HasPrefix(a.Chart, "oci://")
	switch {
	case a.Chart == "":
		v.Errorf(a.Path+".chart", "a chart is required: a name with its repository, an oci:// reference, or a path")
		return
	case strings.HasPrefix(a.Repository, "oci://") || (isOCI && a.Repository != ""):
		v.Errorf(a.Path+".repository", "an OCI chart has no repository; write it whole, as `chart: oci://HOST/PATH/NAME`")
	case a.Repository != "" && (strings.HasPrefix(a.Chart, ".") || strings.HasPrefix(a.Chart, "/")):
		v.Errorf(a.Path+".chart", "this is a path, and %s gives the chart a repository; remove that, or set it to null in an overlay",
			v.LineFrom(a.Path+".chart", a.Path+".repository"))
	case a.Repository != "":
		v.url(a.Path+".repository", a.Repository, "https", "http")
	case !a.IsLocal():
		v.url(a.Path+".chart", a.Chart, "oci")
	}
	v.chartVersion(a)
	v.chartLogin(a, isOCI)
}

func (v Validator) chartVersion(a Addon) {
	if a.Version == "" {
		if !a.IsLocal() {
			v.Errorf(a.Path+".version", "a version is required, so that the plan stays the same when the chart gets a new one")
		}
		return
	}
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(a.Version, "v")); err != nil {
		v.Errorf(a.Path+".version", "%q is not an exact version, such as 1.2.3", a.Version)
	}
}

func (v Validator) chartLogin(a Addon, isOCI bool) {
	switch {
	case a.PlainHTTP && !isOCI:
		v.Errorf(a.Path+".plainHTTP", "this is for an oci:// chart; remove it")
	case (a.Username != "" || a.Password != nil) && a.IsLocal():
		v.Errorf(a.Path+".username", "a chart at a path needs no login; remove it, or add the repository")
	case (a.Username == "") != (a.Password == nil):
		v.Errorf(a.Path+".username", "username and password go together")
	case a.Password != nil:
		v.CheckSecret(a.Path+".password", *a.Password)
	}
}

var definitionPattern = regexp.MustCompile(`^[a-z0-9.*-]+$`)

func (v Validator) skippedDefinitions(a Addon) {
	if a.SkipCRDs && len(a.SkipCRDNames) > 0 {
		v.Errorf(a.Path+".skipCRDNames", "skipCRDs skips them all already; remove either")
	}
	for i, name := range a.SkipCRDNames {
		if !definitionPattern.MatchString(name) {
			v.Errorf(fmt.Sprintf("%s.skipCRDNames[%d]", a.Path, i),
				"%q is not a definition's name, such as gateways.example.com or *.example.com", name)
		}
	}
}

// values checks an add-on's values, and merges them over its preset's.
func (v Validator) values(a *Addon, preset json.RawMessage) {
	paths := slices.Sorted(maps.Keys(a.SecretValues))
	for _, path := range paths {
		v.CheckSecret(a.Path+".secretValues."+path, a.SecretValues[path])
		if err := helm.CheckPath(path); err != nil {
			v.Errorf(a.Path+".secretValues."+path, "%v", err)
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return helm.CheckPath(path) != nil })
	if len(a.Values) > 0 && a.Values[0] != '{' {
		v.Errorf(a.Path+".values", "expected a mapping of names to values")
		return
	}
	merged, err := helm.Merge(preset, a.Values, paths)
	if err != nil {
		v.Errorf(a.Path+".secretValues", "%v", err)
	}
	a.Values = merged
}

func (v Validator) addonOrder(addons []Addon, byName map[string]Addon) {
	names := slices.Sorted(maps.Keys(byName))
	for _, a := range addons {
		for i, name := range a.DependsOn {
			path := fmt.Sprintf("%s.dependsOn[%d]", a.Path, i)
			need, exists := byName[name]
			switch {
			case !exists:
				v.Errorf(path, "there is no add-on %q; %s", name, decode.Suggest(name, names...))
			case a.Bootstrap && !need.Bootstrap:
				v.Errorf(path, "%s comes after the workers, and this add-on before them; make %[1]s a bootstrap add-on too", name)
			}
		}
	}
	if cycle := engine.FindCycle(names, func(name string) []string { return byName[name].DependsOn }); cycle != nil {
		v.Errorf(byName[cycle[0]].Path+".dependsOn", "dependency cycle: %s; drop one of these edges", strings.Join(cycle, " -> "))
	}
}
