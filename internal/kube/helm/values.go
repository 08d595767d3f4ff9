package helm

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// Values are a release's, with the secrets apart.
type Values struct {
	Plain json.RawMessage
	// Secret values are by their paths.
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
	// Each secret is put in and taken out again, which leaves the plain values as they are when read from a revision.
	for _, path := range slices.Sorted(slices.Values(secretPaths)) {
		if err := setSecret(merged, path, ""); err != nil {
			return nil, err
		}
	}
	values, err := separate(merged, secretPaths)
	return values.Plain, err
}

// Without returns values with nothing at some paths.
func Without(plain json.RawMessage, paths []string) (json.RawMessage, error) {
	tree, err := Values{Plain: plain}.merged()
	if err != nil {
		return nil, err
	}
	values, err := separate(tree, paths)
	return values.Plain, err
}

func setSecret(values mapping, text, secret string) error {
	path, err := parsePath(text)
	if err != nil {
		return err
	}
	if _, ok := path.set(values, secret); !ok {
		return fmt.Errorf("the secret value %s is in the way of a plain one, or of another secret; remove either", text)
	}
	return nil
}

func (v Values) merged() (common.Values, error) {
	tree := common.Values{}
	if len(v.Plain) > 0 {
		if err := decodeExactly(v.Plain, &tree); err != nil {
			return nil, err
		}
		asHelmNumbers(tree)
	}
	for _, path := range slices.Sorted(maps.Keys(v.Secret)) {
		if err := setSecret(tree, path, v.Secret[path]); err != nil {
			return nil, err
		}
	}
	return tree, nil
}

// separate takes the secrets out of a tree, and with them the mappings and lists that held nothing else.
func separate(tree common.Values, secretPaths []string) (values Values, err error) {
	values.Secret = map[string]string{}
	for _, text := range secretPaths {
		path, err := parsePath(text)
		if err != nil {
			return values, err
		}
		if _, secret := path.take(mapping(tree)); secret != nil {
			values.Secret[text] = fmt.Sprint(secret)
		}
	}
	if len(tree) > 0 {
		values.Plain, err = json.Marshal(tree)
	}
	return values, err
}
