package objects

import (
	"cmp"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Set works out which of its objects need which. They are created in that order, and deleted in the reverse.
type Set struct {
	objects     map[Key]*Object
	definitions map[schema.GroupKind]Key
	// ranked are the objects that others use by name.
	ranked map[scopedName][]Key
	// bindings are the role bindings, by the users, groups and accounts that they give rights to.
	bindings map[subject][]Key
}

// A scopedName has no namespace if its object has none.
type scopedName struct{ namespace, name string }

// A subject is one that a binding names. Only a ServiceAccount has a namespace.
type subject struct {
	kind string
	scopedName
}

// ranks orders the kinds that are used by name. An object needs those of a lower rank that it names.
var ranks = map[string]int{
	"ServiceAccount": 1, "Role": 1, "ClusterRole": 1, "PriorityClass": 1, "RuntimeClass": 1, "StorageClass": 1,
	"Secret": 2, "ConfigMap": 2, "PersistentVolumeClaim": 3,
}

const highestRank = 4

func rankOf(key Key) int {
	switch {
	case key.GroupKind == Namespace || key.GroupKind == Definition:
		return 0
	case !IsBuiltIn(key.Group):
		return highestRank
	}
	return cmp.Or(ranks[key.Kind], highestRank)
}

// NewSet indexes objects.
func NewSet(all []*Object) Set {
	s := Set{
		objects:     map[Key]*Object{},
		definitions: map[schema.GroupKind]Key{},
		ranked:      map[scopedName][]Key{},
		bindings:    map[subject][]Key{},
	}
	for _, o := range all {
		key := KeyOf(o)
		s.objects[key] = o
		switch {
		case key.GroupKind == Definition:
			s.definitions[Defines(o)] = key
		case key.Kind == "RoleBinding" || key.Kind == "ClusterRoleBinding":
			for _, bound := range subjectsOf(o) {
				s.bindings[bound] = append(s.bindings[bound], key)
			}
		case rankOf(key) > 0 && rankOf(key) < highestRank:
			name := scopedName{key.Namespace, key.Name}
			s.ranked[name] = append(s.ranked[name], key)
		}
	}
	return s
}

func subjectsOf(binding *Object) (subjects []subject) {
	items, _ := binding.Object["subjects"].(list)
	for _, item := range items {
		fields, _ := item.(mapping)
		named := &Object{Object: fields}
		bound := subject{Text(named, "kind"), scopedName{name: Text(named, "name")}}
		if bound.kind == rbacv1.ServiceAccountKind {
			bound.namespace = cmp.Or(Text(named, "namespace"), binding.GetNamespace())
		}
		subjects = append(subjects, bound)
	}
	return subjects
}

// Has reports whether the set has an object.
func (s Set) Has(key Key) bool { return s.objects[key] != nil }

// Get returns one of the set's objects, or nil.
func (s Set) Get(key Key) *Object { return s.objects[key] }

// Defines reports whether the set has the definition of a kind.
func (s Set) Defines(kind schema.GroupKind) bool { return s.Has(s.definitions[kind]) }

// Versions returns the versions that the set's definition of a kind serves.
func (s Set) Versions(kind schema.GroupKind) (served []string) {
	if !s.Defines(kind) {
		return nil
	}
	versions, _, _ := unstructured.NestedFieldNoCopy(s.objects[s.definitions[kind]].Object, "spec", "versions")
	items, _ := versions.(list)
	for _, item := range items {
		if version, _ := item.(mapping); version["served"] == true {
			served = append(served, fmt.Sprint(version["name"]))
		}
	}
	return served
}

// IsNamespaced reports whether objects of a kind have a namespace, if that can be known without a server.
func (s Set) IsNamespaced(kind schema.GroupKind) (namespaced, known bool) {
	switch {
	case s.Defines(kind):
		return Text(s.objects[s.definitions[kind]], "spec", "scope") != "Cluster", true
	case IsBuiltIn(kind.Group):
		return !slices.Contains(clusterWideKinds, kind.Kind), true
	}
	return true, kind == Kustomization || kind.Group == SourceGroup
}

// Needs returns the objects of the set that o needs.
func (s Set) Needs(o *Object) []Key {
	key := KeyOf(o)
	needs := []Key{{GroupKind: Namespace, Name: key.Namespace}, s.definitions[key.GroupKind]}
	for name := range namesIn(o) {
		candidates := s.ranked[scopedName{name: name}]
		if key.Namespace != "" {
			candidates = slices.Concat(candidates, s.ranked[scopedName{key.Namespace, name}])
		}
		for _, named := range candidates {
			if rankOf(named) < rankOf(key) {
				needs = append(needs, named)
			}
		}
	}
	if key.GroupKind == Kustomization {
		dependencies, source := KustomizationNeeds(o)
		needs = append(append(needs, dependencies...), source)
		// Its finalizer acts as this account, and so needs the account's rights.
		if account := Text(o, "spec", "serviceAccountName"); account != "" {
			needs = append(needs, s.bindingsOf(key.Namespace, account)...)
		}
	}
	return slices.DeleteFunc(needs, func(need Key) bool { return !s.Has(need) })
}

// bindingsOf returns the bindings that name a ServiceAccount: as such, as a user, or by the group of its namespace.
func (s Set) bindingsOf(namespace, account string) []Key {
	return slices.Concat(
		s.bindings[subject{rbacv1.ServiceAccountKind, scopedName{namespace, account}}],
		s.bindings[subject{rbacv1.UserKind, scopedName{name: "system:serviceaccount:" + namespace + ":" + account}}],
		s.bindings[subject{rbacv1.GroupKind, scopedName{name: "system:serviceaccounts:" + namespace}}],
	)
}

// namesIn returns the texts that could name another object.
func namesIn(o *Object) map[string]bool {
	names := map[string]bool{annotation(o, "kubernetes.io/service-account.name"): true}
	var visit func(node tree)
	visit = func(node tree) {
		switch node := node.(type) {
		case string:
			names[node] = true
		case list:
			for _, item := range node {
				visit(item)
			}
		case mapping:
			for _, member := range node {
				visit(member)
			}
		}
	}
	for name, member := range o.Object {
		if name != "metadata" && name != "status" {
			visit(member)
		}
	}
	return names
}
