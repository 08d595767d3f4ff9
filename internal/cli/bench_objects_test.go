package cli_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/planner/planner/internal/cli"
	"github.com/planner/planner/internal/testing/testrig"
)

// tenant is five objects that share a name with those of every other namespace, and that use each other by it.
const tenant = `---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: NS}, imagePullSecrets: [{name: app}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: NS}, data: {name: app}}
---
{apiVersion: v1, kind: Service, metadata: {name: app, namespace: NS}, spec: {selector: {name: app}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: app, namespace: NS},
  roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: app, namespace: NS}]}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: app, namespace: NS},
  spec: {interval: 1h, prune: true, serviceAccountName: app, sourceRef: {kind: Bucket, name: fleet, namespace: default}}}
`

func BenchmarkObjectsThatShareAName(b *testing.B) {
	const tenantsInAFile = 1000
	for _, count := range []int{2_000, 10_000, 50_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			files := map[string]*strings.Builder{}
			for i := range count / strings.Count(tenant, "---") {
				name := fmt.Sprintf("%d.yaml", i/tenantsInAFile)
				if files[name] == nil {
					files[name] = new(strings.Builder)
				}
				files[name].WriteString(strings.ReplaceAll(tenant, "NS", fmt.Sprint("tenant", i)))
			}
			contents := map[string]string{"cluster.yaml": `
{apiVersion: planner/v1, kind: Cluster, metadata: {name: demo}, spec: {provider: {existing: {}}}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, metadata: {name: fleet}}`}
			for name, text := range files {
				contents[name] = text.String()
			}
			args := []string{"plan", "--offline", "-f", testrig.WriteFiles(b, b.TempDir(), contents)}
			for b.Loop() {
				var stderr strings.Builder
				if cli.Run(b.Context(), args, nil, io.Discard, &stderr) != 0 {
					b.Fatal(&stderr)
				}
			}
		})
	}
}
