package helm

import (
	"encoding/json"
	"fmt"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/kube/objects"
)

var storageClass = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}

// Patches set what a chart has no value for. Each is laid over the rendered object that its key names as KIND/NAME.
// The revision stores the result, so a repair and the helm command both see the patched objects.
type Patches map[string]json.RawMessage

func (p Patches) of(key objects.Key) json.RawMessage { return p[key.Kind+"/"+key.Name] }

// apply returns a rendered document with its patch, or as it is if it has none.
func (p Patches) apply(document string) (string, error) {
	if len(p) == 0 {
		return document, nil
	}
	parsed, err := parse(document)
	if err != nil || len(parsed) != 1 {
		return document, err
	}
	key := objects.KeyOf(parsed[0])
	if p.of(key) == nil {
		return document, nil
	}
	var patch mapping
	if err := json.Unmarshal(p.of(key), &patch); err != nil {
		return "", fmt.Errorf("the patch of %s: %w", key, err)
	}
	patched, err := yaml.Marshal(loader.MergeMaps(parsed[0].Object, patch))
	return string(patched), err
}

// remakes reports whether an object is deleted and made again where it cannot be changed in place.
// A StorageClass holds nothing, and its volumes and claims know it only by its name.
func (p Patches) remakes(key objects.Key) bool {
	return key.GroupKind == storageClass && p.of(key) != nil
}
