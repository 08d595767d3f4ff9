//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/testing/testrig"
)

const gitSource = `{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: fleet, namespace: default},
  spec: {interval: 1h, url: "https://git.invalid/fleet"}}`

// kustomization applies the folder of a workload.
func kustomization(name, workload, spec string) string {
	return fmt.Sprintf(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s, namespace: default},
  spec: {interval: 1h, path: ./%s, sourceRef: {kind: GitRepository, name: fleet}, %s}}`, name, workload, spec)
}

func workload(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default, labels: {role: workload}}}`, name)
}

// publish does source-controller's part: it serves the files on loopback, and names them in the source's status.
func (c *cluster) publish(t *testing.T, source string, contents map[string]string) {
	artifact := testrig.Gzip(t, testrig.Tarball(t, contents))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(artifact) }))
	t.Cleanup(server.Close)
	status := fmt.Sprintf(`{"status": {"artifact": {"url": %q, "path": "a.tar.gz",
  "revision": "main@sha256:%[2]s", "digest": "sha256:%[2]s", "lastUpdateTime": "2026-01-01T00:00:00Z"}}}`,
		server.URL+"/a.tar.gz", files.Hash(artifact))
	c.kubectl("patch", source, "--subresource=status", "--type=merge", "-p", status)
}

func (c *cluster) workloads() []string {
	c.t.Helper()
	return strings.Fields(c.get(`{range .items[*]}{.metadata.name}={.metadata.uid} {end}`, "configmaps", "-l", "role=workload"))
}

