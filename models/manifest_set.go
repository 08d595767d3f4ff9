package models

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/text/decode"
)

// addManifests checks the objects against each other, and gives each its namespace.
func (c *Cluster) addManifests(manifests []manifest) {
	all := make([]*objects.Object, len(manifests))
	for i, m := range manifests {
		all[i] = m.Object
	}
	definitions := objects.NewSet(all)
	byKey := map[objects.Key]manifest{}
	for _, m := range manifests {
		kind := m.GroupVersionKind().GroupKind()
		switch {
		case definitions.Defines(kind):
			m.require("metadata.name", m.GetName(), "a name", validation.IsDNS1123Subdomain)
		case m.isMistypedSecret():
			m.refuseMistypedSecret()
			continue
		}
		if namespaced, known := definitions.IsNamespaced(kind); known {
			m.setDefaultNamespace(namespaced)
		} else {
			m.guessNamespace()
		}
		m.checkVersionIsServed(definitions.Versions(kind))
		m.checkOwner(c.ShortName())
		key := objects.KeyOf(m.Object)
		if first, taken := byKey[key]; taken {
			m.errorf("metadata.name", "a second %s; the first is at %s", key, first.place())
			continue
		}
		byKey[key] = m
		c.Manifests = append(c.Manifests, Manifest{
			Object:          m.Object,
			Position:        m.position(""),
			Source:          m.from.source.Name,
			Outside:         m.outside,
			Generated:       m.generated,
			BringsNamespace: m.namespace != "" && m.namespace == m.GetNamespace(),
		})
	}
	c.checkKustomizations(byKey)
}

// setDefaultNamespace does what kubectl does, which also drops the namespace of a kind that has none.
func (m manifest) setDefaultNamespace(namespaced bool) {
	if !namespaced {
		m.SetNamespace("")
		return
	}
	m.SetNamespace(cmp.Or(m.GetNamespace(), m.namespace, "default"))
}

func (m manifest) checkVersionIsServed(served []string) {
	version := m.GroupVersionKind().Version
	if len(served) > 0 && !slices.Contains(served, version) {
		m.errorf("apiVersion", "its CustomResourceDefinition serves no version %q; %s", version, decode.Suggest(version, served...))
	}
}

// checkOwner refuses an object that is marked as another tool's or another cluster's.
func (m manifest) checkOwner(cluster string) {
	other := objects.Home{Owner: cluster}.Rival(m.Object)
	if other == "" {
		return
	}
	if m.from.Concealed() {
		other = "another tool or cluster"
	}
	m.errorf("metadata", "this marks it as managed by %s; remove the mark, or the object", other)
}

func (c *Cluster) checkKustomizations(byKey map[objects.Key]manifest) {
	var keys []objects.Key
	needs := map[objects.Key][]objects.Key{}
	for _, declared := range c.Manifests {
		key := objects.KeyOf(declared.Object)
		m := byKey[key]
		if key.GroupKind != objects.Kustomization || !m.hasRequiredFields() {
			continue
		}
		dependencies, source := objects.KustomizationNeeds(m.Object)
		keys = append(keys, key)
		needs[key] = dependencies
		for _, need := range append(dependencies, source) {
			if _, declared := byKey[need]; !declared {
				const warning = "Kustomization/%s needs the %s %s, which is not in the input; Flux waits until it exists"
				c.Warnings = append(c.Warnings, fmt.Sprintf(warning, key.Path(), need.Kind, need.Path()))
			}
		}
	}
	if cycle := engine.FindCycle(keys, func(key objects.Key) []objects.Key { return needs[key] }); cycle != nil {
		names := make([]string, len(cycle))
		for i, key := range cycle {
			names[i] = key.Path()
		}
		byKey[cycle[0]].errorf("spec.dependsOn", "dependency cycle: %s; drop one of these edges", strings.Join(names, " -> "))
	}
}

func (m manifest) hasRequiredFields() bool {
	complete := true
	for _, path := range []string{"spec.interval", "spec.prune", "spec.sourceRef.kind", "spec.sourceRef.name"} {
		if value, _, _ := unstructured.NestedFieldNoCopy(m.Object.Object, strings.Split(path, ".")...); value == nil {
			m.errorf(path, "Flux requires this field, and has no default for it")
			complete = false
		}
	}
	return complete
}
