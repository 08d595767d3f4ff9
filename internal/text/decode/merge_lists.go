package decode

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// removeField marks an item of an overlay's list as one to drop from the base's.
const removeField = "remove"

// namingFields returns the fields that name an item of this type, the better one first. A list whose items have none is not merged.
func namingFields(item reflect.Type) []string {
	if item == nil {
		return nil
	}
	item, _ = underlying(item)
	fields := fieldsOf(item)
	return slices.DeleteFunc([]string{"name", "path"}, func(name string) bool { return fields[name] == nil })
}

// isNamedList goes by the type. Where there is none, as in a chart's values, an overlay's list replaces the base's, as it does in Helm.
func (m merger) isNamedList(base, top *value) bool {
	if top.node.Kind != yaml.SequenceNode {
		return false
	}
	if top.t == nil && m.onlyAdds {
		return !slices.ContainsFunc(base.children, func(item *value) bool { return item.identity("name") == "" })
	}
	return len(namingFields(elementOf(top.t))) > 0
}

// items keeps the base's order, and puts the new ones last.
// An item of the base is matched once, so one that the overlay names twice is in the result twice, for its checks to find.
func (m merger) items(base, top *value) []*value {
	if len(top.children) == 0 && len(base.children) > 0 && !m.onlyAdds {
		top.errorf("this list is merged with the one at %s, so [] would change nothing; write null to remove every item", base.position())
	}
	items := slices.Clone(base.children)
	unmatched := slices.Clone(base.children)
	for _, item := range top.children {
		namesakes := slices.DeleteFunc(slices.Clone(unmatched), func(other *value) bool { return !item.names(other) })
		item, removes := item.withoutRemoveField()
		switch {
		case removes:
			item.checkRemoval(namesakes, unmatched)
			items = slices.DeleteFunc(items, func(other *value) bool { return slices.Contains(namesakes, other) })
		case len(namesakes) == 0:
			items = append(items, m.merge(nil, item))
		case len(namesakes) == 1:
			items[slices.Index(items, namesakes[0])] = m.merge(namesakes[0], item)
		default:
			item.errorf("this could mean the item at %s or the one at %s; keep one of those, or drop both with `%s: true` and list yours",
				namesakes[0].position(), namesakes[1].position(), removeField)
		}
		unmatched = slices.DeleteFunc(unmatched, func(other *value) bool { return slices.Contains(namesakes, other) })
	}
	return items
}

// withoutRemoveField also reports whether that field is true.
func (v *value) withoutRemoveField() (_ *value, removes bool) {
	mark := v.member(removeField)
	if mark == nil || len(namingFields(v.t)) == 0 {
		return v, false
	}
	rest := *v
	rest.children = slices.DeleteFunc(slices.Clone(v.children), func(member *value) bool { return member == mark })
	for _, reading := range readings(mark.text(), mark.t) {
		_ = json.Unmarshal(reading, &removes) // A boolean's reading is true or false.
	}
	return &rest, removes
}

// checkRemoval is for an item that drops its namesakes from the base's items.
func (v *value) checkRemoval(namesakes, items []*value) {
	fields := namingFields(v.t)
	for _, member := range v.children {
		if !slices.Contains(fields, member.name()) && member.tag.Get("key") == "" {
			member.errorf("the item is removed, so this would do nothing; to replace the item, list it again after this one")
		}
	}
	i := slices.IndexFunc(fields, func(field string) bool { return v.identity(field) != "" })
	if i < 0 {
		v.errorf("say which item to remove, by its %s", strings.Join(fields, " or "))
		return
	}
	if len(namesakes) > 0 {
		return
	}
	var present []string
	for _, item := range items {
		if name := item.identityFrom(fields[i], v.dir); name != "" {
			present = append(present, name)
		}
	}
	name := v.identity(fields[i])
	v.errorf("the base has no item %s to remove; %s", v.origin.Document.Quote(name), suggestRemoval(name, present))
}

// names reports whether two items are the same one, by the first naming field that both set.
func (v *value) names(other *value) bool {
	fields := namingFields(v.t)
	if v.t == nil {
		fields = []string{"name"}
	}
	for _, field := range fields {
		own, others := v.identity(field), other.identityFrom(field, v.dir)
		if own != "" && others != "" {
			return own == others
		}
	}
	return false
}

func (v *value) identity(field string) string { return v.identityFrom(field, v.dir) }

// identityFrom returns what an item is called in a file of some folder, such as web or kube-system/web. It is "" if the field is not set.
func (v *value) identityFrom(field, dir string) string {
	member := v.member(field)
	name := member.text()
	if name == "" || v.t == nil {
		return name
	}
	if member.isRelativePath(v) {
		name = member.pathFrom(dir)
	}
	tags := tagsOf(v.t)
	for _, other := range slices.Sorted(maps.Keys(tags)) {
		if tags[other].Get("key") != "" {
			name = cmp.Or(v.member(other).text(), tags[other].Get("default")) + "/" + name
		}
	}
	return name
}
