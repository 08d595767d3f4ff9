package objects

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Narrowing is what a CustomResourceDefinition has now, and would lack after a change.
type Narrowing struct {
	// Versions are no longer served. Stored are those that objects may still be kept in, and that the definition drops.
	Versions, Stored []string
	// Fields are each a version and a path, such as "v1 spec.size". The server removes them from every object.
	Fields []string
}

// IsNone reports whether nothing would be lacking.
func (n Narrowing) IsNone() bool { return len(n.Versions)+len(n.Stored)+len(n.Fields) == 0 }

// RefuseNarrowing returns why no server would take a change to an object, which may be nil, or "".
func RefuseNarrowing(live, wanted *Object) string {
	if live == nil || KeyOf(live).GroupKind != Definition {
		return ""
	}
	stored := Narrows(live, wanted).Stored
	if len(stored) == 0 {
		return ""
	}
	return "objects may still be stored as " + strings.Join(stored, ", ") + ", and could not be read without it; " +
		"first store each again in a version that stays, and take the old one out of the definition's status.storedVersions"
}

// Narrows compares a live definition with its wanted form.
func Narrows(live, wanted *Object) Narrowing {
	var n Narrowing
	had, next := versionsOf(live), versionsOf(wanted)
	if len(next) == 0 { // An apply that names no versions leaves them alone, or is refused.
		return n
	}
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	for _, name := range stored {
		if next[name] == nil {
			n.Stored = append(n.Stored, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(had)) {
		before, after := had[name], next[name]
		if before["served"] == true && after["served"] != true {
			n.Versions = append(n.Versions, name)
		}
		if after == nil || (before["served"] != true && !slices.Contains(stored, name)) {
			continue
		}
		dropped := droppedFields("", schemaOf(before), schemaOf(after))
		// With no webhook to convert it, an object keeps only the fields of the version that it is stored in.
		if before["storage"] == true && after["storage"] != true && Text(wanted, "spec", "conversion", "strategy") != "Webhook" {
			dropped = append(dropped, droppedFields("", schemaOf(before), schemaOf(storageVersion(next)))...)
		}
		slices.Sort(dropped)
		for _, path := range slices.Compact(dropped) {
			n.Fields = append(n.Fields, name+" "+path)
		}
	}
	return n
}

// versionsOf returns a definition's versions by name.
func versionsOf(definition *Object) map[string]mapping {
	field, _, _ := unstructured.NestedFieldNoCopy(definition.Object, "spec", "versions")
	items, _ := field.(list)
	versions := map[string]mapping{}
	for _, item := range items {
		version, _ := item.(mapping)
		name, _ := version["name"].(string)
		versions[name] = version
	}
	return versions
}

func storageVersion(versions map[string]mapping) mapping {
	for _, version := range versions {
		if version["storage"] == true {
			return version
		}
	}
	return nil
}

func schemaOf(version mapping) mapping { return member(member(version, "schema"), "openAPIV3Schema") }

func member(of mapping, name string) mapping {
	found, _ := of[name].(mapping)
	return found
}
