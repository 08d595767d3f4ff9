package objects

import (
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	var owned mapping
	for entry, fields := range entriesOf(w.Live) {
		switch {
		case w.Manager.applied(entry) && entry.APIVersion == w.Wanted.GetAPIVersion() && entry.Subresource == "":
			owned = fields
		case w.Manager.applied(entry):
			return false // Its paths may mean other fields.
		case mayBeReplaced(w.Live, entry, fields):
			return false
		}
	}
	const usualDepth = 16
	all := comparison{owned: owned, wanted: w.Wanted.Object, live: w.Live.Object, whole: w.Wanted, path: make([]step, 0, usualDepth)}
	return len(owned) > 0 && all.holds()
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

// A comparison is one field as it is wanted and as it is live, with the parts of it that the manager has applied.
type comparison struct {
	// owned is in the form of a fieldSet.
	owned        mapping
	wanted, live tree
	// path leads to the field in the whole wanted object.
	whole *Object
	path  []step
}

// inner returns the comparison of a member or an item. It shares its path's memory with that of the one before it.
func (c comparison) inner(s step, owned mapping, live tree) comparison {
	return comparison{owned: owned, wanted: s.in(c.wanted), live: live, whole: c.whole, path: append(c.path, s)}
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
	stored, isKnown := asStored(c.whole, c.path)
	return isKnown && reflect.DeepEqual(stored, c.live)
}

func (c comparison) membersHold(wanted, live mapping) bool {
	for name := range c.owned {
		if _, isWanted := wanted[strings.TrimPrefix(name, "f:")]; !isWanted && name != itself {
			return false
		}
	}
	for name := range wanted {
		if !c.inner(step{member: name}, member(c.owned, "f:"+name), live[name]).holds() {
			return false
		}
	}
	return true
}

// itemsHold reports whether the manager's items are the wanted ones, in their order. Others' items may lie between them.
func (c comparison) itemsHold(wanted, live list) bool {
	keys := itemKeysIn(c.owned)
	if len(keys) != len(wanted) {
		return false
	}
	seen := map[string]bool{}
	for _, item := range live {
		name := keys.nameOf(item)
		if name == "" {
			continue
		}
		if seen[name] || !c.inner(step{item: len(seen)}, member(c.owned, name), item).holds() {
			return false
		}
		seen[name] = true
	}
	return len(seen) == len(wanted)
}
