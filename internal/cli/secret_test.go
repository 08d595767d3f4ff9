package cli_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/planner/planner/internal/testing/testrig"
)

const (
	plantedWord, plantedNumber = "hunter2", "0736251"
	specOfExisting             = "{apiVersion: planner/v1, kind: Cluster, metadata: {name: demo}, spec: {provider: {existing: {}}}}\n"
)

// keyLine is all that a plan may show of a Secret's data. A part of a value that YAML reads as a key of its own is a key.
var keyLine = regexp.MustCompile(`(?m)^ +data\.\w+ += \(sensitive\)$`)

// secretMark is what a document must keep of a Secret to be told from another object: nearly its kind, or a field for its values.
var secretMark = regexp.MustCompile(`(?m)^(kind: (?i:secrets?|secert)$|(data|stringData):\s)`)

// plantedValues are passwords as people paste them, without the quotes that YAML would need.
var plantedValues = []string{
	"W", "!W", "!!W", "!W x", "!<W> x", "!W!x y", "*W", "&W", "&W x", "@W", "%W", "`W", "|W", ">W", "'W", `"W`, `"\W"`,
	"{W}", "{W, W}", "{W: 1.50}",
	"[W]", "[N]", "x, W", "x,W: N", "x: W", "W: x", "W: !x", "? W", "- W", "x #W", "W\tx", "N", "N.10",
	"!!int W", "!!binary W", "<<: W", "{<<: W}",
	"x\nW", "x\n  W: x", "x\nW: x", "x\nW: x\nW: y", "|\n    x\nW", "x\n---\nW", "x\n---\nW: N", "x\n---\n- W", "x\n...\nW",
}

// drawSecret returns the lines of a Secret, which may have a wrong apiVersion, kind or field.
func drawSecret(t *rapid.T) []string {
	mostly := func(right string, wrong ...string) string {
		if rapid.IntRange(0, 3).Draw(t, "mistake in "+right) < 3 {
			return right
		}
		return rapid.SampledFrom(wrong).Draw(t, "in its place")
	}
	value := rapid.SampledFrom(plantedValues).Draw(t, "value")
	value = strings.NewReplacer("W", plantedWord, "N", plantedNumber).Replace(mostly(value, "W"))
	if rapid.Bool().Draw(t, "plain") {
		value = plantedWord
	}
	lines := []string{
		"apiVersion: " + mostly("v1", "core/v1", "V1", "v2", "v1beta1", "apps/v1", "core.k8s.io/v1", "kubernetes.io/v1", "planner/v1", ""),
		"kind: " + mostly("Secret", "secret", "Secrets", "Secert", "SECRET", "Password", "Opaque", "SecretList", ""),
		"metadata:", "  name: login",
	}
	field := mostly("stringData", "data", "data", "stringdata", "string_data", "Data", "spec", "type", "immutable")
	if !strings.HasSuffix(lines[0], " v1") && !strings.Contains(strings.ToLower(lines[1]), "sec") {
		lines[1] = "kind: Secret"
	}
	if rapid.Bool().Draw(t, "flow style") {
		return append(lines, strings.Split(fmt.Sprintf("%s: {user: admin, password: %s}", field, value), "\n")...)
	}
	return append(lines, strings.Split(fmt.Sprintf("%s:\n  user: admin\n  password: %s", field, value), "\n")...)
}

// slip moves, repeats or drops some lines.
func slip(t *rapid.T, lines []string) []string {
	first := rapid.IntRange(0, len(lines)-1).Draw(t, "first line")
	last := rapid.SampledFrom([]int{first, len(lines) - 1}).Draw(t, "last line")
	how := rapid.SampledFrom([]string{"none", "none", "indent", "outdent", "repeat", "drop", "lose a space"}).Draw(t, "slip")
	var slipped []string
	for i, line := range lines {
		switch {
		case i < first || i > last || how == "none":
			slipped = append(slipped, line)
		case how == "indent":
			slipped = append(slipped, "  "+line)
		case how == "outdent":
			slipped = append(slipped, strings.TrimPrefix(line, "  "))
		case how == "repeat":
			slipped = append(slipped, line, line)
		case how == "lose a space":
			slipped = append(slipped, strings.Replace(line, ": ", ":", 1))
		}
	}
	return slipped
}

func TestNoMistakeInASecretPrintsItsValue(t *testing.T) {
	const secretsInACase = 30
	planned := 0
	testrig.Property(t, func(rt *rapid.T) {
		for range secretsInACase {
			lines := slip(rt, drawSecret(rt))
			secret, item := strings.Join(lines, "\n")+"\n", "- "+strings.Join(lines, "\n  ")+"\n"
			if !secretMark.MatchString(secret) {
				continue
			}
			input := rapid.SampledFrom([]string{
				specOfExisting + "---\n" + secret,
				specOfExisting + "---\n" + secret,
				specOfExisting + "---\napiVersion: v1\nkind: List\nitems:\n" + item,
				specOfExisting + "---\napiVersion: v1\nkind: List\nmetadata: {name: all}\nitems:\n" + item,
				specOfExisting + "---\napiVersion: v1\nkind: Lists\nmetadata: {name: all}\nitems:\n" + item,
				specOfExisting + "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: joined}\n" + secret,
				secret,
			}).Draw(rt, "input")
			stdout, stderr, status := planner(t, input, "plan", "--offline", "--verbose", "-f", "-")
			if status == 0 {
				planned++
			}
			encoded := base64.RawStdEncoding.EncodeToString([]byte(plantedWord))[:8]
			testrig.Lacks(rt, keyLine.ReplaceAllString(stdout, "")+stderr, plantedWord, plantedNumber[1:], encoded)
		}
	})
	if planned == 0 {
		t.Error("no Secret got as far as a plan")
	}
}

func TestAnOperatorsKindSecretIsAnOrdinaryObject(t *testing.T) {
	const secret = "{apiVersion: vault.example/v1, kind: Secret, metadata: {name: a, namespace: b}, spec: {path: kv/a}}"
	stdout, stderr, _ := planner(t, specOfExisting+"---\n"+secret, "plan", "--offline", "-f", "-")
	testrig.Contains(t, stdout+stderr, "Secret.vault.example/b/a", "kv/a")
}
