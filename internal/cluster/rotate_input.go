package cluster

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/models"
)

// digestedInput is what an input's digest is made from. A rotation's record holds such a digest, so this form cannot change.
type digestedInput struct {
	Spec            models.Spec
	Manifests       map[string]*objects.Object
	Charts, Secrets []string
}

// inputDigest identifies the input, with the charts and the secrets that it names. Comments and layout do not count.
func (r *run) inputDigest() (string, error) {
	input := digestedInput{Spec: r.Spec.Spec, Manifests: map[string]*objects.Object{}}
	input.Spec.Credentials = models.Credentials{} // Someone else may finish a rotation.
	if !input.Spec.Kubernetes.Encrypts() {
		input.Spec.Kubernetes.EncryptSecrets = nil // This form has always omitted a false one.
	}
	for _, manifest := range r.Spec.Manifests {
		whole, _ := r.Spec.WholeObject(r.FS, manifest, false) // The plan reports a value that cannot be read.
		input.Manifests[objects.KeyOf(whole).String()] = whole
	}

	var secrets []models.Secret
	if reader, ok := r.backend.(SecretReader); ok {
		secrets = reader.Secrets()
	}
	for _, addon := range input.Spec.Addons {
		for _, path := range slices.Sorted(maps.Keys(addon.SecretValues)) {
			secrets = append(secrets, addon.SecretValues[path])
		}
		if !addon.IsLocal() {
			continue
		}
		chart, _, err := helm.OpenLocal(r.FS, r.Spec.Path(addon.Chart))
		if err != nil {
			return "", r.Spec.ErrorAt(addon.Path+".chart", err)
		}
		input.Charts = append(input.Charts, chart.Digest)
	}
	for _, secret := range secrets {
		value, _ := r.Spec.ReadSecret(r.FS, "", secret) // The plan reports one that it needs and cannot read.
		input.Secrets = append(input.Secrets, value)
	}

	data, err := json.Marshal(input)
	return files.Hash(data), err
}
