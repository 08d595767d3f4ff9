//go:build e2e && linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	apiv1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/testing/testrig"
)

// An artifactServer stands in for source-controller. Like that, it serves each artifact to anyone, under its source's kind and name.
type artifactServer struct {
	*httptest.Server
	mutex     sync.Mutex
	archives  map[string][]byte
	downloads int
}

func startArtifactServer(t *testing.T) *artifactServer {
	s := &artifactServer{archives: map[string][]byte{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.downloads++
		if s.archives[r.URL.Path] == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(s.archives[r.URL.Path])
	}))
	t.Cleanup(s.Close)
	return s
}

// publish returns the path and the digest of a source's new artifact.
func (s *artifactServer) publish(n *tenant, kind string, files map[string]string) (path, digest string) {
	archive := testrig.Gzip(n.t, testrig.Tarball(n.t, files))
	sum := sha256.Sum256(archive)
	path, digest = fmt.Sprintf("/%s/%s/fleet/%x.tar.gz", strings.ToLower(kind), n.name, sum), fmt.Sprintf("sha256:%x", sum)
	s.mutex.Lock()
	s.archives[path] = archive
	s.mutex.Unlock()
	s.announce(n, kind, path, digest)
	return path, digest
}

func (s *artifactServer) announce(n *tenant, kind, path, digest string) {
	const status = `status: {artifact: {path: %q, url: %q, digest: %q, revision: "main@%[3]s", lastUpdateTime: "2026-01-01T00:00:00Z"}}`
	n.kubectl("patch", "-n", n.name, kind, "fleet", "--subresource=status", "--type=merge", "--patch",
		fmt.Sprintf(status, path[1:], s.URL+path, digest))
}

func (s *artifactServer) count() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.downloads
}

func (n *tenant) addFluxSource(kind string) {
	spec := map[string]string{
		"GitRepository": "url: https://git.invalid/fleet",
		"OCIRepository": "url: oci://registry.invalid/fleet",
		"Bucket":        "endpoint: objects.invalid, bucketName: fleet",
	}[kind]
	const source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: %s, metadata: {name: fleet, namespace: %s}, spec: {interval: 1h, %s}}"
	n.write("source.yaml", fmt.Sprintf(source, kind, n.name, spec))
	n.kubectl("apply", "-f", "source.yaml")
}

func checkFluxSources(n *tenant) {
	n.startReplica()
	server := startArtifactServer(n.t)
	files := func(value string) map[string]string {
		return map[string]string{
			"clusters/a/cluster.yaml": n.specOf("a", n.setting("a", value)),
			"clusters/b/cluster.yaml": n.specOf("b", n.setting("b", "1")),
		}
	}
	var path, digest string

	n.step("Flux's kinds may arrive after the controller", func(t *testing.T) {
		n.add("a", "{sourceRef: {kind: GitRepository, name: fleet}, path: ./clusters/a, autoApply: true, retryInterval: 1s}")
		testrig.Contains(t, n.await("a", apiv1.SourceFailedReason).ready().Message, "install Flux's source-controller")
		n.kubectl("apply", "--server-side", "-f", testrig.Tool(t, ".tools/flux-crds"))
		n.kubectl("wait", "--for=condition=Established", "crd", "--all")
		n.addFluxSource("GitRepository")
		n.awaitThat("a", "to have none", func(seen seenResource) bool { return strings.Contains(seen.ready().Message, "no artifact") })
		_, digest = server.publish(n, "GitRepository", files("1"))
		testrig.Equal(t, "the revision", n.await("a", apiv1.NoDriftReason).Status.LastAppliedRevision, "main@"+digest)
	})

	n.step("a new artifact is planned at once, is downloaded once, and changes the ID of no other plan", func(t *testing.T) {
		n.add("b", "{sourceRef: {kind: GitRepository, name: fleet}, path: clusters/b}")
		plan := n.awaitNewPlan("b", "")
		path, digest = server.publish(n, "GitRepository", files("2"))
		n.awaitValue("a", "2")
		seen := n.awaitThat("b", "to be planned", func(seen seenResource) bool { return seen.Status.LastPlannedRevision == "main@"+digest })
		testrig.Equal(t, "the plan's ID", seen.Status.Plan.ID, plan.ID)
		testrig.Equal(t, "the downloads", server.count(), 2)
	})

	n.step("an artifact must have its digest", func(t *testing.T) {
		server.announce(n, "GitRepository", path, "sha256:"+strings.Repeat("0", 64))
		testrig.Contains(t, n.await("a", apiv1.SourceFailedReason).ready().Message, "does not have the digest")
	})

	n.step("another namespace's artifact is out of reach, even with its address and its digest", func(t *testing.T) {
		other := newTenant(t, n.plane)
		other.addFluxSource("GitRepository")
		other.add("a", "{sourceRef: {kind: GitRepository, name: fleet}, path: clusters/a}")
		other.change("a", "metadata: {labels: {tenant: "+n.name+"}}")
		server.announce(other, "GitRepository", path, digest)
		other.awaitThat("a", "to be refused", func(seen seenResource) bool { return strings.Contains(seen.ready().Message, "is not in") })
		server.announce(other, "GitRepository", strings.Replace(path, n.name, other.name, 1), digest)
		seen := other.awaitThat("a", "to find none", func(seen seenResource) bool { return strings.Contains(seen.ready().Message, "404") })
		testrig.Equal(t, "the plan", seen.Status.Plan, nil)
	})

	for _, kind := range []string{"OCIRepository", "Bucket"} {
		n.step(kind, func(*testing.T) {
			n.addFluxSource(kind)
			server.publish(n, kind, files(kind))
			n.change("a", "spec: {sourceRef: {kind: "+kind+"}}")
			n.awaitValue("a", kind)
		})
	}
}