func TestKustomizations(t *testing.T) {
	t.Parallel()
	plane := testrig.StartControlPlane(t)
	plane.StartKustomizeController()
	c := newExisting(t, plane)
	const waiting = "  kustomizations: {wait: true}\n"

	settings := map[string]string{} // by workload
	for _, prune := range []string{"true", "false"} {
		settings["unset-"+prune] = "prune: " + prune
		for _, policy := range []string{"MirrorPrune", "Delete", "WaitForTermination", "Orphan"} {
			settings[strings.ToLower(policy)+"-"+prune] = "prune: " + prune + ", deletionPolicy: " + policy
		}
	}
	repository := map[string]string{
		"parent/child.yaml":    kustomization("child", "child", "prune: true"),
		"flux-system/own.yaml": workload("own"),
	}
	combinations := slices.Collect(maps.Keys(settings))
	for _, name := range slices.Concat(combinations, []string{"child", "stranger", "operator", "usage", "needed"}) {
		repository[name+"/workload.yaml"] = workload(name)
	}
	everyCombination := func(prefix, more string) []string {
		objects := []string{gitSource}
		for name, spec := range settings {
			objects = append(objects, kustomization(prefix+name, name, spec+more))
		}
		return objects
	}
	c.declare("", gitSource)
	c.converge()
	c.publish(t, "gitrepository/fleet", repository)

	var workloads []string
	expectWorkloadsKept := func(t *testing.T) { testrig.Equal(t, "the workloads and their UIDs", c.workloads(), workloads) }
	c.step("create", func(t *testing.T) {
		c.declare(waiting, everyCombination("old-", "")...)
		c.converge()
		workloads = c.workloads()
		testrig.Equal(t, "how many workloads", len(workloads), 10)
		testrig.Lacks(t, c.get(`{..managedFields[?(@.manager=="planner")]}`, "kustomizations", "--show-managed-fields"), "f:status")
	})
	c.step("update", func(t *testing.T) {
		c.declare(waiting, everyCombination("old-", ", timeout: 90s")...)
		testrig.Contains(t, c.converge(), "0 to create, 10 to update")
		expectWorkloadsKept(t)
	})
	c.step("rename", func(t *testing.T) {
		// Without waiting: the new ones must not have to take the workloads over in time.
		c.declare("", everyCombination("new-", ", suspend: true")...)
		testrig.Contains(t, c.converge("--allow-delete"), "10 to create", "10 to delete", "its workloads stay")
		expectWorkloadsKept(t)
		c.declare(waiting, everyCombination("new-", "")...)
		c.converge()
		expectWorkloadsKept(t)
	})
	c.step("remove", func(t *testing.T) {
		c.declare("", gitSource)
		c.converge("--allow-delete")
		c.expectGone("kustomizations")
		expectWorkloadsKept(t)
	})
	c.step("the explicit cascade removes the workloads, even of a suspended one", func(t *testing.T) {
		c.declare(waiting, everyCombination("", "")...)
		c.converge()
		c.kubectl("patch", "kustomization/orphan-false", "--type=merge", "-p", `{"spec": {"suspend": true}}`)
		c.declare("  objects: {cascade: [Kustomization/default/"+strings.Join(combinations, ", Kustomization/default/")+"]}", gitSource)
		plan := c.converge("--allow-delete")
		testrig.Equal(t, "how often the plan warns", strings.Count(plan, "its workloads are deleted too"), 10)
		c.expectGone("configmaps", "-l", "role=workload")
	})

	c.step("dependants are made last and removed first", func(t *testing.T) {
		inOrder := func(first, second string, args ...string) {
			_, progress, err := c.run(append(args, "--yes", "--verbose")...)
			testrig.Must(t, err)
			_, after, _ := strings.Cut(progress, first)
			testrig.Contains(t, after, second)
		}
		c.declare(
			waiting,
			kustomization("usage", "usage", "prune: true, dependsOn: [{name: operator}]"),
			kustomization("operator", "operator", "prune: true"),
			gitSource,
		)
		inOrder("default/operator: created", "default/usage: starting", "apply")
		c.declare("", gitSource)
		inOrder("default/usage: deleted", "default/operator: starting", "apply", "--allow-delete")
	})

	c.step("a wait that runs out gives Flux's reason", func(t *testing.T) {
		c.declare(waiting+"  objects: {timeout: 5s}", gitSource, kustomization("lost", "no-such-folder", "prune: true"))
		testrig.Contains(t, c.refused("apply", "--yes"), "Kustomization/default/lost", "path not found")
	})

	c.step("one that a parent has taken over is never touched", func(t *testing.T) {
		c.declare(waiting, gitSource, kustomization("child", "child", "prune: true"))
		c.converge("--allow-delete")
		c.write("theirs.yaml", kustomization("flux-system", "parent", "prune: true"))
		c.kubectl("apply", "-f", "theirs.yaml")
		c.eventually("flux-system", "get", "kustomization/child", "--show-labels")
		c.ok("plan", "--detailed-exitcode")
		c.edit("prune: true", "prune: false")
		testrig.Contains(t, c.refused("apply", "--yes"), "managed by the Kustomization default/flux-system")
		c.declare("", gitSource)
		c.ok("plan", "--detailed-exitcode")
	})

	c.step("exclusive mode removes an undeclared one safely, and spares Flux's own and what is needed", func(t *testing.T) {
		c.write("theirs.yaml", strings.Join([]string{
			kustomization("stranger", "stranger", "prune: true, deletionPolicy: Delete"),
			kustomization("needed", "needed", "prune: true, dependsOn: [{name: operator}]"),
			kustomization("operator", "operator", "prune: true"),
		}, "\n---\n"))
		c.kubectl("apply", "-f", "theirs.yaml")
		c.kubectl("wait", "--for=condition=Ready", "kustomizations", "--all")
		c.ok("plan", "--detailed-exitcode")
		workloads = c.workloads()
		c.declare("  kustomizations: {exclusive: true}",
			gitSource, kustomization("usage", "usage", "prune: true, dependsOn: [{name: needed}]"))
		testrig.Contains(t, c.converge("--allow-delete"), "- Kustomization/default/stranger", "1 to delete")
		names := c.get("{.items[*].metadata.name}", "kustomizations")
		testrig.Equal(t, "the Kustomizations", names, "child flux-system needed operator usage")
		expectWorkloadsKept(t)
	})

	c.step("one that goes with its chart leaves its workloads too", func(t *testing.T) {
		c.write("chart/Chart.yaml", "{apiVersion: v2, name: sync, version: 1.0.0}")
		c.write("chart/templates/sync.yaml", "# from a chart\n"+kustomization("charted", "stranger", "prune: true"))
		c.declare("  addons: [{name: sync, chart: ./chart}]", gitSource)
		c.converge("--allow-delete")
		c.declare("", gitSource)
		testrig.Contains(t, c.converge("--allow-delete"),
			"- Object/Kustomization.kustomize.toolkit.fluxcd.io/default/charted", "its workloads stay")
		c.eventually("NotFound", "get", "kustomization/charted")
		expectWorkloadsKept(t)
	})

	whole := t // the controller retries a source that has gone for minutes, and finalizes nothing meanwhile
	c.step("spec.flux repoints its paths with the version, and drops one safely", func(t *testing.T) {
		c.declare(`  kubernetes: {version: 1.34.3}
  flux: {install: false, namespace: default, source: {git: {url: "https://git.invalid/fleet"}},
    paths: [./extra, "./clusters/$(cluster)/$(minor)"]}`)
		c.converge("--allow-delete")
		c.publish(whole, "gitrepository/"+c.name, map[string]string{
			"extra/a.yaml": workload("extra"), "clusters/" + c.name + "/1.34/a.yaml": workload("base"),
			"clusters/" + c.name + "/1.35/a.yaml": workload("base") + "\n---\n" + workload("z-new"),
		})
		c.edit("  flux:", waiting+"  flux:")
		c.converge()
		workloads = c.workloads()
		c.edit("1.34.3", "1.35.0")
		c.edit("./extra, ", "")
		testrig.Contains(t, c.converge("--allow-delete"),
			`/1.34" -> "./clusters/`+c.name+`/1.35"`, "- Kustomization/default/extra", "0 to create, 1 to update")
		workloads = append(workloads, "z-new="+c.get("{.metadata.uid}", "configmap/z-new"))
		expectWorkloadsKept(t)
	})

	c.step("Flux's schemas take the other generated sources", func(*testing.T) {
		for _, source := range []string{
			`{oci: {url: "oci://registry.invalid/fleet", tag: v1, insecure: true}, secretRef: login}`,
			`{bucket: {name: fleet, endpoint: store.invalid, region: north, provider: aws}}`,
			`{git: {url: "ssh://git@git.invalid/fleet", tag: v1}, secretRef: login}`,
		} {
			c.declare("  flux: {install: false, namespace: default, paths: [.], source: " + source + "}")
			c.converge("--allow-delete")
		}
	})
}

func TestTheFluxCorpus(t *testing.T) {
	t.Parallel()
	corpus := testrig.Corpus(t, "flux")
	plane := testrig.StartControlPlane(t)
	plane.StartKustomizeController()
	plane.Run("create", "namespace", "flux-system")
	c := newExisting(t, plane)
	for _, environment := range []string{"staging", "production"} {
		input := []string{"-f", "cluster.yaml", "-f", filepath.Join(corpus, environment)}
		converge := func() string {
			plan := c.ok(append([]string{"apply", "--yes", "--verbose"}, input...)...)
			c.ok(append([]string{"plan", "--detailed-exitcode"}, input...)...)
			return plan
		}
		testrig.Contains(t, converge(), "Kustomization/flux-system/apps", "./"+environment)
		c.kubectl("-n", "flux-system", "patch", "kustomization/apps", "--type=merge", "-p", `{"spec": {"prune": false, "dependsOn": null}}`)
		testrig.Contains(t, converge(), "false -> true", `(none) -> "infra-configs"`, "0 to create, 1 to update")
	}
}
