package cli_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/planner/planner/internal/cli"
	"github.com/planner/planner/internal/testing/testrig"
)

// A sample is a plain file, and edits that must not change its plan.
type sample struct {
	text string
	// loose and merged are pairs of old and new text.
	loose, merged []string
	// shows is in its plan.
	shows []string
}

const script = `"#!/bin/sh\necho one\n"`

var samples = map[string]sample{
	"planner": {
		text: `apiVersion: planner/v1
kind: Cluster
metadata: {name: forms}
spec:
  provider: {local: {}}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, labels: {flag: "true", agent: "007", release: "1.30"}}
    - name: workers
      count: 2
      labels: {flag: "true", agent: "007", release: "1.30"}
      userData: [{name: hello, content: ` + script + `}]
      kubelet:
        maxPods: 64
        providerID: |
          café/😀
`,
		loose: []string{"1.34.3", "v1.34.3", "count: 2", `count: "2"`, "maxPods: 64", `maxPods: "64"`},
		merged: []string{
			"control-plane, labels: {", "control-plane, labels: &both {",
			`      labels: {flag: "true", agent: "007", release: "1.30"}`, "      labels: {<<: *both}",
			"kind: Cluster", "<<: {kind: Cluster}",
		},
		shows: []string{"café/😀"},
	},
	"kops": {
		text: `apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: forms.example.com}
spec:
  cloudProvider: aws
  kubernetesVersion: 1.34.3
  networkCIDR: 10.8.0.0/16
  networking: {cilium: {}}
  kubernetesApiAccess: [203.0.113.0/24]
  cloudLabels: {flag: "true", agent: "007", release: "1.30"}
  subnets: [{name: a, type: Public, zone: eu-west-1a, cidr: 10.8.0.0/19}]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control}
spec: {role: ControlPlane, machineType: m7i.large, subnets: [a]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: workers}
spec:
  role: Node
  machineType: m7i.large
  minSize: 2
  nodeLabels: {flag: "true", agent: "007", release: "1.30"}
  additionalUserData: [{name: hello, type: text/x-shellscript, content: ` + script + `}]
`,
		loose: []string{"1.34.3", "v1.34.3", "minSize: 2", `minSize: "2"`},
		merged: []string{
			"  role: Node\n  machineType: m7i.large", "  <<: [{role: Node}, {role: Bastion, machineType: m7i.large}]",
			"cloudLabels: {", "cloudLabels: &both {",
			`nodeLabels: {flag: "true", agent: "007", release: "1.30"}`, "nodeLabels: *both",
		},
	},
	"eksctl": {
		text: `apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: forms, region: eu-west-1, version: "1.34"}
managedNodeGroups:
  - {name: first, instanceType: m7i.large, labels: {flag: "true", agent: "007", release: "1.30"}}
  - name: workers
    instanceType: m7i.large
    desiredCapacity: 2
    preBootstrapCommands: ["echo one\necho two\n"]
`,
		loose:  []string{`"1.34"`, "1.34", "desiredCapacity: 2", `desiredCapacity: "2"`},
		merged: []string{"- {name: first,", "- &first {name: first,", "    instanceType: m7i.large\n", "    <<: *first\n    labels: {}\n"},
	},
	"Flux": {
		text: `apiVersion: planner/v1
kind: Cluster
metadata: {name: forms}
spec: {provider: {existing: {}}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: fleet, namespace: flux-system, labels: {flag: "true", agent: "007", release: "1.30"}}
spec: {url: "https://git.example/fleet", interval: 1m}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  interval: 10m
  prune: true
  sourceRef: {kind: GitRepository, name: fleet}
  postBuild:
    substitute: {flag: "true", agent: "007", release: "1.30"}
`,
		loose:  []string{"prune: true", `prune: "true"`},
		merged: []string{"  interval: 10m\n  prune: true", "  <<: {interval: 10m, prune: false}\n  prune: true"},
	},
}

func planOf(t *testing.T, text string) (stdout, stderr string) {
	t.Chdir(t.TempDir())
	testrig.Must(t, os.WriteFile("cluster.yaml", []byte(text), 0o600))
	var out, errOut strings.Builder
	cli.Run(t.Context(), []string{"plan", "--offline", "--verbose"}, nil, &out, &errOut)
	return out.String(), errOut.String()
}

func edited(t *testing.T, text string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		testrig.Contains(t, text, pairs[i])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// asJSON returns each document with tabs, and with every escape that JSON has and YAML lacks.
func asJSON(t *testing.T, text string) (documents []string) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document any // whatever YAML holds
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents
		}
		data, err := json.MarshalIndent(document, "", "\t")
		testrig.Must(t, err)
		documents = append(documents, strings.NewReplacer("/", `\/`, "😀", `\ud83d\ude00`).Replace(string(data)))
	}
}

