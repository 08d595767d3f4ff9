package helm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/planner/planner/internal/kube/objects"
)

const admissionGroup = "admissionregistration.k8s.io"

// A Manifest is a release's objects.
type Manifest []*objects.Object

// parse returns the objects in some YAML, as they are to be applied.
func parse(text string) (Manifest, error) {
	var manifest Manifest
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return manifest, nil
		}
		if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		items, err := parseDocument(document.Raw)
		if err != nil {
			return nil, err
		}
		manifest = append(manifest, items...)
	}
}

// parseDocument returns the object in some JSON, or the items of a list.
func parseDocument(data []byte) (Manifest, error) {
	whole := &objects.Object{}
	if err := utiljson.Unmarshal(data, &whole.Object); err != nil {
		return nil, errors.New("a document is not a mapping")
	}
	documents := list{whole.Object}
	if items, hasItems := whole.Object["items"]; hasItems && strings.HasSuffix(whole.GetKind(), "List") {
		documents, _ = items.(list)
	}
	var manifest Manifest
	for _, document := range documents {
		fields, _ := document.(mapping)
		if len(fields) == 0 {
			continue
		}
		o := &objects.Object{Object: fields}
		if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
			return nil, fmt.Errorf("an object needs an apiVersion, a kind and a name, and this has %q, %q and %q",
				o.GetAPIVersion(), o.GetKind(), o.GetName())
		}
		delete(fields, "status")
		unstructured.RemoveNestedField(fields, "metadata", "creationTimestamp")
		objects.FoldStringData(o)
		manifest = append(manifest, o)
	}
	return manifest, nil
}

// place gives each object the namespace that it will really have. The sets have definitions that the cluster may lack.
func (r Release) place(manifest Manifest, definitions ...objects.Set) error {
	for _, o := range manifest {
		namespaced, err := r.isNamespaced(o, definitions)
		if err != nil {
			return err
		}
		if namespaced {
			o.SetNamespace(cmp.Or(o.GetNamespace(), r.Namespace))
		} else {
			o.SetNamespace("")
		}
	}
	return nil
}

// isNamespaced takes a kind that nothing defines to have a namespace, as most do.
func (r Release) isNamespaced(o *objects.Object, definitions []objects.Set) (bool, error) {
	kind := o.GroupVersionKind()
	for _, set := range definitions {
		if set.Defines(kind.GroupKind()) {
			namespaced, _ := set.IsNamespaced(kind.GroupKind())
			return namespaced, nil
		}
	}
	if r.Client != nil {
		for _, version := range []string{kind.Version, ""} {
			namespaced, err := r.Client.IsNamespaced(kind.GroupKind().WithVersion(version))
			if !errors.Is(err, objects.ErrNoKind) {
				return namespaced, err
			}
		}
	}
	namespaced, _ := objects.Set{}.IsNamespaced(kind.GroupKind())
	return namespaced, nil
}

// byKey indexes the objects.
func (m Manifest) byKey() map[objects.Key]*objects.Object {
	index := make(map[objects.Key]*objects.Object, len(m))
	for _, o := range m {
		index[objects.KeyOf(o)] = o
	}
	return index
}

// Without returns the objects that other lacks.
func (m Manifest) Without(other Manifest) Manifest {
	others := other.byKey()
	return slices.DeleteFunc(slices.Clone(m), func(o *objects.Object) bool { return others[objects.KeyOf(o)] != nil })
}
