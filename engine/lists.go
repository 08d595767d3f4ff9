package engine

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// maxInlineItem is the longest JSON of an item that is shown on one line when it comes or goes.
const maxInlineItem = 200

// A keyedList is a JSON list of objects, in a field whose tag has keys. It is
// one leaf until it differs, and its items are then matched before they are compared.
type keyedList []map[string]any

func asKeyedList(v reflect.Value, at leaf) *keyedList {
	if at.keys == nil || at.isSecret() {
		return nil
	}
	items, _ := v.Interface().([]any)
	if len(items) == 0 {
		return nil
	}
	list := make(keyedList, len(items))
	for i, item := range items {
		object, isObject := item.(map[string]any)
		if !isObject {
			return nil
		}
		list[i] = object
	}
	return &list
}

// item returns the leaves of one of a keyed list's items, as if it had a certain index.
func (l leaf) item(item map[string]any, index int) []leaf {
	var f flattener
	f.add(reflect.ValueOf(item), leaf{path: itemPath(l.path, index), traits: l.traits, marks: l.marks}, true)
	return f.leaves
}

func itemPath(list string, index int) string { return list + "[" + strconv.Itoa(index) + "]" }

// itemLeaves returns the leaves of each item, or the leaf itself if it is not a keyed list.
func (l leaf) itemLeaves() []leaf {
	if l.items == nil && l.json == "" {
		return nil
	}
	if l.items == nil {
		return []leaf{l}
	}
	var leaves []leaf
	for i, item := range *l.items {
		leaves = append(leaves, l.item(item, i)...)
	}
	return leaves
}

// addList adds how two lists differ, of which at least one is keyed.
func (d *difference) addList(before, after leaf) {
	if before.items == nil || after.items == nil {
		d.merge(compare(before.itemLeaves(), after.itemLeaves()), "")
		return
	}
	had, wanted := *before.items, *after.items
	key := commonKey(*after.keys, had, wanted)
	for _, pair := range align(had.identities(key), wanted.identities(key), key == "") {
		switch {
		case pair.before < 0:
			item := wanted[pair.after]
			d.merge(compare(nil, after.lone(item, pair.after)), "")
		case pair.after < 0:
			item := had[pair.before]
			d.merge(compare(before.lone(item, pair.before), nil), "")
		default:
			changes := compare(before.item(had[pair.before], pair.after), after.item(wanted[pair.after], pair.after))
			d.merge(changes, label(wanted[pair.after], key))
		}
	}
}

// lone returns the leaves of an item that has no counterpart. A short one is a single leaf.
func (l leaf) lone(item map[string]any, index int) []leaf {
	text := toJSON(item)
	if len(text) > maxInlineItem {
		return l.item(item, index)
	}
	return []leaf{{path: itemPath(l.path, index), json: text, traits: l.traits, marks: l.marks}}
}

// merge adds what differs within an item. A field keeps the label of the innermost item that has one.
func (d *difference) merge(inner difference, item string) {
	for _, field := range inner.fields {
		if field.Item == "" {
			field.Item = item
		}
		d.fields = append(d.fields, field)
	}
	d.worst = max(d.worst, inner.worst)
	d.immutable = append(d.immutable, inner.immutable...)
}

func label(item map[string]any, key string) string {
	if key == "" {
		return ""
	}
	return key + ": " + strings.Trim(toJSON(item[key]), `"`)
}

// commonKey returns the first of the keys that tells the items of each list apart, or "".
func commonKey(keys []string, lists ...keyedList) string {
	for _, key := range keys {
		if !slices.ContainsFunc(lists, func(list keyedList) bool { return !list.isUniqueBy(key) }) {
			return key
		}
	}
	return ""
}

func (list keyedList) isUniqueBy(key string) bool {
	seen := map[string]bool{"null": true}
	for _, identity := range list.identities(key) {
		if seen[identity] {
			return false
		}
		seen[identity] = true
	}
	return true
}

// identities returns each item's key or, if there is no key, the whole item.
func (list keyedList) identities(key string) []string {
	identities := make([]string, len(list))
	for i, item := range list {
		if key == "" {
			identities[i] = toJSON(item)
		} else {
			identities[i] = toJSON(item[key])
		}
	}
	return identities
}

// A pair is an item's index in two lists. It is negative in the list that lacks the item.
type pair struct{ before, after int }

// align matches the identities that two lists have in the same order, so an item that moves is one
// that goes and one that comes. With pairRest, the items between those are matched by position.
func align(before, after []string, pairRest bool) []pair {
	var pairs []pair
	var next pair
	match := func(count int) {
		for range count {
			pairs = append(pairs, next)
			next = pair{next.before + 1, next.after + 1}
		}
	}
	for _, gap := range lcs.DiffLines(before, after) {
		match(gap.Start - next.before)
		if pairRest {
			match(min(gap.End-gap.Start, gap.ReplEnd-gap.ReplStart))
		}
		for ; next.before < gap.End; next.before++ {
			pairs = append(pairs, pair{next.before, -1})
		}
		for ; next.after < gap.ReplEnd; next.after++ {
			pairs = append(pairs, pair{-1, next.after})
		}
	}
	match(len(before) - next.before)
	return pairs
}
