package helm

import (
	"encoding/json"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Values are a release's, with the secrets apart.
type Values struct {
	Plain json.RawMessage
	// Secret values are by their dotted paths.
	Secret map[string]string
}

// Merge lays values over others, and returns them as a release stores them. None may be at a secret's path.
func Merge(base, overlay json.RawMessage, secretPaths []string) (json.RawMessage, error) {
	lower, err := Values{Plain: base}.merged()
	if err != nil {
		return nil, err
	}
	upper, err := Values{Plain: overlay}.merged()
	if err != nil {
		return nil, err
	}
	merged := loader.MergeMaps(lower, upper)
	for _, path := range secretPaths {
		if _, found, err := unstructured.NestedFieldNoCopy(merged, strings.Split(path, ".")...); found || err != nil {
			return nil, fmt.Errorf("the secret value %s is in the way of a plain one; remove either", path)
		}
	}
	values, err := separate(merged, secretPaths)
	return values.Plain, err
}

func (v Values) merged() (common.Values, error) {
	tree := common.Values{}
	if len(v.Plain) > 0 {
		if err := decodeExactly(v.Plain, &tree); err != nil {
			return nil, err
		}
		asHelmNumbers(tree)
	}
	for path, secret := range v.Secret {
		if err := unstructured.SetNestedField(tree, secret, strings.Split(path, ".")...); err != nil {
			return nil, fmt.Errorf("the secret value %s is in the way of another", path)
		}
	}
	return tree, nil
}

// separate takes the secrets out of a tree, and with them the mappings that held nothing else.
func separate(tree common.Values, secretPaths []string) (values Values, err error) {
	values.Secret = map[string]string{}
	for _, path := range secretPaths {
		steps := strings.Split(path, ".")
		if secret, found, _ := unstructured.NestedFieldNoCopy(tree, steps...); found {
			values.Secret[path] = fmt.Sprint(secret)
			unstructured.RemoveNestedField(tree, steps...)
		}
		for depth := len(steps) - 1; depth > 0; depth-- {
			parent, _, _ := unstructured.NestedFieldNoCopy(tree, steps[:depth]...)
			if members, isMapping := parent.(mapping); isMapping && len(members) == 0 {
				unstructured.RemoveNestedField(tree, steps[:depth]...)
			}
		}
	}
	if len(tree) > 0 {
		values.Plain, err = json.Marshal(tree)
	}
	return values, err
}
