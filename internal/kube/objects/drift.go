package objects

import (
	"reflect"
	"slices"
)

// An object of a kind that is not known until run time is decoded JSON.
type (
	tree    = any
	mapping = map[string]tree
	list    = []tree
)

// drift returns a live object in the terms of the wanted one: equal to it
// wherever writing would change nothing, and with the live value elsewhere.
// written is the server's dry run of that write, so the server alone decides
// that 1000m is 1, and what is a default. Only the fields of some managers count.
func drift(wanted, live, written *Object, counts managerFilter) *Object {
	root := place{wanted.Object, live.Object, written.Object, fieldsOf(live, counts), fieldsOf(written, counts)}
	return &Object{Object: root.members(wanted.Object, live.Object, written.Object)}
}

// driftAsWritten is drift where there has been no dry run. It has the fields that are wanted, or that were before.
func driftAsWritten(wanted, previous, live *Object) *Object {
	var earlier tree
	if previous != nil {
		earlier = previous.Object
	}
	return &Object{Object: asWritten(wanted.Object, earlier, live.Object).(mapping)}
}

func asWritten(wanted, previous, live tree) tree {
	if isEmpty(wanted) && isEmpty(live) { // A server drops what is empty.
		return wanted
	}
	switch live := live.(type) {
	case mapping:
		if wanted, ok := wanted.(mapping); ok {
			previous, _ := previous.(mapping)
			return membersAsWritten(wanted, previous, live)
		}
	case list:
		if wanted, ok := wanted.(list); ok && len(wanted) == len(live) {
			previous, _ := previous.(list)
			items := make(list, len(live))
			for i := range live {
				var earlier tree
				if i < len(previous) {
					earlier = previous[i]
				}
				items[i] = asWritten(wanted[i], earlier, live[i])
			}
			return items
		}
	}
	return cropped(previous, live)
}

func membersAsWritten(wanted, previous, live mapping) mapping {
	members := mapping{}
	for name, value := range wanted {
		if _, exists := live[name]; exists || isEmpty(value) {
			members[name] = asWritten(value, previous[name], live[name])
		}
	}
	for name, value := range previous {
		if _, isWanted := wanted[name]; !isWanted && live[name] != nil {
			members[name] = cropped(value, live[name])
		}
	}
	return members
}

// Includes reports whether an object has every value of another, exactly as that has it. A null asks for nothing.
func Includes(live, wanted *Object) bool { return includes(live.Object, wanted.Object) }

func includes(live, wanted tree) bool {
	switch wanted := wanted.(type) {
	case nil:
		return true
	case mapping:
		live, ok := live.(mapping)
		for name, value := range wanted {
			ok = ok && includes(live[name], value)
		}
		return ok
	case list:
		live, ok := live.(list)
		return ok && slices.EqualFunc(live, wanted, includes)
	}
	return live == wanted
}

func isEmpty(value tree) bool {
	switch value := value.(type) {
	case mapping:
		return len(value) == 0
	case list:
		return len(value) == 0
	}
	return value == nil || value == ""
}

// A place is one field in all three objects, and the parts of it that planner owns before and after the apply.
type place struct {
	wanted, live, applied tree
	before, after         fieldSet
}

// isWhole reports whether planner owns the place as one value, with all that is in it.
func (p place) isWhole() bool { return p.after != nil && len(p.after) == 0 }

func (p place) drift() tree {
	if reflect.DeepEqual(p.live, p.applied) {
		return p.wanted
	}
	switch live := p.live.(type) {
	case mapping:
		wanted, _ := p.wanted.(mapping)
		applied, _ := p.applied.(mapping)
		members := p.members(wanted, live, applied)
		switch {
		case len(members) > 0:
			return members
		case p.applied == nil:
			return live
		case len(wanted) == 0:
			return p.wanted
		}
		return nil
	case list:
		wanted, _ := p.wanted.(list)
		applied, _ := p.applied.(list)
		if items := p.items(wanted, live, applied); len(items) > 0 || len(live) == 0 {
			return items
		}
		return nil
	}
	return p.live
}

func (p place) members(wanted, live, applied mapping) mapping {
	members := mapping{}
	for _, from := range []mapping{wanted, live} {
		for name := range from {
			member := place{wanted[name], live[name], applied[name], p.before["f:"+name], p.after["f:"+name]}
			if p.isWhole() {
				member.after = fieldSet{}
			}
			_, isWanted := wanted[name]
			if _, done := members[name]; done || (!isWanted && member.before == nil && !p.isWhole()) {
				continue
			}
			if value := member.drift(); value != nil || (isWanted && member.wanted == nil) {
				members[name] = value
			}
		}
	}
	return members
}

func (p place) items(wanted, live, applied list) (items list) {
	if p.isWhole() {
		if len(wanted) != len(live) || len(live) != len(applied) {
			return live
		}
		for i := range live {
			items = append(items, place{wanted[i], live[i], applied[i], nil, fieldSet{}}.drift())
		}
		return items
	}
	for _, item := range live {
		if name, key := itemName(p.after, item); name != "" {
			current := place{findItem(wanted, key), item, findItem(applied, key), p.before[name], p.after[name]}.drift()
			if current != nil { // An item of someone else's that stays is no difference.
				items = append(items, current)
			}
			continue
		}
		if name, _ := itemName(p.before, item); name != "" {
			items = append(items, p.leaving(item, wanted, applied))
		}
	}
	return items
}

// leaving returns an item that goes. If one of its name takes its place, as a port with a new number does, it is in the terms of that.
func (p place) leaving(item tree, wanted, applied list) tree {
	members, _ := item.(mapping)
	if members["name"] == nil {
		return item
	}
	byName := mapping{"name": members["name"]}
	successor := findItem(applied, byName)
	if successor == nil || findItem(wanted, byName) == nil {
		return item
	}
	return place{findItem(wanted, byName), item, successor, nil, fieldSet{}}.drift()
}

// cropped returns the parts of a value that shape has too.
func cropped(shape, value tree) tree {
	switch value := value.(type) {
	case mapping:
		if shape, ok := shape.(mapping); ok {
			members := mapping{}
			for name := range shape {
				if member, ok := value[name]; ok {
					members[name] = cropped(shape[name], member)
				}
			}
			return members
		}
	case list:
		if shape, ok := shape.(list); ok && len(shape) == len(value) {
			items := make(list, len(value))
			for i := range value {
				items[i] = cropped(shape[i], value[i])
			}
			return items
		}
	}
	return value
}
