//go:build e2e && linux

package e2e

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/kube/kubeaddons"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/testing/testrig"
)

// addonObjects are all that kubeadm and planner install, with the parts of each that say what it does.
var addonObjects = map[string]string{
	"Deployment/coredns": "{.spec}", "Service/kube-dns": "{.spec}", "ConfigMap/coredns": "{.data}",
	"PodDisruptionBudget/coredns": "{.spec}", "ServiceAccount/coredns": "",
	"ClusterRole/system:coredns": "{.rules}", "ClusterRoleBinding/system:coredns": "{.roleRef}{.subjects}",
	"DaemonSet/kube-proxy": "{.spec}", "ConfigMap/kube-proxy": `{.data.kubeconfig\.conf}`, "ServiceAccount/kube-proxy": "",
	"Role/kube-proxy": "{.rules}", "RoleBinding/kube-proxy": "{.roleRef}{.subjects}",
	"ClusterRoleBinding/kubeadm:node-proxier": "{.roleRef}{.subjects}",
}

// addonsConfig is that of the control plane on which kubeadm installs them.
var addonsConfig = nodeconfig.Config{APIServers: []string{"192.0.2.1:6443"}, Settings: nodeconfig.Settings{
	Kubernetes: "1.34.3",
	Network:    nodeconfig.Network{Pods: netip.MustParsePrefix("10.244.0.0/16"), Services: netip.MustParsePrefix("10.96.0.0/16")},
}}

// TestTheSystemAddonsAreKubeadms holds planner's copy of them against what the real kubeadm installs.
func TestTheSystemAddonsAreKubeadms(t *testing.T) {
	t.Parallel()
	config := addonsConfig
	plane := startOtherCluster(t)
	plane.InstallKubeadmAddons(config)
	kubectl := func(args ...string) string { return plane.Run(append([]string{"-n", "kube-system"}, args...)...) }
	contents := func(label string) string {
		return kubectl("get", label, "-o", "jsonpath={.metadata.labels}"+addonObjects[label])
	}
	// repair returns the objects that differed.
	repair := func(config nodeconfig.Config, declared ...objects.Key) (labels []string) {
		for _, name := range []kubeaddons.Name{kubeaddons.CoreDNS, kubeaddons.KubeProxy} {
			kube := kubernetes.NewForConfigOrDie(plane.Config)
			addon := kubeaddons.Addon{Name: name, Kube: kube, Settings: kubeaddons.SettingsOf(config), Declared: declared}
			differences, err := addon.Compare(t.Context())
			testrig.Must(t, err)
			labels = slices.AppendSeq(labels, maps.Keys(differences))
			testrig.Must(t, addon.Repair(t.Context(), labels))
		}
		slices.Sort(labels)
		return labels
	}
	all, original := slices.Sorted(maps.Keys(addonObjects)), map[string]string{}
	for _, label := range all {
		original[label] = contents(label)
	}
	testrig.Equal(t, "what differs after kubeadm", repair(config), nil)
	upgraded := config
	upgraded.Kubernetes = "1.35.0"
	testrig.Equal(t, "what differs while an upgrade is yet to move the images", repair(upgraded), nil)

	kubectl(append([]string{"delete"}, all...)...)
	testrig.Equal(t, "what is missing", repair(config), all)
	for _, label := range all {
		testrig.Equal(t, label+", made again", contents(label), original[label])
	}

	for _, edit := range [][2]string{
		{"Deployment/coredns", "scale --replicas=0 deployment/coredns"},
		{"Deployment/coredns", "set image deployment/coredns coredns=registry.k8s.io/coredns/coredns:v1.9.0"},
		{"Deployment/coredns", "set serviceaccount deployment/coredns default"},
		{"DaemonSet/kube-proxy", "set image daemonset/kube-proxy kube-proxy=other"},
		{"DaemonSet/kube-proxy", `patch daemonset/kube-proxy -p {"spec":{"template":{"spec":{"nodeSelector":{"no":"where"}}}}}`},
		{"DaemonSet/kube-proxy", `patch ds/kube-proxy --type=json -p ` +
			`[{"op":"remove","path":"/spec/template/spec/containers/0/command/1"}]`},
		{"DaemonSet/kube-proxy", `patch ds/kube-proxy -p {"spec":{"template":{"spec":{"tolerations":null}}}}`},
		{"DaemonSet/kube-proxy", `patch ds/kube-proxy -p {"spec":{"template":{"spec":{"hostNetwork":false}}}}`},
		{"DaemonSet/kube-proxy", `patch ds/kube-proxy -p {"spec":{"template":{"spec":{"affinity":{"nodeAffinity":{` +
			`"requiredDuringSchedulingIgnoredDuringExecution":` +
			`{"nodeSelectorTerms":[{"matchExpressions":[{"key":"no","operator":"Exists"}]}]}}}}}}}`},
		{"Service/kube-dns", "set selector service/kube-dns app=other"},
		{"Service/kube-dns", `patch service/kube-dns --type=json -p [{"op":"remove","path":"/spec/ports/0"}]`},
		{"ConfigMap/coredns", `patch configmap/coredns -p {"data":{"Corefile":null}}`},
		{"PodDisruptionBudget/coredns", `patch pdb/coredns -p {"spec":{"maxUnavailable":null,"minAvailable":2}}`},
		{"ClusterRole/system:coredns", `patch clusterrole/system:coredns --type=json -p [{"op":"remove","path":"/rules/1"}]`},
		{"RoleBinding/kube-proxy", `patch rolebinding/kube-proxy -p {"subjects":null}`},
		{"RoleBinding/kube-proxy", "delete rolebinding/kube-proxy; create rolebinding kube-proxy --clusterrole=view --user=other"},
		{"Service/kube-dns", "delete service/kube-dns; create service clusterip kube-dns --tcp=53 --clusterip=10.96.0.99"},
	} {
		label, commands := edit[0], edit[1]
		for command := range strings.SplitSeq(commands, ";") {
			kubectl(strings.Fields(command)...)
		}
		testrig.Equal(t, "what differs after "+commands, repair(config), []string{label})
		testrig.Equal(t, label+" after "+commands, contents(label), original[label])
	}

	kubectl("scale", "deployment/coredns", "--replicas=5")
	kubectl("set", "resources", "deployment/coredns", "--limits=memory=1Gi")
	kubectl("patch", "configmap/coredns", "-p", `{"data": {"Corefile": ".:53 { whoami }"}}`)
	testrig.Equal(t, "what differs after a user's tuning", repair(config), nil)
	kubectl("set", "image", "deployment/coredns", "coredns=other")
	repair(config)
	testrig.Contains(t, contents("Deployment/coredns"), `"replicas":5`, "1Gi", "coredns:v1.12.1")

	kubectl("delete", "configmap/coredns")
	declared := objects.Key{GroupKind: objects.ConfigMap, Namespace: "kube-system", Name: "coredns"}
	testrig.Equal(t, "what differs of the input's own", repair(config, declared), nil)
}
