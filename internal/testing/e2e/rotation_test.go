//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

const encryptingSpec = `
  provider: {local: {egress: false}}
  kubernetes: {version: 1.34.3, encryptSecrets: true}
  nodeGroups:
    - {name: control, role: control-plane, kubelet: {maxPods: 64}}
`

func TestASnapshotOutlivesItsEncryptionKey(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, encryptingSpec)
	c.converge()
	// The large one spans many of the database's pages.
	secrets := map[string]string{"small": rand.Text(), "large": strings.Repeat(rand.Text(), 20_000)}
	for name, value := range secrets {
		c.write(name, value)
		c.kubectl("create", "secret", "generic", name, "--from-file=value="+c.path(name))
	}
	snapshot := strings.TrimSpace(c.ok("snapshot"))
	c.kubectl("delete", "secret", "small")
	keyFiles := func() []os.DirEntry {
		entries, err := os.ReadDir(c.path("store", c.name, "secrets", "secrets-encryption"))
		testrig.Must(c.t, err)
		return entries
	}
	oldKey := strings.TrimSpace(c.ssh("control-1", `grep -oE '"name":"[0-9a-f]+"' /etc/planner/apiserver/encryption.json`))
	oldKeyFile := keyFiles()[0].Name()
	refusesAnEdit := func(t *testing.T, want string, flags ...string) {
		before := c.pids()
		c.edit("maxPods: 64", "maxPods: 32")
		plan := c.ok("plan")
		testrig.Contains(t, c.refused(append([]string{"rotate", "secrets-encryption", "--yes"}, flags...)...), want, "Nothing was changed")
		testrig.Equal(t, "the plan", c.ok("plan"), plan)
		testrig.Equal(t, "the machines", c.pids(), before)
		c.edit("maxPods: 32", "maxPods: 64")
	}

	c.step("an edit that has not been applied is refused", func(t *testing.T) {
		refusesAnEdit(t, "the plan is not empty")
	})
	c.step("so is one that follows a kill", func(t *testing.T) {
		c.killAt("saved the snapshot", "rotate", "secrets-encryption", "--to", "trust")
		refusesAnEdit(t, "the input has been edited since", "--to", "distrust")
		refusesAnEdit(t, "the input has been edited since", "--undo")
	})
	c.step("the stage is finished, and at the end the old key is gone", func(t *testing.T) {
		c.edit("spec:", "# A comment is no edit.\nspec:")
		c.ok("rotate", "secrets-encryption", "--to", "distrust", "--yes")
		c.ok("plan", "--detailed-exitcode")
		if files := keyFiles(); len(files) != 1 || files[0].Name() == oldKeyFile {
			t.Fatalf("the store has the keys %v", files)
		}
	})
	c.step("the first snapshot's Secrets can be read after a restore", func(t *testing.T) {
		c.lose("control-1")
		c.ok("restore", snapshot, "--yes", "--allow-delete")
		c.converge()
		testrig.Lacks(t, c.ssh("control-1", "cat /etc/planner/apiserver/encryption.json"), oldKey)
		for name, value := range secrets {
			if c.get("{.data.value}", "secret", name) != base64.StdEncoding.EncodeToString([]byte(value)) {
				t.Errorf("the Secret %s has another value", name)
			}
		}
	})
}

func TestASnapshotOutlivesItsCA(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, encryptingSpec)
	c.converge()
	snapshot := strings.TrimSpace(c.ok("snapshot"))
	c.ok("rotate", "kubernetes-ca", "--to", "distrust", "--yes")
	c.lose("control-1")
	c.ok("restore", snapshot, "--yes", "--allow-delete")
	c.converge()
	c.kubectl("rollout", "status", "-n", "kube-system", "deployment/coredns", "--timeout=90s")
	testrig.Lacks(t, c.kubectl("logs", "-n", "kube-system", "daemonset/kube-proxy"), "x509")
}

// TestTimeOfAFullRotation takes the cluster's CA through every stage, with the first release and with this build in turn.
// Each build has a cluster of its own making, since machines keep the nodeup that they were pinned to. It sets no limit.
func TestTimeOfAFullRotation(t *testing.T) {
	testrig.Soak(t)
	for _, build := range []string{firstRelease, "this build"} {
		t.Run(build, func(t *testing.T) {
			c := newCluster(t, `
  provider: {local: {egress: false}}
  kubernetes: {version: 1.34.3, encryptSecrets: true}
  nodeGroups:
    - {name: control, role: control-plane}
    - {name: workers}
`)
			if build == firstRelease {
				c.program = buildRelease(t, firstRelease)
			}
			c.converge()
			// The first release's apply ends before CoreDNS is up, and the first drain would wait for that.
			c.kubectl("rollout", "status", "-n", "kube-system", "deployment/coredns", "--timeout=3m")

			began := time.Now()
			_, progress, err := c.run("rotate", "kubernetes-ca", "--to", "distrust", "--yes", "--verbose")
			took := time.Since(began).Round(time.Second)
			t.Log(progress)
			testrig.Must(t, err)
			c.ok("plan", "--detailed-exitcode")
			t.Logf("%s: the rotation took %v", build, took)
		})
	}
}
