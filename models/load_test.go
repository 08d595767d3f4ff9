package models_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testrig"
	"github.com/planner/planner/models"
)

const sound = `apiVersion: planner/v1
kind: Cluster
metadata:
  name: demo
spec:
  provider:
    local: {egress: false}
  kubernetes:
    version: 1.34.3
  nodeGroups:
    - name: control
      role: control-plane
    - name: workers
`

func load(spec string) (*models.Cluster, error) {
	return models.Load([]models.Source{{Name: "c.yaml", Data: []byte(spec)}})
}

func TestEachMistakeIsOneErrorWithItsLine(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(sound, from, to, 1) }
	group := func(line string) string { return sound + "      " + line + "\n" }
	spec := func(line string) string { return sound + "  " + line + "\n" }
	for _, c := range []struct {
		spec string
		line int
		want string
	}{
		{edit("planner/v1", "planner/v2"), 1, `did you mean "planner/v1"?`},
		{edit("demo", "Demo_1"), 4, "cannot be a name"},
		{edit("demo", "../up"), 4, "cannot be a name"},
		{edit("local: {egress: false}", "aws: {}"), 7, "does not have the aws provider"},
		{edit("local:", "locl:"), 7, `did you mean "local"?`},
		{edit("false", "maybe"), 7, "expected true or false"},
		{edit("egress: false", "apiPort: 70000"), 7, "from 0 to 65535"},
		{edit("1.34.3", "1.30"), 9, `"1.30" is not a full version`},
		{edit("1.34.3", "1.30.1"), 9, "too old"},
		{edit("version:", "vrsion:"), 9, `did you mean "version"?`},
		{edit("role: control-plane", "role: controlplane"), 12, `did you mean "control-plane"?`},
		{edit("role: control-plane", "count: 1"), 10, "`role: control-plane` is required"},
		{edit("    version", "\tversion"), 9, "indented with a tab"},
		{group("name: again"), 14, `duplicate key "name", first given on line 13`},
		{group("count: -1"), 14, "not between"},
		{group("count:"), 14, "found nothing"},
		{group("count: 1.5"), 14, "expected a whole number"},
		{group("count: 010"), 14, "expected a whole number"},
		{group("count: !env N"), 14, "the YAML tag !env"},
		{group("count: 300"), 10, "do not fit"},
		{group("role: control-plane"), 14, "one control-plane group"},
		{group("labels: [a]"), 14, "expected a mapping"},
		{group(`labels: {"a b": c}`), 14, "cannot be a label's name"},
		{group("taints: [a:Never]"), 14, "NoSchedule, PreferNoSchedule or NoExecute"},
		{group("kubelet: {maxPod: 3}"), 14, `did you mean "maxPods"?`},
		{group("kubelet: {maxPods: 300}"), 14, "do not fit"},
		{group("kubelet: {syncFrequency: soon}"), 14, "a duration"},
		{group("kubelet: {cgroupDriver: cgroupfs}"), 14, "planner sets this"},
		{group("userData: [{name: a, content: ls}]"), 14, "#!/bin/sh"},
		{group(`userData: [{name: a, content: "#!/bin/sh\r\n"}]`), 14, "CRLF"},
		{group(`userData: [{name: "a\nb", content: "#!/bin/sh"}]`), 14, "cannot name a part"},
		{group("userData: [{name: a, type: text/cloud-config, content: '- x'}]"), 14, "must be a YAML mapping"},
		{spec("network: {cidr: 10.0.0.1/24}"), 14, "did you mean 10.0.0.0/24?"},
		{spec("network: {cidr: 10.244.0.0/24}"), 14, "overlaps spec.network.podCIDR 10.244.0.0/16 (the default)"},
		{spec("network: {cidr: 'fd00::/64'}"), 14, "only IPv4"},
		{spec("network: {cidr: 169.254.0.0/24}"), 14, "reserved range"},
		{spec("store: s3://bucket"), 14, "not a folder"},
		{sound + "---\n" + sound, 15, "a second Cluster; the first is at c.yaml:1"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := load(c.spec)
			testrig.Fails(t, err, fmt.Sprintf("c.yaml:%d:", c.line), c.want)
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("want one error, got:\n%v", err)
			}
		})
	}
}

func TestTheFieldDecidesWhatAScalarIs(t *testing.T) {
	cluster, err := load("\ufeff" + strings.ReplaceAll(sound+`      count: "2"
      labels: &labels {version: 1.30, id: 007, answer: no, empty: }
    - {name: more, labels: {<<: *labels, id: 8}}
`, "\n", "\r\n"))
	testrig.Must(t, err)
	testrig.Equal(t, "the count", *cluster.Spec.NodeGroups[1].Count, 2)
	testrig.Equal(t, "the labels", cluster.Spec.NodeGroups[1].Labels, map[string]string{"version": "1.30", "id": "007", "answer": "no", "empty": ""})
	testrig.Equal(t, "the merged labels", cluster.Spec.NodeGroups[2].Labels, map[string]string{"version": "1.30", "id": "8", "answer": "no", "empty": ""})
}

func TestAnAliasCannotExpandWithoutEnd(t *testing.T) {
	_, err := load(sound + "      labels: &self {<<: *self}\n")
	testrig.Fails(t, err, "c.yaml:14:", "expands past the limit")
}

func FuzzLoad(f *testing.F) {
	f.Add(sound + "      kubelet: {maxPods: 3, evictionHard: {a: b}}\n  network: {podCIDR: 10.1.0.0/16}\n")
	f.Fuzz(func(t *testing.T, spec string) {
		if _, err := load(spec); err != nil && !strings.HasPrefix(err.Error(), "c.yaml:") {
			t.Fatalf("the error names no file: %v", err)
		}
	})
}
