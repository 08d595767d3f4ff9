package cli_test

import (
	"path/filepath"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestAdditionsNameManifestsAndValuesFiles(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"additions.yaml": additionsHeader + "  manifests: [{path: app, namespace: shop}]\n" +
			"  addons: [{name: aws-load-balancer-controller, valuesFiles: [values.yaml]}]\n",
		"app/kustomization.yaml": "configMapGenerator: [{name: settings, literals: [a=b]}]\n",
		"values.yaml":            "enableWafv2: true\n",
	})
	additions := filepath.Join(dir, "additions.yaml")
	// On EKS the preset has a role of its own, whose policy an offline plan knows.
	const config = `{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: shop, region: eu-west-1, version: "1.34"},
  managedNodeGroups: [{name: a}]}`
	stdout, stderr, _ := planner(t, config, "plan", "--offline", "-o", "json", "-f", "-", "-f", additions)
	// The preset's role gains rights by a value, so it has seen the file's.
	testrig.Contains(t, stdout+stderr, "Object/ConfigMap/shop/settings-", "wafv2:AssociateWebACL")
}
