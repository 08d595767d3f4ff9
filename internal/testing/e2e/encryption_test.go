//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const secretsPrefix = "/registry/secrets/"

// storedSecrets returns the bytes that etcd has for each Secret, by namespace and name.
func (c *cluster) storedSecrets() map[string][]byte {
	c.t.Helper()
	encode := func(key string) string { return base64.StdEncoding.EncodeToString([]byte(key)) }
	request := fmt.Sprintf(`'{"key": %q, "range_end": %q}'`, encode(secretsPrefix), encode(secretsPrefix+"\xff"))
	command := strings.NewReplacer("{}", request, "cluster/member/list", "kv/range").Replace(listEtcdMembers)
	var answer struct {
		Pairs []struct{ Key, Value []byte } `json:"kvs"`
	}
	testrig.Must(c.t, json.Unmarshal([]byte(c.ssh("control-1", command)), &answer))
	stored := map[string][]byte{}
	for _, pair := range answer.Pairs {
		stored[strings.TrimPrefix(string(pair.Key), secretsPrefix)] = pair.Value
	}
	return stored
}

// expectEncrypted checks that etcd has a Secret of the default namespace, and has no Secret plain.
func (c *cluster) expectEncrypted(name string) {
	c.t.Helper()
	stored := c.storedSecrets()
	if stored["default/"+name] == nil {
		c.t.Fatalf("etcd lacks the Secret %s", name)
	}
	for key, value := range stored {
		if !bytes.HasPrefix(value, []byte("k8s:enc:secretbox:v1:")) || bytes.Contains(value, []byte("hidden-words")) {
			c.t.Errorf("etcd has the Secret %s plain", key)
		}
	}
}

func TestARunningClusterTurnsEncryptionOn(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, `
  provider: {local: {egress: false}}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane}
`)
	c.program = buildRelease(t, firstRelease)
	c.ok("apply", "--yes")
	c.ok("kubeconfig", "--out", "kubeconfig")
	c.program = ""
	c.kubectl("create", "secret", "generic", "old", "--from-literal=a=hidden-words")
	snapshot := strings.TrimSpace(c.ok("snapshot"))
	expectReadable := func(t *testing.T, name string) {
		testrig.Equal(t, "the Secret", c.get("{.data.a}", "secret", name), base64.StdEncoding.EncodeToString([]byte("hidden-words")))
	}

	c.step("the default waits for an upgrade", func(t *testing.T) {
		c.ok("plan", "--detailed-exitcode")
		testrig.Contains(t, c.transcript.String(), "encrypting Secrets waits for `planner apply --upgrade`")
		testrig.Contains(t, string(c.storedSecrets()["default/old"]), "hidden-words")
	})
	c.step("nothing is encrypted while a control plane lacks the key", func(t *testing.T) {
		c.edit("1.34.3", "1.34.3, encryptSecrets: true")
		c.killAt("control-2 has joined", "apply")
		testrig.Lacks(t, c.ok("plan"), `"writing"`)
		const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://127.0.0.1:6443 "
		c.ssh("control-2", kubectl+"create secret generic between --from-literal=a=hidden-words")
		testrig.Contains(t, string(c.storedSecrets()["default/between"]), "hidden-words")
	})
	c.step("the next apply takes every stage", func(t *testing.T) {
		testrig.Contains(t, c.converge(), `"reading" -> "writing"`, `"writing" -> "encrypted"`, "~ StoredSecrets/all")
		c.expectEncrypted("old")
		expectReadable(t, "old")
		expectReadable(t, "between")
	})
	c.step("it cannot be turned off", func(t *testing.T) {
		c.edit("encryptSecrets: true", "encryptSecrets: false")
		testrig.Contains(t, c.refused("apply", "--yes", "--allow-delete"), "encryptSecrets cannot be turned off")
		c.edit(", encryptSecrets: false", "")
		c.ok("plan", "--detailed-exitcode")
	})
	c.step("a snapshot from before is restored, and its Secrets are encrypted", func(t *testing.T) {
		c.lose("control-1")
		testrig.Contains(t, c.ok("restore", snapshot, "--yes", "--allow-delete"), "~ StoredSecrets/all")
		c.ok("plan", "--detailed-exitcode")
		c.expectEncrypted("old")
		expectReadable(t, "old")
	})
}

func TestTurningEncryptionOnOnAWS(t *testing.T) {
	testrig.Soak(t)
	c := newRunningCluster(t, "1.34.3, encryptSecrets: false", `
    - {name: control, role: control-plane, machineType: TYPE}
    - {name: workers, count: 1, machineType: TYPE}`)
	workers := c.instances("workers")
	c.edit("encryptSecrets: false", "encryptSecrets: true")
	testrig.Contains(t, c.drive("", "apply"), `"reading" -> "writing"`, `"writing" -> "encrypted"`, "~ StoredSecrets/all")
	testrig.Equal(t, "the new workers", len(newAmong(c.instances("workers"), workers)), 0)
	c.expectSecret()
	c.kubectl("-n", "kube-system", "get", "configmap", "planner-secrets-encrypted")
}
