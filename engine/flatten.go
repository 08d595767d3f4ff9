package engine

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A leaf is one comparable part of an object: a scalar, or a list of them.
type leaf struct {
	path string
	json string // for an unknown leaf, its preview if it has one
	traits
	marks     marks
	wildcard  bool // matches anything at or under path
	reference []objectKey
	items     *keyedList // set for a list that is compared item by item
}

func (l leaf) isSecret() bool { return l.secret || l.marks.secret }

// flatten puts an object in the normal form in which it is compared.
func flatten[R any](spec R) []leaf {
	v := reflect.ValueOf(&spec).Elem()
	var f flattener
	if v.Kind() == reflect.Struct {
		f.leaves = make([]leaf, 0, len(fieldsOf(v.Type())))
	}
	f.add(v, leaf{}, false)
	return f.leaves
}

type flattener struct{ leaves []leaf }

// add appends the leaves under v. In a map or list even an empty value is
// content, which keepEmpty says.
func (f *flattener) add(v reflect.Value, at leaf, keepEmpty bool) {
	t := v.Type()
	if isValue(t) {
		f.addValue(asValue(v), at, keepEmpty)
		return
	}
	if at.serverDefault && v.IsZero() {
		at.wildcard = true
		f.leaves = append(f.leaves, at)
		return
	}
	at.serverDefault = false
	if isScalar(t) {
		value := v.Interface()
		if id, ok := value.(Reference); ok && !v.IsZero() {
			at.reference = []objectKey{id.key()}
		}
		at.json = toJSON(value)
		if keepEmpty || (at.json != `""` && at.json != "null") {
			f.leaves = append(f.leaves, at)
		}
		return
	}
	if at.exact && keepEmpty && isEmpty(v) {
		at.json = toJSON(v.Interface())
		f.leaves = append(f.leaves, at)
		return
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			f.add(v.Elem(), at, keepEmpty)
		}
	case reflect.Struct:
		f.addStruct(v, at)
	case reflect.Map:
		for _, key := range sortedKeys(v) {
			entry := at
			entry.path = joinPath(at.path, keyText(key))
			f.add(v.MapIndex(key), entry, true)
		}
	case reflect.Slice, reflect.Array:
		if raw, ok := v.Interface().(json.RawMessage); ok {
			f.addJSON(raw, at)
			return
		}
		at.items = asKeyedList(v, at)
		if at.items != nil {
			at.json = toJSON(v.Interface())
			f.leaves = append(f.leaves, at)
			return
		}
		f.addList(v, at)
	default:
		panic(fmt.Sprintf("engine: %s is a %s, which cannot be compared", at.path, t))
	}
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Map, reflect.Slice:
		return v.Len() == 0
	case reflect.Interface:
		return v.IsNil()
	}
	return false
}

func (f *flattener) addValue(v reflectedValue, at leaf, keepEmpty bool) {
	inner, m := v.contents()
	at.marks = at.marks.with(m)
	if !m.unknown {
		f.add(inner, at, keepEmpty)
		return
	}
	if m.previewed {
		at.json = toJSON(inner.Interface())
	}
	at.wildcard = true
	f.leaves = append(f.leaves, at)
}

func (f *flattener) addStruct(v reflect.Value, at leaf) {
	for _, field := range fieldsOf(v.Type()) {
		if field.err != nil {
			panic("engine: " + field.err.Error())
		}
		if field.omitZero && v.Field(field.index).IsZero() {
			continue
		}
		child := at
		child.traits = field.within(at.traits)
		if field.name != "" {
			child.path = joinPath(at.path, field.name)
		}
		f.add(v.Field(field.index), child, false)
	}
}

func (f *flattener) addJSON(raw json.RawMessage, at leaf) {
	if len(raw) == 0 {
		return
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		f.add(reflect.ValueOf(string(raw)), at, false) // as text, it differs from any valid JSON
		return
	}
	f.add(reflect.ValueOf(&tree).Elem(), at, false)
}

// addList makes one leaf of a set or a list of scalars, and numbers the items of any other list.
func (f *flattener) addList(v reflect.Value, at leaf) {
	items := make([][]leaf, v.Len())
	scalars := true
	for i := range items {
		var item flattener
		item.add(v.Index(i), leaf{traits: traits{}.within(at.traits), marks: at.marks}, true)
		items[i] = item.leaves
		scalars = scalars && len(item.leaves) == 1 && item.leaves[0].path == ""
	}
	if len(items) > 0 && (scalars || at.set) {
		f.leaves = append(f.leaves, joinItems(items, at))
		return
	}
	for i, item := range items {
		if len(item) == 0 {
			item = []leaf{{json: "{}", traits: at.traits, marks: at.marks}}
		}
		for _, l := range item {
			if l.path != "" && l.path[0] != '[' {
				l.path = "." + l.path
			}
			l.path = at.path + "[" + strconv.Itoa(i) + "]" + l.path
			f.leaves = append(f.leaves, l)
		}
	}
}

func joinItems(items [][]leaf, list leaf) leaf {
	texts := make([]string, len(items))
	for i, item := range items {
		var members []string
		for _, l := range item {
			list.marks = list.marks.with(l.marks)
			list.secret = list.secret || l.secret
			list.reference = append(list.reference, l.reference...)
			switch {
			case l.path == "":
				texts[i] = l.json
			case !l.wildcard:
				members = append(members, toJSON(l.path)+":"+l.json)
			}
		}
		if texts[i] == "" {
			texts[i] = "{" + strings.Join(members, ",") + "}"
		}
	}
	if list.set {
		slices.Sort(texts)
		texts = slices.Compact(texts)
	}
	list.wildcard = list.marks.unknown
	if !list.wildcard {
		list.json = "[" + strings.Join(texts, ",") + "]"
	}
	return list
}

var isScalar = perType(func(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Func, reflect.Chan:
		return false
	case reflect.Struct, reflect.Map, reflect.Array, reflect.Slice:
		isBytes := t == reflect.TypeFor[[]byte]()
		return isBytes || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	}
	return true
})

func toJSON[T any](value T) string {
	// Most leaves are plain words, for which an encoder costs more than all the rest of a comparison.
	v := reflect.ValueOf(value)
	if v.Kind() == reflect.String && isPlainText(v.Type()) && !strings.ContainsFunc(v.String(), needsEscape) {
		return `"` + v.String() + `"`
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic("engine: " + err.Error())
	}
	return strings.TrimSuffix(out.String(), "\n")
}

var isPlainText = perType(func(t reflect.Type) bool {
	encodesItself := t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	return !encodesItself && t != reflect.TypeFor[json.Number]()
})

func needsEscape(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

func keyText(key reflect.Value) string {
	if key.Kind() == reflect.String {
		return key.String()
	}
	return fmt.Sprint(key.Interface())
}

// joinPath quotes a key that could be mistaken for more than one step.
func joinPath(path, key string) string {
	odd := strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`.[]"`, r) })
	switch {
	case odd || key == "":
		return path + "[" + strconv.Quote(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

// under reports whether path is root or a part of it.
func under(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
