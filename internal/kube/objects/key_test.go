package objects_test

import (
	"testing"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestKeys(t *testing.T) {
	for _, test := range []struct {
		apiVersion, kind, namespace string
		want                        string
		holdsData, isBuiltIn        bool
	}{
		{"v1", "ConfigMap", "shop", "ConfigMap/shop/a", false, true},
		{"apps/v1", "Deployment", "shop", "Deployment.apps/shop/a", false, true},
		{"apps/v1beta1", "Deployment", "shop", "Deployment.apps/shop/a", false, true},
		{"v1", "Namespace", "", "Namespace/a", true, true},
		{"v1", "PersistentVolume", "", "PersistentVolume/a", true, true},
		{"v1", "PersistentVolumeClaim", "shop", "PersistentVolumeClaim/shop/a", true, true},
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "CustomResourceDefinition.apiextensions.k8s.io/a", true, true},
		{"example.com/v1", "Namespace", "", "Namespace.example.com/a", false, false},
		{"gateway.networking.k8s.io/v1", "Gateway", "shop", "Gateway.gateway.networking.k8s.io/shop/a", false, false},
	} {
		key := objects.KeyOf(parse(t, "apiVersion: "+test.apiVersion+"\nkind: "+test.kind+
			"\nmetadata: {name: a, namespace: '"+test.namespace+"'}"))
		testrig.Equal(t, "the key", key.String(), test.want)
		testrig.Equal(t, "whether "+test.want+" holds data", objects.HoldsData(key.GroupKind), test.holdsData)
		testrig.Equal(t, "whether "+test.want+" is built in", objects.IsBuiltIn(key.Group), test.isBuiltIn)
	}
}

func TestWhoOwnsAnObject(t *testing.T) {
	const (
		labelled   = "labels: {planner/cluster: shop}, "
		applied    = "managedFields: [{manager: planner, operation: Apply}], "
		orphaned   = "annotations: {planner/orphaned-by: shop}, "
		controlled = "ownerReferences: [{kind: Certificate, name: web, controller: true}], "
	)
	type verdict struct {
		Owns, OnceOwned, IsOrphan bool
		Rival                     string
	}
	home := objects.Home{Owner: "shop"}
	for name, test := range map[string]struct {
		metadata string
		want     verdict
	}{
		"nobody's":                     {"", verdict{}},
		"labelled and applied":         {labelled + applied, verdict{Owns: true, OnceOwned: true}},
		"with a label that was copied": {labelled, verdict{}},
		"without its label":            {applied, verdict{OnceOwned: true}},
		"only patched by planner":      {labelled + "managedFields: [{manager: planner, operation: Update}], ", verdict{}},
		"let go":                       {orphaned + applied, verdict{OnceOwned: true, IsOrphan: true}},
		"let go by another cluster":    {"annotations: {planner/orphaned-by: bank}, " + applied, verdict{}},
		"let go, and taken back":       {orphaned + labelled + applied, verdict{Owns: true, OnceOwned: true}},
		"let go, and taken by a controller": {
			orphaned + controlled, verdict{OnceOwned: true, Rival: "the Certificate web (ownerReferences)"},
		},
		"with an owner that is no controller": {"ownerReferences: [{kind: Certificate, name: web}], ", verdict{}},
		"another cluster's": {
			"labels: {planner/cluster: bank}, ", verdict{Rival: "the planner spec bank (label planner/cluster)"},
		},
		"Helm's": {
			"annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: a}, ",
			verdict{Rival: "the Helm release a/web (annotation meta.helm.sh/release-name)"},
		},
		"Flux's": {
			"labels: {kustomize.toolkit.fluxcd.io/name: web, kustomize.toolkit.fluxcd.io/namespace: a}, ",
			verdict{Rival: "the Kustomization a/web (label kustomize.toolkit.fluxcd.io/name)"},
		},
	} {
		live := parse(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {"+test.metadata+"name: a}")
		testrig.Equal(t, name, verdict{home.Owns(live), home.OnceOwned(live), home.IsOrphan(live), home.Rival(live)}, test.want)
	}
}
