package objects

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/planner/planner/internal/text/decode"
)

// A step leads to a mapping's member, or to a list's item.
type step struct {
	member string
	item   int
}

// in returns what the step leads to in a value, or nil.
func (s step) in(value tree) tree {
	switch value := value.(type) {
	case mapping:
		return value[s.member]
	case list:
		if s.item < len(value) {
			return value[s.item]
		}
	}
	return nil
}

// asStored returns a field of a built-in kind as a server spells it: with 1000m as 1, and without a false that means nothing.
// The server reads it into the same Go type. It reports false for any other kind, and for a field that the type lacks.
func asStored(o *Object, path []step) (tree, bool) {
	h, isKnown := holderOf(o, path)
	if !isKnown {
		return nil, false
	}
	typed := reflect.New(h.goType).Interface()
	const refuseUnknownFields = true
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(h.members, typed, refuseUnknownFields); err != nil {
		return nil, false
	}
	members, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	addFieldRefVersions(members)
	var stored tree = members
	for _, s := range h.path {
		stored = s.in(stored)
	}
	return stored, err == nil
}

// A holder is the innermost struct around a field, which decides how that is spelt. Converting the whole object would cost far more.
type holder struct {
	goType reflect.Type
	// members has only the member that the path begins with.
	members mapping
	path    []step
}

func holderOf(o *Object, path []step) (h holder, isKnown bool) {
	t := scheme.Scheme.AllKnownTypes()[o.GroupVersionKind()]
	var value tree = o.Object
	for i, s := range path {
		if t == nil {
			return holder{}, false
		}
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		_, isList := value.(list)
		value = s.in(value)
		switch {
		case t.Kind() == reflect.Struct && !isList:
			h = holder{goType: t, members: mapping{s.member: value}, path: path[i:]}
			t = decode.FieldType(t, s.member)
		case t.Kind() == reflect.Map || t.Kind() == reflect.Slice:
			t = t.Elem()
		default:
			return holder{}, false
		}
	}
	return h, t != nil && h.goType != nil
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
