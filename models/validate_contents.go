package models

import (
	"fmt"
	"regexp"
)

func (v validator) existing(spec Spec) {
	v.namespace("spec.provider.existing.namespace", spec.Provider.Existing.Namespace)
	for _, field := range []string{
		"store", "network", "assets", "registryMirrors", "nodeGroups", "kubernetes.distribution",
		"kubernetes.apiServer", "kubernetes.controllerManager", "kubernetes.scheduler", "kubernetes.etcd", "kubernetes.encryptSecrets",
	} {
		if v.Has("spec." + field) {
			v.Errorf("spec."+field, "the existing provider makes no machines and has no store, so this would do nothing; remove it")
		}
	}
	if spec.Kubernetes.Version != "" && !spec.Flux.usesVersion() {
		v.Errorf("spec.kubernetes.version", "the existing provider installs no Kubernetes, and no path of spec.flux uses this; remove it")
	} else if spec.Kubernetes.Version != "" {
		v.kubernetes(spec.Kubernetes)
	}
}

var cascadePattern = regexp.MustCompile(`^((Kustomization|Addon|Object/PersistentVolumeClaim)/[^/\s]+|Object/(Namespace|PersistentVolume|CustomResourceDefinition\.apiextensions\.k8s\.io))/[^/\s*]+$`)

func (v validator) objects(objects Objects) {
	v.duration("spec.objects.timeout", objects.Timeout)
	for i, address := range objects.Cascade {
		if !cascadePattern.MatchString(address) {
			v.Errorf(fmt.Sprintf("spec.objects.cascade[%d]", i),
				"%q is not the address of something that leaves data or workloads behind; copy one from the plan, such as Kustomization/flux-system/apps or Object/Namespace/web", address)
		}
	}
}
