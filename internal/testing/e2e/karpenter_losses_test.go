//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// openDefinition takes any object of a kind that has no namespace.
func openDefinition(group, kind, plural string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]s.%[1]s},
  spec: {group: %[1]s, scope: Cluster, names: {kind: %[2]s, plural: %[3]s}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group, kind, plural)
}

// karpentersNode has a volume, and a pod with no controller.
const karpentersNode = `{apiVersion: v1, kind: Node, metadata: {name: NAME-1,
  labels: {kubernetes.io/hostname: NAME-1, karpenter.sh/nodepool: NAME, karpenter.k8s.aws/ec2nodeclass: NAME}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAME}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  local: {path: /data}, claimRef: {namespace: default, name: NAME},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [NAME-1]}]}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: NAME}, spec: {nodeName: NAME-1, serviceAccountName: bare, containers: [{name: a, image: a}]}}`

// karpenterLosses is the case of TestCharts in which an object's change has another controller end machines.
func karpenterLosses(t *testing.T, server auditedServer) {
	server.run(t, "what Karpenter's machines hold is named", func(t *testing.T, c auditedCluster) {
		c.write("given.yaml", strings.Join([]string{"",
			openDefinition("karpenter.sh", "NodePool", "nodepools"),
			openDefinition("karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses"),
			"{apiVersion: v1, kind: ServiceAccount, metadata: {name: bare}}",
			strings.ReplaceAll(karpentersNode, "NAME", "burst"),
			strings.ReplaceAll(karpentersNode, "NAME", "other"),
		}, "\n---\n"))
		c.kubectl("apply", "-f", "given.yaml")
		c.kubectl("wait", "--for=condition=Established", "crd/nodepools.karpenter.sh", "crd/ec2nodeclasses.karpenter.k8s.aws")
		const pool = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: burst}, spec: {replicas: 2, template: {size: small}}}"
		const class = "{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: burst}, spec: {userData: one}}"
		c.chart("pools", "templates/pool.yaml",
			"{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: other}, spec: {template: {size: {{ .Values.size }} }}}")
		const addon = "  addons: [{name: pools, chart: ./pools, values: {size: tiny}}]\n"
		c.declare(addon, pool, class)
		c.ok("apply", "--yes")
		c.edit("replicas: 2", "replicas: 3")
		c.apply()

		expectLosses := func(of, notOf string) {
			t.Helper()
			plan := c.ok("plan")
			testrig.Contains(t, plan, "PersistentVolume/"+of+" loses the data", "Pod/default/"+of+" ends with")
			testrig.Lacks(t, plan, "PersistentVolume/"+notOf)
			testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
			c.apply("--allow-delete")
		}
		edits := [][2]string{{"replicas: 3", "replicas: 1"}, {"size: small", "size: large"}, {"userData: one", "userData: two"}}
		for _, edit := range edits {
			c.edit(edit[0], edit[1])
			expectLosses("burst", "other")
		}
		c.edit("size: tiny", "size: huge")
		expectLosses("other", "burst")
		c.declare("")
		testrig.Contains(t, c.ok("plan"), "PersistentVolume/burst loses the data", "PersistentVolume/other loses the data")
	})
}
