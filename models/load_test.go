package models_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/aws"
	"github.com/planner/planner/models/eks"
	"github.com/planner/planner/models/existing"
	"github.com/planner/planner/models/hetzner"
	"github.com/planner/planner/models/local"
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

const onExisting = "apiVersion: planner/v1\nkind: Cluster\nmetadata: {name: demo}\nspec:\n  provider: {existing: {}}\n"

func load(spec string) (*models.Cluster, error) {
	loader := models.Loader{Providers: []models.Rules{local.Rules{}, existing.Rules{}, aws.Rules{}, eks.Rules{}, hetzner.Rules{}}}
	return loader.Load([]models.Source{{Name: "c.yaml", Data: []byte(spec)}})
}

func TestEachMistakeIsOneErrorWithItsLine(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(sound, from, to, 1) }
	group := func(line string) string { return sound + "      " + line + "\n" }
	spec := func(line string) string { return sound + "  " + line + "\n" }
	kubernetes := func(line string) string { return edit("    version:", "    "+line+"\n    version:") }
	addon := func(fields string) string { return spec("addons: [{name: a, " + fields + "}]") }
	flux := func(source, paths string) string { return spec("flux: {source: " + source + ", paths: " + paths + "}") }
	object := func(text string) string { return sound + "---\n" + text + "\n" }
	kustomization := func(name, more string) string {
		return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: " + name + "}, " +
			"spec: {interval: 1h, sourceRef: {kind: Bucket, name: b}, " + more + "}}"
	}
	const git, configMap = `{git: {url: "https://a.test/b"}}`, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}"
	for _, c := range []struct {
		spec string
		line int
		want string
	}{
		{edit("planner/v1", "planner/v2"), 1, `did you mean "planner/v1"?`},
		{edit("demo", "Demo_1"), 4, "cannot be a name"},
		{edit("demo", "../up"), 4, "cannot be a name"},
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
		{group("count: !env N"), 14, "that YAML tag means nothing here"},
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
		{group(`userData: [{name: a, content: "#!/bin/sh\r"}]`), 14, "carriage return"},
		{group(`userData: [{name: "a\nb", content: "#!/bin/sh"}]`), 14, "cannot name a part"},
		{group("userData: [{name: a, type: text/cloud-config, content: '- x'}]"), 14, "must be a YAML mapping"},
		{spec("network: {cidr: 10.0.0.1/24}"), 14, "did you mean 10.0.0.0/24?"},
		{spec("network: {cidr: 10.244.0.0/24}"), 14, "overlaps spec.network.podCIDR 10.244.0.0/16 (the default)"},
		{spec("network: {cidr: 'fd00::/64'}"), 14, "only IPv4"},
		{spec("network: {cidr: 169.254.0.0/24}"), 14, "reserved range"},
		{spec("store: gs://bucket"), 14, "neither a folder nor s3://"},
		{spec("store: s3://me:hunter2@bucket"), 14, "cannot hold a login"},
		{spec("store: s3://store.test:9000/bucket"), 14, "add ?endpoint=URL"},
		{spec("store: s3://bucket?regoin=a"), 14, `option "regoin" is unknown`},
		{edit("local: {egress: false}", "{local: {}, existing: {}}"), 7, "one provider"},
		{onExisting + "  nodeGroups: []\n", 6, "this would do nothing"},
		{onExisting + "  kubernetes: {version: 1.34.3}\n", 6, "no path of spec.flux uses this"},
		{onExisting + "  flux: {source: " + git + ", paths: [$(minor)]}\n", 6, "needs spec.kubernetes.version"},
		{kubernetes("apiServer: {args: {--v: 2}}"), 9, "without the leading dashes"},
		{kubernetes("apiServer: {args: {tls-cert-file: a}}"), 9, "find and trust each other"},
		{kubernetes("controllerManager: {args: {cluster-cidr: a}}"), 9, "use spec.network.podCIDR"},
		{kubernetes("apiServer: {args: {audit-log-path: /var/log/audit.log}}"), 9, "sees only /etc/planner/files"},
		{kubernetes("etcd: {args: {force-new-cluster: true}}"), 9, "initialised once"},
		{kubernetes("apiServer: {certificateNames: ['https://a']}"), 9, "neither an IP address nor"},
		{kubernetes("apiServer: {oidc: {issuerURL: 'http://a.test', clientID: b}}"), 9, "starts with https://"},
		{kubernetes("apiServer: {oidc: {issuerURL: 'https://a.test', clientID: b, ca: ca.pem}}"), 9, "expected PEM"},
		{kubernetes("apiServer: {oidc: {issuerURL: 'https://a.test', clientID: b}, args: {oidc-client-id: c}}"),
			9, "use spec.kubernetes.apiServer.oidc"},
		{kubernetes("apiServer: {audit: {rules: [{level: metadata}]}}"), 9, `did you mean "Metadata"?`},
		{kubernetes("apiServer: {audit: {rules: [{level: None, resources: [{group: apps/v1}]}]}}"), 9, "give the group alone"},
		{spec("registryMirrors: {../a: ['https://a.test']}"), 14, "is not a registry"},
		{spec("registryMirrors: {docker.io: ['https://a.test']}"), 14, "with egress off"},
		{onExisting + "  kubernetes: {encryptSecrets: true}\n", 6, "this would do nothing"},
		{spec("network: {cni: cillium}"), 14, `did you mean "cilium"?`},
		{spec("objects: {cascade: [apps]}"), 14, "copy one from the plan"},
		{spec("objects: {timeout: -1s}"), 14, "too short"},
		{addon("version: 1.0.0"), 14, "a chart is required"},
		{addon("chart: b, repository: 'https://a.test'"), 14, "a version is required"},
		{addon("chart: 'oci://a.test/b', version: ^1.2"), 14, "not an exact version"},
		{addon("chart: b, repository: 'oci://a.test', version: 1.0.0"), 14, "write it whole"},
		{addon("chart: b, repository: 'https://me:hunter2@a.test', version: 1.0.0"), 14, "cannot hold a login"},
		{addon("chart: b, plainHTTP: true"), 14, "for an oci:// chart"},
		{addon("chart: b, values: [1]"), 14, "expected a mapping"},
		{addon("chart: b, secretValues: {key: hunter2}"), 14, "either {fromEnv: NAME} or {fromFile: PATH}"},
		{addon("chart: b, values: {a: 1}, secretValues: {a.b: {fromEnv: B}}"), 14, "in the way of a plain one"},
		{addon("chart: b, dependsOn: [a]"), 14, "dependency cycle: a -> a"},
		{addon("chart: b, bootstrap: true, dependsOn: [c]}, {name: c, chart: b"), 14, "make c a bootstrap add-on too"},
		{addon("chart: b}, {name: a, chart: b"), 14, "duplicate add-on"},
		{flux("{}", "[a]"), 14, "exactly one of git, oci and bucket"},
		{flux(`{git: {url: "git@a.test:b"}}`, "[a]"), 14, "ssh://git@HOST/PATH"},
		{flux(git, "[]"), 14, "at least one path"},
		{flux(git, "[$(clustre)]"), 14, `did you mean "$(cluster)"?`},
		{flux(git, "[a/b, a-b]"), 14, "a second Kustomization"},
		{edit("kind: Cluster", "kind:\u00a0Cluster"), 2, "a no-break space"},
		{"```yaml\n" + sound, 1, "Markdown's"},
		{object("replicas: 3"), 15, "an object needs an apiVersion"},
		{object("{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: a}}"), 15, `did you mean "Deployment"?`},
		{object("{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, resources: []}"), 15, "under spec.manifests"},
		{object("{apiVersion: v1, kind: Pod, metadata: {generateName: a}}"), 15, "give it a name"},
		{object(configMap + ", data: {a: [yes]}}"), 15, "expected text"},
		{object(configMap + ", sops: {}}"), 15, "encrypted"},
		{object("{apiVersion: v1, kind: List, items: [" + configMap + "},\n" + configMap + "}]}"),
			16, "a second ConfigMap/default/a; the first is at c.yaml:15"},
		{object("{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {key: hunter2!}}"), 15, "not base64"},
		{object("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: [hunter2]}}"), 15, "all text"},
		{object("{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {kustomize.toolkit.fluxcd.io/name: b}}}"),
			15, "managed by the Kustomization"},
		{object("{apiVersion: v1, kind: Secret, metadata: {name: a, labels: {kustomize.toolkit.fluxcd.io/name: hunter2}}}"),
			15, "managed by another"},
		{object("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: !hunter2 }}"), 15, "stringData: this starts with !"},
		{object("{apiVersion: v1, kind: Secret, metadata: {name: a, stringData: {key: hunter2}}}"), 15, "check its indent"},
		{object("{apiVersion: core/v1, kind: Secret, metadata: {name: a}, stringData: {key: hunter2}}"),
			15, "apiVersion: this looks like a Secret"},
		{object(kustomization(strings.Repeat("a", 64), "prune: true")), 15, "can have 63 characters, and this has 64"},
		{group("kubelet: {imageGCHighThresholdPercent: 10}"), 14, "imageGCLowThresholdPercent, which is 80 by default"},
		{group("kubelet: {evictionHard: {memory.availble: 1Gi}}"), 14, `did you mean "memory.available"?`},
		{group("kubelet: {evictionHard: {memory.available: 1GB}}"), 14, "is no threshold"},
		{group("kubelet: {evictionSoft: {memory.available: 1Gi}}"), 14, "needs a period for this signal"},
		{group("kubelet: {kubeReserved: {memory: 1GB}}"), 14, "is no amount"},
		{group("kubelet: {cpuManagerPolicy: static}"), 14, "needs a CPU to be reserved"},
		{object("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringdata: {key: hunter2}}"), 15, `did you mean "stringData"?`},
		{object("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: *hunter2}}"), 15, "if it is text, quote it"},
		{object(kustomization("a", "")), 15, "spec.prune: Flux requires this"},
		{object(kustomization("a", "prune: true, dependsOn: [{name: b}]") + "\n---\n" +
			kustomization("b", "prune: true, dependsOn: [{name: a}]")),
			15, "dependency cycle: default/a -> default/b -> default/a"},
		{sound + "---\n" + sound, 15, "a second Cluster; the first is at c.yaml:1"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := load(c.spec)
			testrig.Fails(t, err, fmt.Sprintf("c.yaml:%d:", c.line), c.want)
			testrig.Lacks(t, err.Error(), "\n", "hunter2")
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
	labels := map[string]string{"version": "1.30", "id": "007", "answer": "no", "empty": ""}
	testrig.Equal(t, "the labels", cluster.Spec.NodeGroups[1].Labels, labels)
	labels["id"] = "8"
	testrig.Equal(t, "the merged labels", cluster.Spec.NodeGroups[2].Labels, labels)
}

func TestAnAliasCannotExpandWithoutEnd(t *testing.T) {
	_, err := load(sound + "      labels: &self {<<: *self}\n")
	testrig.Fails(t, err, "c.yaml:14:", "expands past the limit")
}

func FuzzLoad(f *testing.F) {
	f.Add(sound + "      kubelet: {maxPods: 3, evictionHard: {a: b}}\n  network: {podCIDR: 10.1.0.0/16}\n")
	f.Add(onExisting + "  addons: [{name: a, chart: b, values: {a: 1}}]\n" +
		"  flux: {source: {oci: {url: 'oci://a/b'}}, paths: [a]}\n" +
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: YQ==}}\n")
	f.Add(onAWS + "    - {name: b, manager: karpenter, spot: {}, volumes: [{device: /dev/xvdb, size: 1}]}\n")
	f.Fuzz(func(t *testing.T, spec string) {
		if _, err := load(spec); err != nil && !strings.HasPrefix(err.Error(), "c.yaml:") {
			t.Fatalf("the error names no file: %v", err)
		}
	})
}

func TestAMinorThatHasNotBeenRunIsWarnedOf(t *testing.T) {
	const warning = "spec.kubernetes.version: planner has been run with Kubernetes 1.33 to 1.36, and never with "
	for version, want := range map[string][]string{
		"1.32.9": {warning + "1.32"}, "1.33.0": nil, "1.36.9": nil, "1.37.0-rc.1": {warning + "1.37"},
	} {
		cluster, err := load(strings.Replace(sound, "1.34.3", version, 1))
		testrig.Must(t, err)
		testrig.Equal(t, "the warnings for "+version, cluster.Warnings, want)
	}
}

func TestOnlyTheLocalProviderRaisesTheImageThreshold(t *testing.T) {
	const kubelet = "kubelet: {imageGCLowThresholdPercent: 90}"
	_, err := load(sound + "      " + kubelet + "\n")
	testrig.Must(t, err)
	_, err = load(onAWS + "    - {name: b, machineType: m7i.large, " + kubelet + "}\n")
	testrig.Fails(t, err, "which is 85 by default")
}
