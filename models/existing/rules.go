package existing

import (
	"cmp"

	"github.com/planner/planner/models"
)

// Rules are the existing provider's defaults and validation.
type Rules struct{}

// Name implements models.Rules.
func (Rules) Name() string { return "existing" }

// Traits implements models.Rules.
func (Rules) Traits() models.Traits { return models.Traits{ContentsOnly: true} }

// SetDefaults implements models.Rules.
func (Rules) SetDefaults(spec *models.Spec) {
	settings := spec.Provider.Existing
	settings.Namespace = cmp.Or(settings.Namespace, "kube-system")
}

// Validate implements models.Rules.
func (Rules) Validate(v models.Validator) {
	spec := v.Cluster.Spec
	v.CheckNamespace(v.ProviderPath+".namespace", spec.Provider.Existing.Namespace)
	v.Refuse("spec", "the existing provider makes no machines and has no store",
		"store", "network", "assets", "registryMirrors", "nodeGroups", "rollout", "kubernetes.distribution", "kubernetes.snapshots",
		"kubernetes.apiServer", "kubernetes.controllerManager", "kubernetes.scheduler", "kubernetes.etcd", "kubernetes.encryptSecrets")
	v.RefuseSystemAddons("the existing provider installs no Kubernetes")
	if spec.Kubernetes.Version == "" {
		return
	}
	choosesChart := spec.Flux != nil && *spec.Flux.Install
	if !choosesChart && !spec.Flux.UsesVersion() {
		v.Errorf("spec.kubernetes.version", "the existing provider installs no Kubernetes, and no path of spec.flux uses this; remove it")
		return
	}
	v.CheckKubernetes(models.SelfManaged{})
}
