package models

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/afero"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planner/planner/internal/kube/objects"
)

// An OutsideValue is a value of a Secret in the input that is read from a variable or a file.
type OutsideValue struct {
	// Secret has a path that starts at the working folder.
	Secret
	// Position is file:line:column.
	Position string
	// MayBeBinary is set under data, and not under stringData.
	MayBeBinary bool
}

// takeOutsideValues removes a Secret's {fromEnv: NAME} and {fromFile: PATH} values, and returns them by their keys.
// As on the server, stringData wins where both fields have a key.
func (m manifest) takeOutsideValues() map[string]OutsideValue {
	outside := map[string]OutsideValue{}
	for _, field := range []string{"data", "stringData"} {
		values, _ := m.Object.Object[field].(map[string]any)
		for key, value := range values {
			delete(outside, key)
			members, isMapping := value.(map[string]any)
			if !isMapping {
				continue
			}
			delete(values, key)
			variable, _ := members["fromEnv"].(string)
			file, _ := members["fromFile"].(string)
			if len(members) != 1 || variable+file == "" {
				m.errorf(field+"."+key, "a value is text, {fromEnv: NAME} or {fromFile: PATH}")
				continue
			}
			if file != "" {
				file = resolve(m.from.source.Dir, file)
			}
			m.checkDataKey(field, key)
			outside[key] = OutsideValue{Secret{FromEnv: variable, FromFile: file}, m.position(field + "." + key), field == "data"}
		}
	}
	return outside
}

// standInValue is what an offline plan takes a value from outside for. It is never shown.
const standInValue = "aStandInForTheSecretValue0123456"

// WholeObject returns an object with its values from outside. With standIns it reads none of them.
func (c *Cluster) WholeObject(fsys afero.Fs, m Manifest, standIns bool) (*objects.Object, error) {
	if len(m.Outside) == 0 {
		return m.Object, nil
	}
	whole := m.Object.DeepCopy()
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(m.Outside)) {
		outside := m.Outside[key]
		value, err := standInValue, error(nil)
		if !standIns {
			value, err = c.readSecret(fsys, outside.Secret, outside.FromFile, outside.MayBeBinary)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", outside.Position, err))
		}
		_ = unstructured.SetNestedField(whole.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key) // It is a mapping.
	}
	if size := len(strings.Join(objects.SecretTexts(whole), "")); size > corev1.MaxSecretSize {
		errs = append(errs, fmt.Errorf("%s: "+tooMuchData, m.Position, size, corev1.MaxSecretSize))
	}
	return whole, errors.Join(errs...)
}
