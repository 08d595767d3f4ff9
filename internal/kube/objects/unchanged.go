package objects

import (
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// ChangesNothing reports whether the live object alone shows that the write would leave it as it is, so that no dry run is needed.
// False means only that the server must be asked.
//
// An apply sets the wanted fields, and removes those that its manager applied before and no longer wants. So it changes nothing
// if each wanted field has its value, and the manager has no other field. A list or a map that is applied as one value must be
// equal as a whole, since nothing tells a default within it from a member that has left the input.
func (w *Write) ChangesNothing() bool {
	if w.Live == nil || w.Live.GetDeletionTimestamp() != nil || hasEntry(w.Live, w.Manager.patched) {
		return false
	}
	var owned fieldSet
	for entry, fields := range entriesOf(w.Live) {
		switch {
		case w.Manager.applied(entry) && entry.APIVersion == w.Wanted.GetAPIVersion() && entry.Subresource == "":
			owned = asFieldSet(fields)
		case w.Manager.applied(entry):
			return false // Its paths may mean other fields.
		case mayBeReplaced(w.Live, entry, fields):
			return false
		}
	}
	stored := sync.OnceValues(func() (tree, bool) { return asStored(w.Wanted) })
	return len(owned) > 0 && comparison{owned, w.Wanted.Object, w.Live.Object, stored}.holds()
}

// mayBeReplaced reports whether another manager has fields in the body of a custom object.
// Its definition may have changed since, and now have an apply replace as a whole what it used to merge.
func mayBeReplaced(live *Object, entry metav1.ManagedFieldsEntry, fields mapping) bool {
	if !outsideStatus(entry) || IsBuiltIn(live.GroupVersionKind().Group) {
		return false
	}
	for name := range fields {
		if name != "f:metadata" && name != "f:status" {
			return true
		}
	}
	return false
}

// asStored returns an object of a built-in kind as a server spells it: with 1000m as 1, and without a false that means nothing.
// The server reads it into the same Go type. It reports false for any other kind, and for a field that the type lacks.
func asStored(o *Object) (tree, bool) {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return nil, false
	}
	const refuseUnknownFields = true
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(o.Object, typed, refuseUnknownFields); err != nil {
		return nil, false
	}
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	addFieldRefVersions(stored)
	return stored, err == nil
}

// addFieldRefVersions fills in the one default that most workloads have within a value that is applied whole. It can only be v1.
func addFieldRefVersions(value tree) {
	switch value := value.(type) {
	case mapping:
		if reference := member(value, "fieldRef"); reference != nil && reference["apiVersion"] == nil {
			reference["apiVersion"] = "v1"
		}
		for _, inner := range value {
			addFieldRefVersions(inner)
		}
	case list:
		for _, item := range value {
			addFieldRefVersions(item)
		}
	}
}

// A comparison is one field as it is wanted and as it is live, with the parts of it that the manager has applied.
type comparison struct {
	owned        fieldSet
	wanted, live tree
	// stored returns the wanted value as a server spells it, if that is known. Most objects never need it.
	stored func() (tree, bool)
}

func (c comparison) holds() bool {
	if len(c.owned) == 0 {
		return c.isEqual()
	}
	switch wanted := c.wanted.(type) {
	case mapping:
		live, isMapping := c.live.(mapping)
		return isMapping && c.membersHold(wanted, live)
	case list:
		live, isList := c.live.(list)
		return isList && c.itemsHold(wanted, live)
	}
	return false
}

// isEqual compares a value as a whole. Another spelling counts only in a field that the server has taken from the manager before.
func (c comparison) isEqual() bool {
	if c.owned == nil { // A null is no value, and a server may fill it in or refuse it.
		return c.wanted != nil && reflect.DeepEqual(c.wanted, c.live)
	}
	if reflect.DeepEqual(c.wanted, c.live) {
		return true
	}
	stored, isKnown := c.stored()
	return isKnown && reflect.DeepEqual(stored, c.live)
}

func (c comparison) membersHold(wanted, live mapping) bool {
	for name := range c.owned {
		if _, isWanted := wanted[strings.TrimPrefix(name, "f:")]; !isWanted && name != itself {
			return false
		}
	}
	for name, value := range wanted {
		stored := func() (tree, bool) {
			whole, isKnown := c.stored()
			members, _ := whole.(mapping)
			return members[name], isKnown
		}
		if !(comparison{c.owned["f:"+name], value, live[name], stored}).holds() {
			return false
		}
	}
	return true
}

// itemsHold reports whether the manager's items are the wanted ones, in their order. Others' items may lie between them.
func (c comparison) itemsHold(wanted, live list) bool {
	keys := c.owned.itemKeys()
	if len(keys) != len(wanted) {
		return false
	}
	var found int
	seen := map[string]bool{}
	for _, item := range live {
		name := keys.nameOf(item)
		if name == "" {
			continue
		}
		if seen[name] {
			return false
		}
		seen[name] = true
		i := found
		found++
		stored := func() (tree, bool) {
			whole, isKnown := c.stored()
			items, _ := whole.(list)
			if !isKnown || len(items) != len(wanted) {
				return nil, false
			}
			return items[i], true
		}
		if !(comparison{c.owned[name], wanted[i], item, stored}).holds() {
			return false
		}
	}
	return found == len(wanted)
}
