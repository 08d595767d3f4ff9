package engine

import (
	"bytes"
	"reflect"
)

// isIdenticalTo reports whether the object needs no change, if that shows without flattening it.
// Most objects of most plans are like that. False decides nothing: their normal forms may still be equal.
func (o *Object[R, O]) isIdenticalTo(wanted *R) bool {
	return len(o.Unfinished) == 0 && identical(reflect.ValueOf(&o.Spec).Elem(), reflect.ValueOf(wanted).Elem())
}

// identical reports whether a and b, which have one type, are known and the same in every part that is compared.
func identical(a, b reflect.Value) bool {
	t := a.Type()
	switch {
	case isValue(t):
		innerA, marksA := asValue(a).contents()
		innerB, marksB := asValue(b).contents()
		return !marksA.unknown && !marksB.unknown && identical(innerA, innerB)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return a.IsNil() == b.IsNil() && bytes.Equal(a.Bytes(), b.Bytes())
	case isScalar(t):
		return a.Comparable() && a.Equal(b)
	}
	switch t.Kind() {
	case reflect.Struct:
		return identicalFields(a, b)
	case reflect.Slice:
		return a.IsNil() == b.IsNil() && identicalItems(a, b)
	case reflect.Map:
		return a.IsNil() == b.IsNil() && identicalEntries(a, b)
	case reflect.Pointer, reflect.Interface:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return a.Elem().Type() == b.Elem().Type() && identical(a.Elem(), b.Elem())
	}
	return false
}

func identicalFields(a, b reflect.Value) bool {
	for _, field := range fieldsOf(a.Type()) {
		if field.err != nil || !identical(a.Field(field.index), b.Field(field.index)) {
			return false
		}
	}
	return true
}

func identicalItems(a, b reflect.Value) bool {
	if a.Len() != b.Len() {
		return false
	}
	for i := range a.Len() {
		if !identical(a.Index(i), b.Index(i)) {
			return false
		}
	}
	return true
}

func identicalEntries(a, b reflect.Value) bool {
	if a.Len() != b.Len() {
		return false
	}
	for key, entry := range a.Seq2() {
		other := b.MapIndex(key)
		if !other.IsValid() || !identical(entry, other) {
			return false
		}
	}
	return true
}