func checkTenants(n *tenant) {
	const role = "arn:aws:iam::111122223333:role/planner"
	owner := newTenant(n.t, n.plane)
	r := n.startReplica("--allow-role=" + owner.name + "=" + role)
	owner.setSecret("theirs", map[string]string{"kubeconfig": owner.loginTo(owner.gate.server)})
	owner.setInput("theirs")
	owner.add("theirs", "credentials: {role: "+role+", secretRefs: [{name: theirs}]}")
	owner.change("theirs", "metadata: {labels: {tenant: "+n.name+"}}")
	owner.await("theirs", apiv1.NoDriftReason)

	// The same process has just used all of these for their own namespace.
	for _, c := range []struct{ name, more, spec, reason, message string }{
		{"secret", "credentials: {secretRefs: [{name: theirs}]}", n.specOf("secret"), apiv1.CredentialsFailedReason, "not found"},
		{"source", "sourceRef: {name: theirs-input}", n.specOf("source"), apiv1.SourceFailedReason, "not found"},
		{"role", "credentials: {role: " + role + "}", n.specOf("role"), apiv1.RoleNotAllowedReason, "--allow-role " + n.name},
		{"no-login", "credentials: {secretRefs: []}", n.specOf("no-login"), apiv1.PlanFailedReason, "key kubeconfig"},
		{"path", "path: ../cluster.yaml", n.specOf("path"), apiv1.InvalidInputReason, "does not stay inside the source"},
		{"local", "", printedStarter(n), apiv1.InvalidInputReason, "refuses the local provider"},
	} {
		n.step(c.name, func(t *testing.T) {
			n.setSpec(c.name, c.spec)
			n.add(c.name, c.more)
			seen := n.await(c.name, c.reason)
			testrig.Contains(t, seen.ready().Message, c.message)
			testrig.Equal(t, "the plan", seen.Status.Plan, nil)
		})
	}

	n.step("a reference cannot name a namespace", func(t *testing.T) {
		for _, change := range []string{
			"spec: {sourceRef: {name: " + owner.name + "/theirs-input}}",
			"spec: {credentials: {secretRefs: [{name: ../" + owner.name + "/secrets/theirs}]}}",
		} {
			output, err := n.plane.Try("patch", "-n", n.name, "plc/secret", "--type=merge", "--patch", change)
			testrig.Fails(t, err)
			testrig.Contains(t, output, "should match")
		}
	})

	n.step("a server that repeats a credential does not get it published", func(t *testing.T) {
		server := startHTTP2(t, func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "cannot accept "+r.Header.Get("Authorization"), http.StatusForbidden)
		})
		n.setSecret("echo", map[string]string{"kubeconfig": n.loginTo(server)})
		n.setInput("echo")
		n.add("echo", "credentials: {secretRefs: [{name: echo}]}")
		testrig.Contains(t, n.await("echo", apiv1.PlanFailedReason).ready().Message, "cannot accept Bearer")
		waitFor(t, "its Event", func() (string, bool) {
			return "", strings.Contains(n.kubectl("get", "events", "-n", n.name), "cannot accept")
		})
		testrig.Lacks(t, n.published()+r.log(), n.plane.Config.BearerToken)
	})
}

func printedStarter(n *tenant) string { return n.ok("init", "--out", "-") }
