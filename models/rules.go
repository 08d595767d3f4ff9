package models

import (
	"reflect"
	"slices"
	"strings"

	"github.com/planner/planner/internal/text/decode"
)

const providerPath = "spec.provider"

// Rules are what a Loader needs from one provider. The provider's own package implements them.
//
// A Loader decodes the spec, finds the Rules that the key under spec.provider names, and calls SetDefaults and then Validate.
// Rules may also implement PresetRules and SettingsRules.
type Rules interface {
	// Name returns the provider's key under spec.provider.
	Name() string
	// Traits says which of the shared defaults and checks apply to the provider.
	Traits() Traits
	// SetDefaults fills in the provider's defaults. The shared ones come afterwards, and fill in only what is still empty.
	// The spec has not been validated yet, so any field may be wrong.
	SetDefaults(spec *Spec)
	// Validate reports the spec's mistakes. By then the objects, the add-ons and the store have been checked, and the group fields
	// of other providers have been refused. A provider that runs its own control plane ends with Validator.CheckSelfManaged.
	Validate(v Validator)
}

// Traits say how a provider differs from the simplest one, which makes machines and has no cloud.
type Traits struct {
	// Cloud says that the provider takes the network's access lists and the fields of CloudGroup. Otherwise they are refused.
	Cloud bool
	// OwnNames says that Validate checks the cluster's name. Otherwise the name must pass Validator.CheckName.
	OwnNames bool
	// OwnRanges says that the network's ranges get no shared defaults.
	OwnRanges bool
	// ContentsOnly says that the provider has no machines and no store, and that Validate refuses the fields for those.
	ContentsOnly bool
}

// PresetRules are the Rules of a provider that brings add-ons, or that adjusts the pod network's.
type PresetRules interface {
	// Presets is given the spec with its defaults filled in.
	Presets(spec Spec) Presets
}

// SettingsRules are the Rules of a provider that has no field in Provider, such as one that another package defines.
// Without this interface, such a provider takes no settings.
type SettingsRules interface {
	// NewSettings returns a pointer to a new struct. The provider's part of the spec is decoded into it by its json tags,
	// as strictly as the rest, and it is then found in Provider.Settings.
	NewSettings() any
}

// ProviderName returns the cluster's key under spec.provider.
func (c *Cluster) ProviderName() string {
	if c.provider != "" {
		return c.provider
	}
	return c.Spec.Provider.fieldInUse()
}

// fieldInUse returns the JSON name of the last field that is set, or "" if none is.
func (p Provider) fieldInUse() string {
	inUse := ""
	for field, value := range reflect.ValueOf(p).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "-" && !value.IsZero() {
			inUse = name
		}
	}
	return inUse
}

// extraProviders returns a new place for the settings of each provider that has no field in Provider.
func (l Loader) extraProviders() []decode.ExtraField {
	var extras []decode.ExtraField
	for _, rules := range l.Providers {
		if slices.Contains(decode.Fields[Provider](), rules.Name()) {
			continue
		}
		extra := decode.ExtraField{Parent: providerPath, Name: rules.Name(), Target: &struct{}{}, Tag: `oneOf:"provider"`}
		if withSettings, ok := rules.(SettingsRules); ok {
			extra.Target = withSettings.NewSettings()
		}
		extras = append(extras, extra)
	}
	return extras
}

// decodeCluster reads a spec, with the settings of a provider that has no field in Provider.
func (l Loader) decodeCluster(document *decode.Document) *Cluster {
	extras := l.extraProviders()
	cluster := &Cluster{}
	decode.Into(document, cluster, extras...)
	for _, extra := range extras {
		path := providerPath + "." + extra.Name
		if document.Has(path) && !document.Broken(path) {
			cluster.provider = extra.Name
			cluster.Spec.Provider.Settings = extra.Target
		}
	}
	return cluster
}

// rulesFor returns the Rules with a name. If there are none, it returns Rules that report that.
func (l Loader) rulesFor(name string) Rules {
	for _, rules := range l.Providers {
		if rules.Name() == name {
			return rules
		}
	}
	if name == "" {
		return noProvider{keys: l.providerKeys()}
	}
	return unavailableProvider{name: name, available: l.providerNames()}
}

// providerNames returns the names of the Loader's providers, sorted.
func (l Loader) providerNames() []string {
	var names []string
	for _, rules := range l.Providers {
		names = append(names, rules.Name())
	}
	slices.Sort(names)
	return names
}

// providerKeys returns every key that can be decoded under spec.provider, sorted.
func (l Loader) providerKeys() []string {
	keys := append(l.providerNames(), decode.Fields[Provider]()...)
	slices.Sort(keys)
	return slices.Compact(keys)
}

// noProvider stands in where a spec names no provider, so that its other mistakes are still found.
type noProvider struct{ keys []string }

func (noProvider) Name() string      { return "" }
func (noProvider) Traits() Traits    { return Traits{} }
func (noProvider) SetDefaults(*Spec) {}

func (p noProvider) Validate(v Validator) {
	isUnreadable := func(key string) bool { return v.Broken(providerPath + "." + key) }
	if !slices.ContainsFunc(p.keys, isUnreadable) {
		v.Errorf(providerPath, providerRequired)
	}
	// Without spec.kubernetes, the provider that was meant may be one that needs none of the rest.
	if v.Has("spec.kubernetes") {
		v.CheckSelfManaged(SelfManaged{Bastions: true})
	}
}

// unavailableProvider stands in for a provider that has a field in Provider, and that the Loader was not given.
type unavailableProvider struct {
	name      string
	available []string
}

func (p unavailableProvider) Name() string    { return p.name }
func (unavailableProvider) Traits() Traits    { return Traits{OwnNames: true, ContentsOnly: true} }
func (unavailableProvider) SetDefaults(*Spec) {}

func (p unavailableProvider) Validate(v Validator) {
	v.Errorf(v.ProviderPath, "the %s provider is not available here; %s", p.name, decode.Suggest("", p.available...))
}
