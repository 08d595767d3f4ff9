package kops

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/planner/planner/models/foreign"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
)

func (t *translator) addons() {
	spec := t.cluster.Spec
	t.podNetwork(spec.Networking)
	t.aws.EBSCSIDriver, t.aws.ClusterAutoscaler = spec.CloudConfig.EBS.Enabled, spec.ClusterAutoscaler.Enabled
	if a := spec.ClusterAutoscaler; a.Enabled {
		flags := map[string]string{
			"expander": a.Expander, "balance-similar-node-groups": a.BalanceSimilarNodeGroups, "scale-down-utilization-threshold": a.ScaleDownUtilizationThreshold,
			"skip-nodes-with-system-pods": a.SkipNodesWithSystemPods, "skip-nodes-with-local-storage": a.SkipNodesWithLocalStorage, "new-pod-scale-up-delay": a.NewPodScaleUpDelay,
			"scale-down-delay-after-add": a.ScaleDownDelayAfterAdd, "scale-down-unneeded-time": a.ScaleDownUnneededTime, "scale-down-unready-time": a.ScaleDownUnreadyTime,
			"max-node-provision-time": a.MaxNodeProvisionTime,
		}
		if strings.Contains(a.Expander, "priority") {
			t.Unsupported("spec.clusterAutoscaler.expander", "planner makes no ConfigMap of priorities; set the chart's expanderPriorities in an imported spec")
			delete(flags, "expander")
		}
		maps.DeleteFunc(flags, func(_, value string) bool { return value == "" })
		t.tune(models.AutoscalerAddon, "spec.clusterAutoscaler", chartValues{pod: pod{a.PodAnnotations, a.resources()}, Flags: flags})
	}
	k := spec.Karpenter
	if !slices.ContainsFunc(t.out.Spec.NodeGroups, func(g models.NodeGroup) bool { return g.Manager == models.Karpenter }) {
		foreign.Only(t.Source, "spec.karpenter", k.Enabled, false, "planner installs Karpenter with the first group that has `manager: Karpenter`")
		return
	} else if !k.Enabled {
		t.Errorf("spec.karpenter", "a group has `manager: Karpenter`, so this must be enabled")
	}
	values := chartValues{LogLevel: k.LogLevel, Controller: pod{Resources: k.resources()}}
	for gate, text := range pairsOf(k.FeatureGates) {
		on, err := strconv.ParseBool(text)
		if err != nil {
			t.Errorf("spec.karpenter.featureGates", "expected NAME=true or NAME=false, and found %s=%s", gate, text)
		} else if values.Settings.FeatureGates == nil {
			values.Settings.FeatureGates = map[string]bool{}
		}
		if err == nil {
			values.Settings.FeatureGates[strings.ToLower(gate[:1])+gate[1:]] = on
		}
	}
	t.tune(models.KarpenterAddon, "spec.karpenter", values)
}

func (t *translator) podNetwork(n networking) {
	cni := &t.out.Spec.Network.CNI
	var chosen []string
	for name, set := range map[nodeconfig.CNI]bool{nodeconfig.NoCNI: n.CNI != nil, nodeconfig.Calico: n.Calico != nil, nodeconfig.Flannel: n.Flannel != nil, nodeconfig.Cilium: n.Cilium != nil} {
		if set {
			*cni, chosen = name, append(chosen, string(name))
		}
	}
	if _, set := t.cluster.Spec.KubeControllerManager["nodeCIDRMaskSize"]; set && (n.Cilium != nil || n.Calico != nil || len(chosen) == 0) {
		t.Unsupported("spec.kubeControllerManager.nodeCIDRMaskSize", "the pod network gives out its own ranges; set their size in its chart's values, in an imported spec")
	}
	switch {
	case len(chosen) > 1:
		t.Errorf("spec.networking", "a cluster has one pod network, and this names %d", len(chosen))
	case n.Flannel != nil:
		foreign.Only(t.Source, "spec.networking.flannel.backend", n.Flannel.Backend, "vxlan", "Flannel always uses vxlan")
	case n.Cilium != nil:
		values := chartValues{pod: pod{Annotations: n.Cilium.AgentPodAnnotations}, Operator: pod{Annotations: n.Cilium.OperatorPodAnnotations}}
		values.Prometheus.Enabled = n.Cilium.EnablePrometheusMetrics
		if n.Cilium.EnableEncryption && n.Cilium.EncryptionType == "wireguard" {
			values.Encryption = feature{true, "wireguard"}
		} else if n.Cilium.EnableEncryption {
			t.Unsupported("spec.networking.cilium.enableEncryption", "IPsec needs a key from kops's store; use `encryptionType: wireguard`")
		}
		t.tune(string(nodeconfig.Cilium), "spec.networking.cilium", values)
	}
}

// chartValues are those of the presets' charts that kops has fields for.
type chartValues struct {
	pod
	Operator   pod               `json:"operator,omitzero"`
	Controller pod               `json:"controller,omitzero"`
	Flags      map[string]string `json:"extraArgs,omitempty"`
	LogLevel   string            `json:"logLevel,omitempty"`
	Prometheus feature           `json:"prometheus,omitzero"`
	Encryption feature           `json:"encryption,omitzero"`
	Settings   struct {
		FeatureGates map[string]bool `json:"featureGates"`
	} `json:"settings,omitzero"`
}

type pod struct {
	Annotations map[string]string    `json:"podAnnotations,omitempty"`
	Resources   nodeconfig.Resources `json:"resources,omitzero"`
}

type feature struct {
	Enabled bool   `json:"enabled"`
	Type    string `json:"type,omitempty"`
}

func (a amounts) resources() nodeconfig.Resources {
	return nodeconfig.Resources{Requests: nodeconfig.Amounts{CPU: a.CPURequest, Memory: a.MemoryRequest}, Limits: nodeconfig.Amounts{CPU: a.CPULimit, Memory: a.MemoryLimit}}
}

// tune lays values over a preset's.
func (t *translator) tune(preset, origin string, values chartValues) {
	if data := toJSON(values); string(data) != "{}" {
		t.From(fmt.Sprintf("spec.addons[%d]", len(t.out.Spec.Addons)), origin)
		t.out.Spec.Addons = append(t.out.Spec.Addons, models.Addon{Name: preset, Values: data})
	}
}
