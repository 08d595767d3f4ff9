package engine

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// sourcesOf returns the steps that the Values in holder come from.
func sourcesOf[T any](holder T) []*step {
	var sources []*step
	rewrite(reflect.ValueOf(&holder).Elem(), func(v reflectedValue) { sources = append(sources, v.use()...) })
	return distinct(sources)
}

// resolve evaluates each Value in holder, which may be a shallow copy, and returns the marks of them all.
func resolve[T any](e evaluator, holder *T) (all marks, err error) {
	rewrite(reflect.ValueOf(holder).Elem(), func(v reflectedValue) {
		m, evalErr := v.evalInPlace(e)
		all = all.with(m)
		if err == nil {
			err = evalErr
		}
	})
	return all, err
}

// rewrite lets replace change each Value under v. It copies the slices, maps and pointers
// on the way, since the original is walked again by the next run.
func rewrite(v reflect.Value, replace func(reflectedValue)) {
	t := v.Type()
	if isValue(t) {
		replace(asValue(v))
		return
	}
	if !mayHoldValues(t) || isNil(v) {
		return
	}
	rewritten := func(original reflect.Value) reflect.Value {
		duplicate := copyOf(original)
		rewrite(duplicate, replace)
		return duplicate
	}
	switch t.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				rewrite(v.Field(i), replace)
			}
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(t, 0, v.Len()), v))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			rewrite(v.Index(i), replace)
		}
	case reflect.Map:
		duplicate := reflect.MakeMapWithSize(t, v.Len())
		for _, key := range sortedKeys(v) {
			duplicate.SetMapIndex(key, rewritten(v.MapIndex(key)))
		}
		v.Set(duplicate)
	case reflect.Pointer:
		v.Set(rewritten(v.Elem()).Addr())
	case reflect.Interface:
		v.Set(rewritten(v.Elem()))
	}
}

func isNil(v reflect.Value) bool { return v.Kind() != reflect.Struct && v.IsZero() }

// copyOf returns a shallow copy that has an address.
func copyOf(v reflect.Value) reflect.Value {
	duplicate := reflect.New(v.Type()).Elem()
	duplicate.Set(v)
	return duplicate
}

func asValue(v reflect.Value) reflectedValue {
	if !v.CanAddr() {
		v = copyOf(v)
	}
	return v.Addr().Interface().(reflectedValue)
}

func sortedKeys(v reflect.Value) []reflect.Value {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(keyText(a), keyText(b)) })
	return keys
}

// perType caches a fact about types, which reflection is slow to find.
func perType[T any](find func(reflect.Type) T) func(reflect.Type) T {
	var cache sync.Map
	return func(t reflect.Type) T {
		fact, ok := cache.Load(t)
		if !ok {
			fact, _ = cache.LoadOrStore(t, find(t))
		}
		return fact.(T)
	}
}

func isValue(t reflect.Type) bool { return t.Kind() == reflect.Struct && isValueStruct(t) }

var isValueStruct = perType(func(t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[reflectedValue]()) })

var mayHoldValues = perType(func(t reflect.Type) bool { return reachesValue(t, map[reflect.Type]bool{}) })

func reachesValue(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return true
	case reflect.Slice, reflect.Array, reflect.Map, reflect.Pointer:
		return reachesValue(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() && reachesValue(field.Type, seen) {
				return true
			}
		}
		return isValue(t)
	}
	return false
}
