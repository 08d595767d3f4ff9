package awsapi

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/planner/planner/engine"
)

// These functions convert between the fields of a kind and the pointers of the SDK.

// OrZero returns what a part of a response points to, or the zero value if it is nil.
func OrZero[T any](part *T) T {
	if part == nil {
		return *new(T)
	}
	return *part
}

// Optional returns a pointer to a value, or nil for the zero value, which a request then leaves out.
func Optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// IDOf returns an ID in a response as that of a kind.
func IDOf[R any](id *string) engine.ID[R] { return engine.ID[R](aws.ToString(id)) }

// Known returns an ID in a response as a field of a listed object.
func Known[R any](id *string) engine.Value[engine.ID[R]] { return engine.Known(IDOf[R](id)) }

// KnownAll is [Known] for a list.
func KnownAll[R any](ids []string) (values []engine.Value[engine.ID[R]]) {
	for _, id := range ids {
		values = append(values, Known[R](&id))
	}
	return values
}

// Text returns a field as a request takes it, which is as nil if it is empty.
func Text[T ~string](value engine.Value[T]) *string { return Optional(string(value.Get())) }

// Texts returns a list of fields as a request takes it.
func Texts[T ~string](values []engine.Value[T]) (all []string) {
	for _, value := range values {
		all = append(all, string(value.Get()))
	}
	return all
}

// Prefix parses a CIDR in a response. The result is zero if there is none, as for a subnet without IPv4.
func Prefix(cidr *string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(aws.ToString(cidr))
	return prefix
}

// Without returns the items of a that b lacks.
func Without[T comparable](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return slices.Contains(b, item) })
}

// KeysWithout returns, in order, the keys of a that b lacks.
func KeysWithout[K cmp.Ordered, A, B any](a map[K]A, b map[K]B) []K {
	return Without(slices.Sorted(maps.Keys(a)), slices.Collect(maps.Keys(b)))
}

// SameSet reports whether two lists have the same items, in any order.
func SameSet[T comparable](a, b []T) bool { return len(Without(a, b)) == 0 && len(Without(b, a)) == 0 }
