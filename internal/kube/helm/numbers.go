package helm

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"sigs.k8s.io/yaml"
)

// Values and objects are decoded JSON, whose shape only a chart knows.
type (
	tree    = any
	mapping = map[string]tree
	list    = []tree
)

// maxExact is the largest whole number up to which a float64 has them all.
const maxExact = 1 << 53

func decodeExactly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// asHelmNumbers makes each number a float64, as charts expect from Helm, unless that would change it.
func asHelmNumbers(values mapping) {
	for name, value := range values {
		values[name] = asHelmValue(value)
	}
}

func asHelmValue(value tree) tree {
	switch value := value.(type) {
	case mapping:
		asHelmNumbers(value)
	case list:
		for i, item := range value {
			value[i] = asHelmValue(item)
		}
	case json.Number:
		if whole, err := value.Int64(); err == nil && (whole > maxExact || whole < -maxExact) {
			return whole
		}
		if whole, err := strconv.ParseUint(value.String(), 10, 64); err == nil && whole > maxExact {
			return whole
		}
		number, _ := value.Float64() // The decoder has checked its syntax.
		return number
	}
	return value
}

var longNumber = regexp.MustCompile(`\b\d{16,20}\b`)

// keepLargeDefaults puts back the numbers in a chart's values.yaml that Helm's loader has rounded.
func keepLargeDefaults(loaded *chart.Chart) {
	for _, dependency := range loaded.Dependencies() {
		keepLargeDefaults(dependency)
	}
	for _, file := range loaded.Raw {
		if file.Name != "values.yaml" || !longNumber.Match(file.Data) {
			continue
		}
		var exact mapping
		if data, err := yaml.YAMLToJSON(file.Data); err == nil && decodeExactly(data, &exact) == nil {
			asHelmNumbers(exact)
			withLargeNumbers(loaded.Values, exact)
		}
	}
}

func withLargeNumbers(rounded, exact tree) tree {
	switch exact := exact.(type) {
	case mapping:
		members, _ := rounded.(mapping)
		for name, value := range members {
			members[name] = withLargeNumbers(value, exact[name])
		}
	case list:
		items, _ := rounded.(list)
		for i := range min(len(items), len(exact)) {
			items[i] = withLargeNumbers(items[i], exact[i])
		}
	case int64, uint64:
		return exact
	}
	return rounded
}
