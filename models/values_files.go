package models

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/tasks/kube"
)

// A valuesLayer is one document of a values file.
type valuesLayer struct {
	document *decode.Document
	values   json.RawMessage
}

// readValuesFiles lays each add-on's values over those of its files, so that all that follows sees one set of values.
func (l Loader) readValuesFiles(spec sourced, cluster *Cluster) {
	cluster.valuesLayers = map[string][]valuesLayer{}
	for i := range cluster.Spec.Addons {
		addon := &cluster.Spec.Addons[i]
		var layers []valuesLayer
		for j, path := range addon.ValuesFiles {
			layers = append(layers, l.readValuesFile(spec, ItemPath(ItemPath("spec.addons", i)+".valuesFiles", j), path)...)
		}
		cluster.valuesLayers[addon.Name] = layers
		// What cannot be merged has a mistake of its own, which the add-on's checks report.
		if merged, err := mergeValues(layers, *addon); err == nil && len(layers) > 0 {
			addon.Values = merged
		}
	}
}

func (l Loader) readValuesFile(spec sourced, at, path string) (layers []valuesLayer) {
	source, ok := l.named.readFor(spec, at, path)
	if !ok {
		return nil
	}
	documents, problems := decode.Split(source.Name, source.Data)
	l.named.problems = append(l.named.problems, problems...)
	for _, document := range documents {
		l.named.keep(document, "")
		values := document.JSON(nil)
		switch {
		case values == nil:
		case values[0] != '{':
			document.Errorf("", "a values file is a mapping of names to values")
		case document.Text("sops", "mac") != "":
			document.Errorf("sops", "this file is encrypted, and would be used as it is; give its secrets as secretValues")
		default:
			layers = append(layers, valuesLayer{document, values})
		}
	}
	return layers
}

// mergeValues lets a secret take the place of a file's value, since values files often have a blank for it.
func mergeValues(layers []valuesLayer, addon Addon) (merged json.RawMessage, err error) {
	for _, layer := range layers {
		merged, err = helm.Merge(merged, layer.values, nil)
		if err != nil {
			return nil, err
		}
	}
	merged, err = helm.Without(merged, slices.Sorted(maps.Keys(addon.SecretValues)))
	if err != nil {
		return nil, err
	}
	return helm.Merge(merged, addon.Values, nil)
}

// ValuesOrigins returns the origins of the values that an add-on takes from its files, by their paths in a plan.
func (c *Cluster) ValuesOrigins(addon Addon) engine.Origins {
	origins := engine.Origins{}
	for _, layer := range c.valuesLayers[addon.Name] {
		for _, field := range engine.Fields(kube.Addon{Values: engine.Known(layer.values)}) {
			path := quotedKey.ReplaceAllString(field.Path, ".$1")
			inFile, isValue := strings.CutPrefix(path, "values.")
			if isValue && !c.Sets(addon.Path+"."+path) {
				origins[field.Path] = engine.Described(layer.document.Position(inFile).String() + ": " + inFile)
			}
		}
	}
	return origins
}
