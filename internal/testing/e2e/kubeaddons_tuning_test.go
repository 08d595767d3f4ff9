//go:build e2e && linux

package e2e

import (
	"maps"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/kube/kubeaddons"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/testing/testrig"
)

// TestTheSpecTunesTheSystemAddons works on what the real kubeadm installs.
func TestTheSpecTunesTheSystemAddons(t *testing.T) {
	t.Parallel()
	config := addonsConfig
	plane := startOtherCluster(t)
	plane.InstallKubeadmAddons(config)
	kubectl := func(args ...string) string { return plane.Run(append([]string{"-n", "kube-system"}, args...)...) }
	get := func(label, path string) string { return kubectl("get", label, "-o", "jsonpath="+path) }
	// tune returns the objects that differed. After it, none may.
	tune := func(tuning kubeaddons.Tuning) (labels []string) {
		settings := kubeaddons.SettingsOf(config)
		settings.Tuning = tuning
		for _, name := range []kubeaddons.Name{kubeaddons.CoreDNS, kubeaddons.KubeProxy} {
			addon := kubeaddons.Addon{Name: name, Kube: kubernetes.NewForConfigOrDie(plane.Config), Settings: settings}
			differences, err := addon.Compare(t.Context())
			testrig.Must(t, err)
			labels = slices.AppendSeq(labels, maps.Keys(differences))
			testrig.Must(t, addon.Repair(t.Context(), labels))
			differences, err = addon.Compare(t.Context())
			testrig.Must(t, err)
			testrig.Equal(t, "what still differs", slices.Sorted(maps.Keys(differences)), nil)
		}
		slices.Sort(labels)
		return labels
	}
	const dns, proxy, revision = "Deployment/coredns", "DaemonSet/kube-proxy", "{.spec.template.metadata.annotations}"
	all := []string{"ConfigMap/coredns", "ConfigMap/kube-proxy", proxy, dns}
	deployment, corefile := get(dns, "{.spec}"), get("ConfigMap/coredns", "{.data}")
	resources := nodeconfig.Resources{Limits: nodeconfig.Amounts{Memory: "0.5Gi"}}
	tuning := kubeaddons.Tuning{
		KubeProxy: kubeaddons.ProxyTuning{
			ProxyConfig: kubeaddons.ProxyConfig{Mode: kubeaddons.NFTables, FeatureGates: map[string]bool{"Some": false}},
			Resources:   resources,
		},
		CoreDNS: kubeaddons.DNSTuning{
			Upstreams:      []netip.Addr{netip.MustParseAddr("192.0.2.53")},
			Replicas:       new(int32(3)),
			Resources:      resources,
			PodAnnotations: map[string]string{"example.com/team": "dns"},
			Tolerations:    []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		},
	}
	expectTuned := func() {
		testrig.Contains(t, get(dns, "{.spec}"), `"replicas":3`, "512Mi", "70Mi", "example.com/team", `[{"operator":"Exists"}]`)
		testrig.Contains(t, get("ConfigMap/coredns", "{.data}"), "forward . 192.0.2.53 {")
		testrig.Contains(t, get("ConfigMap/kube-proxy", "{.data}"), "mode: nftables", "Some: false", "clusterCIDR: 10.244.0.0/16")
		testrig.Contains(t, get(proxy, "{.spec}"), "512Mi", "planner/config-revision", `"type":"RollingUpdate"`)
	}

	kubectl("patch", proxy, "-p", `{"spec": {"updateStrategy": {"type": "OnDelete"}}}`) // An upgrade leaves it so.
	testrig.Equal(t, "what the settings change", tune(tuning), all)
	expectTuned()

	first := get(proxy, revision)
	kubectl("scale", dns, "--replicas=5")
	kubectl("patch", "ConfigMap/kube-proxy", "-p", `{"data": {"config.conf": "{"}}`)
	testrig.Equal(t, "what has drifted", tune(tuning), []string{"ConfigMap/kube-proxy", dns})
	expectTuned()
	testrig.Lacks(t, get(proxy, revision), first)

	kubectl("annotate", "--overwrite", "ConfigMap/kube-proxy", "planner/config-revision=next")
	testrig.Equal(t, "what is left after a kill between the config and its pods", tune(tuning), []string{proxy})

	kubectl(append([]string{"delete"}, all...)...)
	testrig.Equal(t, "what is missing", tune(tuning), all)
	expectTuned()

	testrig.Equal(t, "what dropping the settings changes", tune(kubeaddons.Tuning{}), all)
	testrig.Equal(t, "the Deployment", get(dns, "{.spec}"), deployment)
	testrig.Equal(t, "the Corefile", get("ConfigMap/coredns", "{.data}"), corefile)
	testrig.Lacks(t, get("ConfigMap/kube-proxy", "{.data}")+get(proxy, "{.spec}"), "nftables", "Some", "512Mi")
	kubectl("scale", dns, "--replicas=5")
	testrig.Equal(t, "what differs once the replicas are the user's again", tune(kubeaddons.Tuning{}), nil)

	off := kubeaddons.Tuning{KubeProxy: kubeaddons.ProxyTuning{Enabled: new(false)}}
	testrig.Equal(t, "what turning kube-proxy off changes", tune(off), []string{proxy})
	testrig.Contains(t, get(proxy, "{.spec.template.spec.nodeSelector}"), "planner/kube-proxy")
	testrig.Equal(t, "what turning it on changes", tune(kubeaddons.Tuning{}), []string{proxy})
	testrig.Lacks(t, get(proxy, "{.spec.template.spec.nodeSelector}"), "planner/kube-proxy")
}

