//go:build e2e && linux

package speed

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const specHead = `apiVersion: planner/v1
kind: Cluster
metadata: {name: bench}
spec:
  provider: {existing: {context: test}}
`

// Without --force-conflicts, the server would refuse kubectl the fields that another manager has applied.
const diffOfManifests = "kubectl diff --server-side --force-conflicts --concurrency=8 -f manifests"

// BenchmarkEmptyPlanOfObjects has 200 services of five objects each, in ten namespaces.
func BenchmarkEmptyPlanOfObjects(b *testing.B) {
	const namespaces, appsInEach = 10, 20
	r := newRig(b)
	for i := range namespaces {
		team := fmt.Sprint("team-", i)
		r.plane.Run("create", "namespace", team)
		for j := range appsInEach {
			r.write(fmt.Sprintf("manifests/%s-%d.yaml", team, j), r.app(team, fmt.Sprint("app-", j)))
		}
	}
	r.write("cluster.yaml", specHead+"  manifests: [manifests]\n")
	r.run("planner apply --yes")
	r.compare(diffOfManifests)
}

// realCharts have values that keep the server from calling their pods, since none runs here.
var realCharts = []struct{ name, version, values string }{
	{"aws-ebs-csi-driver", "2.55.1", "{}"},
	{"aws-load-balancer-controller", "3.4.2",
		"{clusterName: bench, enableServiceMutatorWebhook: false, createIngressClassResource: false, ingressClassParams: {create: false}}"},
	{"aws-vpc-cni", "1.22.4", "{}"},
	{"external-dns", "1.21.1", "{}"},
	{"hcloud-csi", "2.22.0", "{}"},
	{"karpenter", "1.13.0", "{settings: {clusterName: bench}}"},
	{"kube-state-metrics", "8.4.0", "{}"},
	{"metrics-server", "3.13.1", "{apiService: {create: false}}"},
	{"snapshot-controller", "5.2.0", "{webhook: {enabled: false}}"},
	{"traefik", "41.3.0", "{}"},
}

// BenchmarkEmptyPlanOfCharts has ten real charts. Its peer takes all the releases at once, and leaves out what is in their crds/.
func BenchmarkEmptyPlanOfCharts(b *testing.B) {
	spec := specHead + "  addons:\n"
	var names []string
	for _, chart := range realCharts {
		names = append(names, chart.name)
		spec += fmt.Sprintf("    - {name: %[1]s, namespace: %[1]s, chart: %q, values: %s, wait: false}\n",
			chart.name, testrig.RealChart(b, chart.name, chart.version), chart.values)
	}
	r := newRig(b)
	r.write("cluster.yaml", spec)
	r.run("planner apply --yes")
	// The namespace is a context's, since kubectl's flag would refuse the objects that name another.
	for _, name := range names {
		r.run("kubectl config set-context --cluster test --user admin --namespace " + name + " " + name)
	}
	r.write("diff", `#!/usr/bin/env bash
set -eo pipefail
helm get manifest -n "$1" "$1" | kubectl diff --server-side --force-conflicts --context "$1" -f -`)
	r.compare("echo " + strings.Join(names, " ") + " | xargs -n 1 -P 10 ./diff")
}