func TestFilesAsPeopleSaveThemGiveTheSamePlan(t *testing.T) {
	for name, s := range samples {
		t.Run(name, func(t *testing.T) {
			want, stderr := planOf(t, s.text)
			testrig.Lacks(t, stderr, "Error")
			testrig.Contains(t, want, append(s.shows, `"true"`, `"007"`, `"1.30"`)...)
			crlf := strings.ReplaceAll(s.text, "\n", "\r\n")
			encoded := func(e encoding.Encoding) string {
				text, err := e.NewEncoder().String(crlf)
				testrig.Must(t, err)
				return text
			}
			for form, text := range map[string]string{
				"CRLF":               crlf,
				"byte order marks":   "\ufeff" + strings.ReplaceAll(s.text, "\n---\n", "\n\ufeff---\n"),
				"UTF-16":             encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
				"UTF-16, big-endian": encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
				"empty documents":    "---\n---\n# only a comment\n---\n" + s.text + "...\n---\n",
				"no last line break": strings.TrimSuffix(s.text+"# the end\n", "\n"),
				"anchors and merges": edited(t, s.text, s.merged...),
				"JSON":               strings.Join(asJSON(t, s.text), "\n"),
				"a JSON array":       "[" + strings.Join(asJSON(t, s.text), ",") + "]",
				"a List":             `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(asJSON(t, s.text), ",") + "]}",
				"unquoted text":      edited(t, s.text, `"true"`, "true", `"007"`, "007", `"1.30"`, "1.30"),
				"loose scalars":      edited(t, s.text, s.loose...),
				"a script with CRLF": strings.NewReplacer(
					`sh\necho one\n`, `sh\r\necho one\r\n`,
					`one\necho two\n`, `one\r\necho two\r\n`,
				).Replace(s.text),
			} {
				got, stderr := planOf(t, text)
				testrig.Lacks(t, form+": "+stderr, "Error")
				testrig.Equal(t, "the plan, with "+form, got, want)
			}
		})
	}
}

func TestMistakesOfFormAreNamed(t *testing.T) {
	laughs := "  a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := byte('1'); i <= '9'; i++ {
		laughs += "  a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 9) + "]\n"
	}
	const object = "---\napiVersion: shop.example/v1\nkind: Widget\nmetadata: {name: a, namespace: b}\nspec:\n"
	for name, s := range samples {
		for _, c := range [][2]string{
			{
				strings.Replace(s.text, "metadata:", "kind: Cluster\nmetadata:", 1),
				`cluster.yaml:3:1: duplicate key "kind", first given on line 2`,
			},
			{"# a comment\nmetadata:\n\tname: a\n" + s.text, "cluster.yaml:3: this line is indented with a tab"},
			{"\n# caf\xe9\n" + s.text, "cluster.yaml:2: this line is neither UTF-8 nor UTF-16"},
			{
				strings.Join(strings.Split(s.text, ""), "\x00"),
				"cluster.yaml:1: this line is neither UTF-8 nor UTF-16 with a byte order mark",
			},
			{s.text + object + "  a: " + strings.Repeat("[", 20_000), "past the limit of 200 levels"},
			{s.text + object + "  a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "200 levels"},
			{s.text + object + "  a: [" + strings.Repeat("1,", 600_000) + "]", "past the limit of about 500000 values"},
		} {
			stdout, stderr := planOf(t, c[0])
			testrig.Contains(t, name+stdout+": "+stderr, name+": Error", c[1])
		}
	}
	_, stderr := planOf(t, samples["Flux"].text+object+laughs)
	testrig.Contains(t, stderr, "is an alias repeating itself?")
	_, stderr = planOf(t, samples["Flux"].text+object+"  a: &a "+strings.Repeat("<", 30_000)+"\n  b: ["+strings.Repeat("*a,", 2000)+"]")
	testrig.Contains(t, stderr, "is an alias repeating itself?")
	const list = "---\napiVersion: v1\nkind: List\nitems: []\n"
	_, stderr = planOf(t, samples["Flux"].text+list+"items: []\n"+list+"itemz: []\n")
	testrig.Contains(t, stderr, `duplicate key "items"`, `unknown field "itemz"`)
	_, stderr = planOf(t, edited(t, samples["eksctl"].text, `"1.34"`, "1.30"))
	testrig.Contains(t, stderr, "1.30")
	_, stderr = planOf(t, string(bytes.Repeat([]byte("#"), 33<<20)))
	testrig.Contains(t, stderr, "larger than the limit of 32 MiB")
}

func TestNothingInAnObjectChangesUnannounced(t *testing.T) {
	const object = "---\napiVersion: shop.example/v1\nkind: AllowList\nmetadata: {name: a, namespace: b}\nitems: []\n"
	stdout, stderr := planOf(t, samples["Flux"].text+object+"spec: {tag: 1.30, agent: 010, ratio: 0.5, defaultMode: 0644}")
	testrig.Contains(t, stdout+stderr,
		"AllowList.shop.example/b/a", "cluster.yaml:25:13: spec.tag: YAML reads 1.30 as the number 1.3", "reads 010 as the number 8")
	testrig.Lacks(t, stdout+stderr, "reads 0.5", "reads 0644")

	const secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: b}, stringData: {pin: 0071}}"
	stdout, stderr = planOf(t, samples["Flux"].text+secret)
	testrig.Lacks(t, stdout+stderr, "0071")

	documents := asJSON(t, samples["Flux"].text+object+"spec: {text: BREAK}")
	stdout, _ = planOf(t, strings.Replace(strings.Join(documents, "\n"), "BREAK", "a\u0085b\u2028 c", 1))
	testrig.Contains(t, stdout, `a\u0085b\u2028 c`)
}
