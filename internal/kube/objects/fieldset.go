package objects

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// A Manager is a name that fields are applied under.
type Manager string

const (
	// Planner applies the objects of the input.
	Planner Manager = "planner"
	// Helm applies the objects of a release. It is the helm command's own name, so that command can work on them without conflicts.
	Helm Manager = "helm"
	// repairer sends the patch that clears the way for an apply.
	repairer Manager = "planner-repair"
)

// A managerFilter chooses among the entries of an object's managedFields.
type managerFilter func(metav1.ManagedFieldsEntry) bool

func (m Manager) applied(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == string(m) && entry.Operation == metav1.ManagedFieldsOperationApply
}

// patched is true of what Helm 3 wrote, which did not apply server-side.
func (m Manager) patched(entry metav1.ManagedFieldsEntry) bool {
	return m == Helm && entry.Manager == string(m) && entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == ""
}

func (m Manager) wrote(entry metav1.ManagedFieldsEntry) bool {
	return m.applied(entry) || m.patched(entry)
}

// HasFieldsIn reports whether the manager has written any of an object.
func (m Manager) HasFieldsIn(live *Object) bool {
	return hasEntry(live, m.wrote)
}

// Alone reports whether only the manager and Kubernetes itself have written to an object. Its status does not count.
func (m Manager) Alone(live *Object) bool {
	return m.HasFieldsIn(live) && !hasEntry(live, func(entry metav1.ManagedFieldsEntry) bool {
		isKubernetes := entry.Manager == controllerManager && entry.Subresource == ""
		return outsideStatus(entry) && !m.wrote(entry) && !isKubernetes
	})
}

func byKubectl(entry metav1.ManagedFieldsEntry) bool {
	return strings.HasPrefix(entry.Manager, "kubectl") && entry.Subresource == ""
}

func outsideStatus(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource != "status" }

// entriesOf yields the entries of an object's managedFields, each with its fields apart.
// It is not GetManagedFields, which encodes all the fields again, and so costs more than the rest of an object's plan.
func entriesOf(o *Object) iter.Seq2[metav1.ManagedFieldsEntry, mapping] {
	return func(yield func(metav1.ManagedFieldsEntry, mapping) bool) {
		items, _ := member(o.Object, "metadata")["managedFields"].(list)
		for _, item := range items {
			members, _ := item.(mapping)
			var entry metav1.ManagedFieldsEntry
			entry.Manager, _ = members["manager"].(string)
			entry.APIVersion, _ = members["apiVersion"].(string)
			entry.Subresource, _ = members["subresource"].(string)
			operation, _ := members["operation"].(string)
			entry.Operation = metav1.ManagedFieldsOperationType(operation)
			if !yield(entry, member(members, "fieldsV1")) {
				return
			}
		}
	}
}

func hasEntry(o *Object, chosen managerFilter) bool {
	for entry := range entriesOf(o) {
		if chosen(entry) {
			return true
		}
	}
	return false
}

// A fieldSet is in the form of managedFields: f:NAME for a member, k:KEYS for a list's item.
type fieldSet map[string]fieldSet

// itself stands in a fieldSet for the value that has the members or the items.
const itself = "."

// fieldsOf returns all that the chosen managers own, or nil if that is nothing.
func fieldsOf(o *Object, chosen managerFilter) fieldSet {
	var all fieldSet
	for entry, fields := range entriesOf(o) {
		if chosen(entry) {
			all = union(all, asFieldSet(fields))
		}
	}
	return all
}

func asFieldSet(fields mapping) fieldSet {
	if fields == nil {
		return nil
	}
	set := make(fieldSet, len(fields))
	for name := range fields {
		set[name] = asFieldSet(member(fields, name))
	}
	return set
}

// union may change the first set.
func union(all, more fieldSet) fieldSet {
	if all == nil {
		return more
	}
	for name, inner := range more {
		all[name] = union(all[name], inner)
	}
	return all
}

// extract returns the parts of a value that the set has. An item keeps its key.
func (s fieldSet) extract(value tree) tree {
	if len(s) == 0 {
		return value
	}
	switch value := value.(type) {
	case mapping:
		members := mapping{}
		for name, member := range value {
			if inner, owned := s["f:"+name]; owned {
				members[name] = inner.extract(member)
			}
		}
		return members
	case list:
		items := list{}
		for _, item := range value {
			name, key := itemName(s, item)
			if name == "" {
				continue
			}
			part := s[name].extract(item)
			if members, ok := part.(mapping); ok {
				keys, _ := key.(mapping)
				members = maps.Clone(members)
				maps.Copy(members, keys)
				part = members
			}
			items = append(items, part)
		}
		return items
	}
	return value
}

// itemKeys has what identifies each of a list's items, by the entry of a field set that stands for that item.
type itemKeys map[string]tree

// itemKeysIn takes a fieldSet, or the mapping that one is made from.
func itemKeysIn[Inner any](set map[string]Inner) itemKeys {
	keys := itemKeys{}
	for name := range set {
		prefix, text, _ := strings.Cut(name, ":")
		var key tree
		if (prefix == "k" || prefix == "v") && utiljson.Unmarshal([]byte(text), &key) == nil {
			keys[name] = key
		}
	}
	return keys
}

// nameOf returns the entry that stands for an item, or "".
func (k itemKeys) nameOf(item tree) string {
	for name, key := range k {
		if includes(item, key) {
			return name
		}
	}
	return ""
}

// itemName returns the entry of a field set that stands for a list's item, and what identifies that item.
func itemName(owned fieldSet, item tree) (name string, key tree) {
	keys := itemKeysIn(owned)
	name = keys.nameOf(item)
	return name, keys[name]
}

// findItem prefers an item with the whole key to one that leaves a part, such as a port's protocol, to its default.
func findItem(items list, key tree) tree {
	i := slices.IndexFunc(items, func(item tree) bool { return reflect.DeepEqual(cropped(key, item), key) })
	if i < 0 {
		i = slices.IndexFunc(items, func(item tree) bool { return reflect.DeepEqual(cropped(key, item), cropped(item, key)) })
	}
	if i < 0 {
		return nil
	}
	return items[i]
}
