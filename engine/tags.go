package engine

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// mode is what a difference in a field leads to, in rising order of consequence.
type mode int

const (
	inherit mode = iota
	writeOnly
	update
	replace
	immutable
)

var modes = map[string]mode{"writeonly": writeOnly, "update": update, "replace": replace, "immutable": immutable}

// traits are a field's tag, less its name.
type traits struct {
	mode                                        mode
	secret, set, serverDefault, isDetail, exact bool
	keys                                        *[]string // a pointer, since every leaf carries a copy
}

// within returns the traits of a field nested in one that has outer.
func (t traits) within(outer traits) traits {
	if t.mode == inherit {
		t.mode = outer.mode
	}
	t.secret = t.secret || outer.secret
	t.isDetail = t.isDetail || outer.isDetail
	t.exact = t.exact || outer.exact
	t.keys = cmp.Or(t.keys, outer.keys)
	return t
}

type taggedField struct {
	index    int
	name     string // empty for an embedded struct
	omitZero bool
	traits
	err error
}

// fieldsOf returns the fields of a struct that are compared.
var fieldsOf = perType(func(t reflect.Type) []taggedField {
	var fields []taggedField
	for field := range t.Fields() {
		tag, ours := field.Tag.Lookup("plan")
		if !ours {
			tag = field.Tag.Get("json")
		}
		if field.IsExported() && tag != "-" {
			fields = append(fields, parseTag(field, tag, ours))
		}
	}
	return fields
})

func parseTag(field reflect.StructField, tag string, ours bool) taggedField {
	words := strings.Split(tag, ",")
	f := taggedField{index: field.Index[0], name: words[0]}
	if f.name == "" && !field.Anonymous {
		f.name = field.Name
	}
	for _, word := range words[1:] {
		switch {
		case word == "omitempty" || word == "omitzero":
			f.omitZero = true
		case !ours:
		case modes[word] != inherit:
			f.mode = modes[word]
		case word == "secret":
			f.secret = true
		case word == "set":
			f.set = true
		case word == "default":
			f.serverDefault = true
		case word == "detail":
			f.isDetail = true
		case word == "exact":
			f.exact = true
		case word == "inline":
			f.name = ""
		case strings.HasPrefix(word, "keys="):
			f.keys = new(strings.Split(strings.TrimPrefix(word, "keys="), "|"))
		default:
			f.err = fmt.Errorf("field %s: unknown word %q in its plan tag", field.Name, word)
		}
	}
	return f
}

// checkKind finds the mistakes in a kind that the compiler cannot.
func checkKind[C, O any, R Kind[C, R, O]]() error {
	return checkKindType(reflect.TypeFor[R](), optionalInterfaces{
		updater:  reflect.TypeFor[Updater[C, R, O]](),
		readier:  reflect.TypeFor[Readier[C, R, O]](),
		observer: reflect.TypeFor[Observer[C, R, O]](),
		preparer: reflect.TypeFor[Preparer[C, R, O]](),
		reviewer: reflect.TypeFor[Reviewer[R, O]](),
	})
}

// optionalInterfaces are those that one kind may implement.
type optionalInterfaces struct{ updater, readier, observer, preparer, reviewer reflect.Type }

// checkKindType has no type parameter, so that it is not compiled again for each kind.
func checkKindType(t reflect.Type, optional optionalInterfaces) error {
	if t.Kind() != reflect.Struct {
		return fmt.Errorf("%s is not a struct", t)
	}
	var errs []error
	canUpdate := t.Implements(optional.updater)
	for _, f := range fieldsOf(t) {
		name := t.Field(f.index).Name
		switch {
		case f.err != nil:
			errs = append(errs, f.err)
		case f.mode == inherit:
			errs = append(errs, fmt.Errorf("field %s needs a plan tag that says update, replace, immutable or writeonly", name))
		case f.mode == update && !canUpdate:
			errs = append(errs, fmt.Errorf("field %s is tagged update, but the kind is not an Updater", name))
		}
	}
	for field := range t.Fields() {
		if !field.IsExported() && mayHoldValues(field.Type) {
			errs = append(errs, fmt.Errorf("field %s may hold a Value, so it must be exported", field.Name))
		}
	}
	pointer := reflect.PointerTo(t)
	if _, has := pointer.MethodByName("Ready"); has && !t.Implements(optional.readier) {
		errs = append(errs, errors.New("its Ready method does not match Readier"))
	}
	if _, has := pointer.MethodByName("Observe"); has && !t.Implements(optional.observer) {
		errs = append(errs, errors.New("its Observe method does not match Observer"))
	}
	if _, has := pointer.MethodByName("Prepare"); has && (!canUpdate || !t.Implements(optional.preparer)) {
		errs = append(errs, errors.New("its Prepare method does not match Preparer, or it is not an Updater"))
	}
	if _, has := pointer.MethodByName("Review"); has && !t.Implements(optional.reviewer) {
		errs = append(errs, errors.New("its Review method does not match Reviewer"))
	}
	return errors.Join(errs...)
}
