package helm

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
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

// Merge lays values over others, and returns them as a release stores them: numbers as Helm reads them, and none at a secret's path.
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
		if err := json.Unmarshal(v.Plain, &tree); err != nil {
			return nil, err
		}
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
			if parent, found, _ := unstructured.NestedMap(tree, steps[:depth]...); found && len(parent) == 0 {
				unstructured.RemoveNestedField(tree, steps[:depth]...)
			}
		}
	}
	if len(tree) > 0 {
		values.Plain, err = json.Marshal(tree)
	}
	return values, err
}

const hidden = "(sensitive)"

var quotedPart = regexp.MustCompile(`'[^']{3,}'|"[^"]{3,}"`)

// redact keeps secrets out of an error that quotes a rendered template.
func (v Values) redact(err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	for _, secret := range v.Secret {
		if secret == "" {
			continue
		}
		escaped := strings.Trim(strconv.Quote(secret), `"`)
		message = strings.NewReplacer(secret, hidden, escaped, hidden, base64.StdEncoding.EncodeToString([]byte(secret)), hidden).Replace(message)
		// A parser quotes only the part that it choked on.
		message = quotedPart.ReplaceAllStringFunc(message, func(quoted string) string {
			if strings.Contains(secret, quoted[1:len(quoted)-1]) {
				return hidden
			}
			return quoted
		})
	}
	if message == err.Error() {
		return err
	}
	return errors.New(message)
}
