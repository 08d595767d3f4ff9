package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/planner/planner/internal/objects"
)

// A Manifest is a release's objects, each with the namespace that it really has.
type Manifest []*objects.Object

func (r Release) parse(text string) (manifest Manifest, err error) {
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		} else if len(document.Raw) == 0 {
			continue
		}
		o := &objects.Object{}
		if err := yaml.Unmarshal(document.Raw, &o.Object); err != nil {
			return nil, err
		}
		if !o.IsList() {
			manifest = append(manifest, o)
		} else if err := o.EachListItem(func(item runtime.Object) error {
			manifest = append(manifest, item.(*objects.Object))
			return nil
		}); err != nil {
			return nil, err
		}
	}
	for _, o := range manifest {
		switch namespaced, err := r.Client.IsNamespaced(o.GroupVersionKind()); {
		case errors.Is(err, objects.ErrNoKind):
		case err != nil:
			return nil, err
		case namespaced:
			o.SetNamespace(cmp.Or(o.GetNamespace(), r.Namespace))
		default:
			o.SetNamespace("")
		}
	}
	return manifest, nil
}

// Find returns the object with the same key as o, or nil.
func (m Manifest) Find(o *objects.Object) *objects.Object {
	key := objects.KeyOf(o)
	if i := slices.IndexFunc(m, func(other *objects.Object) bool { return objects.KeyOf(other) == key }); i >= 0 {
		return m[i]
	}
	return nil
}

// Where returns the objects that pass a test.
func (m Manifest) Where(test func(*objects.Object) bool) Manifest {
	return slices.DeleteFunc(slices.Clone(m), func(o *objects.Object) bool { return !test(o) })
}

// Without returns the objects that other lacks.
func (m Manifest) Without(other Manifest) Manifest {
	return m.Where(func(o *objects.Object) bool { return other.Find(o) == nil })
}

// Keys returns the objects' keys, sorted.
func (m Manifest) Keys() (keys []string) {
	for _, o := range m {
		keys = append(keys, objects.KeyOf(o).String())
	}
	slices.Sort(keys)
	return keys
}

// String gives the form that a revision stores.
func (m Manifest) String() string {
	var text strings.Builder
	for _, o := range m {
		data, _ := o.MarshalJSON() // it was decoded from JSON
		// The comment keeps a reader from taking the whole for a stream of JSON.
		text.WriteString("---\n# " + objects.KeyOf(o).String() + "\n" + string(data))
	}
	return text.String()
}

// IsKept reports whether a chart asks Helm never to delete an object.
func IsKept(o *objects.Object) bool { return o.GetAnnotations()["helm.sh/resource-policy"] == "keep" }

// checkOwners returns why the release cannot have the objects of a manifest that exist outside it.
func (r Release) checkOwners(ctx context.Context, text string) error {
	manifest, err := r.parse(text)
	if err != nil {
		return err
	}
	var errs []error
	for _, o := range manifest {
		live, err := r.Client.Get(ctx, o)
		if err != nil {
			return err
		} else if live == nil || objects.ReleaseOf(live) == r.Namespace+"/"+r.Name {
			continue
		}
		const remedy = "remove it from there in an apply of its own first"
		switch rival := r.Client.Rival(live); {
		case rival != "":
			errs = append(errs, fmt.Errorf("the chart has %s, which is managed by %s; %s", objects.KeyOf(o), rival, remedy))
		case r.Client.Owns(live):
			errs = append(errs, fmt.Errorf("the chart has %s, which planner applied from the input; %s", objects.KeyOf(o), remedy))
		case !r.Adopt && !r.Client.OnceOwned(live):
			errs = append(errs, fmt.Errorf("the chart has %s, which exists already; set spec.objects.adopt to take it over", objects.KeyOf(o)))
		}
	}
	return errors.Join(errs...)
}