func TestRunningSystemAddonsTakeTheirSettings(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, `
  provider: {local: {egress: false}}
  kubernetes:
    version: 1.34.3
    kubeProxy: {metricsBindAddress: "127.0.0.1:10300"}
    coreDNS: {replicas: 1, stubDomains: {corp.example: [192.0.2.53]}}
  nodeGroups: [{name: control, role: control-plane}]
`)
	awaitMetrics := func(port string) {
		c.kubectl("-n", "kube-system", "rollout", "status", "daemonset/kube-proxy", "--timeout=90s")
		c.ssh("control-1", "for i in $(seq 60); do ss -Hltn | grep -q :"+port+" && exit; sleep 1; done; exit 1")
	}
	testrig.Contains(t, c.ok("plan", "--verbose"), "+ SystemAddon/kube-proxy", "127.0.0.1:10300", "+ SystemAddon/coredns")
	testrig.Lacks(t, c.stderrOf("apply", "--yes"), "Planning again")
	c.ok("plan", "--detailed-exitcode")
	c.ok("kubeconfig", "--out", "kubeconfig")
	awaitMetrics("10300")
	testrig.Equal(t, "CoreDNS's pods", c.get("{.spec.replicas}", "-n", "kube-system", "deployment/coredns"), "1")

	c.edit(`    kubeProxy: {metricsBindAddress: "127.0.0.1:10300"}`+"\n", "")
	testrig.Contains(t, c.converge(), "~ SystemAddon/kube-proxy", "restarts kube-proxy", "0 to create, 1 to update")
	awaitMetrics("10249")
}

func TestTheAPIServerTakesTheDNSCache(t *testing.T) {
	t.Parallel()
	all, err := kubeaddons.NodeCache{Direct: true}.Objects(netip.MustParsePrefix("10.96.0.0/16"))
	testrig.Must(t, err)
	var manifests []string
	for _, object := range all {
		data, err := object.MarshalJSON()
		testrig.Must(t, err)
		manifests = append(manifests, string(data))
	}
	c := newExisting(t, startOtherCluster(t))
	c.declare("", manifests...)
	testrig.Contains(t, c.converge(), "2 to create")
}
