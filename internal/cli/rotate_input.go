package cli

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/models"
)

// inputDigest identifies the input, with the charts and the secrets that it names. Comments and layout do not count.
func (a *app) inputDigest(spec *models.Cluster) (string, error) {
	manifests := map[string]*objects.Object{}
	for _, manifest := range spec.Manifests {
		manifests[objects.KeyOf(manifest.Object).String()] = manifest.Object
	}
	var charts, secrets []string
	addSecret := func(secret models.Secret) {
		value, _ := spec.ReadSecret(a.fs, "", secret) // The plan reports one that it needs and cannot read.
		secrets = append(secrets, value)
	}
	if hetzner := spec.Spec.Provider.Hetzner; hetzner != nil && hetzner.ControllerToken != nil {
		addSecret(*hetzner.ControllerToken)
	}
	for _, addon := range spec.Spec.Addons {
		for _, path := range slices.Sorted(maps.Keys(addon.SecretValues)) {
			addSecret(addon.SecretValues[path])
		}
		if !addon.IsLocal() {
			continue
		}
		chart, _, err := helm.OpenLocal(spec.Path(addon.Chart))
		if err != nil {
			return "", spec.Blame(addon.Path+".chart", err)
		}
		charts = append(charts, chart.Digest)
	}
	data, err := json.Marshal(struct {
		Spec            models.Spec
		Manifests       map[string]*objects.Object
		Charts, Secrets []string
	}{spec.Spec, manifests, charts, secrets})
	return files.Hash(data), err
}
