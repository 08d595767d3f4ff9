package models

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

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
		kind := m.GroupVersionKind()
		if definitions.Defines(kind.GroupKind()) {
			m.require("metadata.name", m.GetName(), "a name", validation.IsDNS1123Subdomain)
		} else if m.isMistypedSecret() {
			m.refuseMistypedSecret()
			continue
		}
		if namespaced, known := definitions.IsNamespaced(kind.GroupKind()); known && namespaced {
			m.SetNamespace(cmp.Or(m.GetNamespace(), "default"))
		} else if known {
			m.SetNamespace("") // as kubectl does
		}
		if served := definitions.Versions(kind.GroupKind()); len(served) > 0 && !slices.Contains(served, kind.Version) {
			m.errorf("apiVersion", "its CustomResourceDefinition serves no version %q; %s", kind.Version, decode.Suggest(kind.Version, served...))
		}
		if rival := (objects.Home{Owner: c.ShortName()}).Rival(m.Object); rival != "" {
			if m.from.Concealed() {
				rival = "another tool or cluster"
			}
			m.errorf("metadata", "this marks it as managed by %s; remove the mark, or the object", rival)
		}
		key := objects.KeyOf(m.Object)
		if first, taken := byKey[key]; taken {
			m.errorf("metadata.name", "a second %s; the first is at %s", key, first.position(""))
			continue
		}
		byKey[key] = m
		c.Manifests = append(c.Manifests, Manifest{m.Object, m.position(""), m.from.source.Name})
	}
	c.checkKustomizations(byKey)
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
		keys, needs[key] = append(keys, key), dependencies
		for _, need := range append(dependencies, source) {
			if _, declared := byKey[need]; !declared {
				c.Warnings = append(c.Warnings, fmt.Sprintf("Kustomization/%s needs the %s %s, which is not in the input; Flux waits until it exists", key.Path(), need.Kind, need.Path()))
			}
		}
	}
	if cycle := findCycle(keys, func(key objects.Key) []objects.Key { return needs[key] }); cycle != nil {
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
