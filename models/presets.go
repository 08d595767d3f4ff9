package models

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
)

// presets returns the add-ons that network.cni, the provider and flux stand for.
//
// Their versions may move between releases, since an installed add-on keeps its own. Their names and values may not.
func (s Spec) presets() (presets []Addon) {
	cni := func(namespace, repository, chart, version, values string) {
		presets = append(presets, Addon{
			Name: string(s.Network.CNI), Namespace: namespace, Repository: repository, Chart: chart, Version: version,
			Values: fmt.Appendf(nil, values, s.Network.PodCIDR), Bootstrap: true, Path: "spec.network.cni",
		})
	}
	switch s.Network.CNI {
	case nodeconfig.Cilium:
		cni("kube-system", "https://helm.cilium.io", "cilium", "1.18.6", `{"ipam": {"operator": {"clusterPoolIPv4PodCIDRList": [%q]}}}`)
	case nodeconfig.Calico:
		cni("tigera-operator", "https://docs.tigera.io/calico/charts", "tigera-operator", "v3.31.3",
			`{"installation": {"calicoNetwork": {"bgp": "Disabled", "ipPools": [{"cidr": %q, "encapsulation": "VXLAN"}]`+s.calicoAddress()+`}}}`)
	case nodeconfig.Flannel:
		if !s.Kubernetes.IsK3s() { // which has its own
			cni("kube-flannel", "https://flannel-io.github.io/flannel", "flannel", "v0.28.2", `{"podCidr": %q`+s.flannelInterface()+`}`)
		}
	}
	presets = slices.Concat(presets, s.awsPresets(), s.hetznerPresets())
	if s.Flux != nil && *s.Flux.Install {
		presets = append(presets, Addon{
			Name: "flux", Namespace: s.Flux.Namespace, Repository: "https://fluxcd-community.github.io/helm-charts", Chart: "flux2", Version: "2.17.2", Path: fluxPath,
		})
	}
	return presets
}

// The add-ons of the aws provider, whose values its model gives.
const (
	CloudControllerAddon = "aws-cloud-controller-manager"
	EBSAddon             = "aws-ebs-csi-driver"
	AutoscalerAddon      = "cluster-autoscaler"
	KarpenterAddon       = "karpenter"
)

func (s Spec) awsPresets() (presets []Addon) {
	a := s.Provider.AWS
	if s.Provider.AWSSettings() == nil {
		return nil
	}
	add := func(wanted bool, name, repository, version, path string) {
		if wanted {
			presets = append(presets, Addon{Name: name, Namespace: "kube-system", Repository: repository, Chart: name, Version: version, Path: path, Bootstrap: name == CloudControllerAddon})
		}
	}
	if a != nil {
		add(true, CloudControllerAddon, "https://kubernetes.github.io/cloud-provider-aws", "0.0.9", awsPath)
		add(*a.EBSCSIDriver, EBSAddon, "https://kubernetes-sigs.github.io/aws-ebs-csi-driver", "2.55.1", awsPath+".ebsCSIDriver")
		add(a.ClusterAutoscaler, AutoscalerAddon, "https://kubernetes.github.io/autoscaler", "9.52.1", awsPath+".clusterAutoscaler")
	}
	if i := slices.IndexFunc(s.NodeGroups, func(g NodeGroup) bool { return g.Manager == Karpenter }); i >= 0 {
		presets = append(presets, Addon{
			Name: KarpenterAddon, Namespace: "kube-system", Chart: "oci://public.ecr.aws/karpenter/karpenter", Version: "1.13.0", Path: fmt.Sprintf("%s[%d].manager", groupsPath, i),
		})
	}
	return presets
}

// flannelInterface keeps Flannel off a Hetzner server's default route, which its firewall closes. Cilium goes by the Node's address.
func (s Spec) flannelInterface() string {
	h := s.Provider.Hetzner
	if h == nil || h.Communication == nodeconfig.Public {
		return ""
	}
	return fmt.Sprintf(`, "flannel": {"args": ["--ip-masq", "--kube-subnet-mgr", "--iface-can-reach=%s"]}`, cmp.Or(h.WireGuardCIDR, s.Network.CIDR).Addr().Next())
}

const vxlanOverhead = 50

// calicoAddress does the same for Calico.
func (s Spec) calicoAddress() string {
	if s.flannelInterface() == "" {
		return ""
	}
	fields := `, "nodeAddressAutodetectionV4": {"kubernetes": "NodeInternalIP"}`
	if s.Provider.Hetzner.Communication == nodeconfig.WireGuard { // Calico measures only links named like Ethernet
		fields += fmt.Sprintf(`, "mtu": %d`, mesh.MTU-vxlanOverhead)
	}
	return fields
}

// The add-ons of the hetzner provider.
const (
	HetznerControllerAddon = "hcloud-cloud-controller-manager"
	HetznerCSIAddon        = "hcloud-csi"
)

// Both charts read the Secret hcloud, which the provider's model adds.
func (s Spec) hetznerPresets() (presets []Addon) {
	h := s.Provider.Hetzner
	add := func(name, version, field string, values []byte) {
		presets = append(presets, Addon{
			Name: name, Namespace: "kube-system", Repository: "https://charts.hetzner.cloud", Chart: name, Version: version, Values: values,
			Path: hetznerPath + field, Bootstrap: field == ".cloudController",
		})
	}
	if h != nil && *h.CloudController {
		// Told of the network, it makes the private address the Node's, and load balancers pass the firewall by that. Routes are left to the pod network.
		add(HetznerControllerAddon, "1.34.0", ".cloudController", fmt.Appendf(nil, `{"networking": {"enabled": %[1]t, "clusterCIDR": %q}, "env": {
			"HCLOUD_NETWORK_ROUTES_ENABLED": {"value": "false"}, "HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP": {"value": "%[1]t"}, "HCLOUD_LOAD_BALANCERS_LOCATION": {"value": %[3]q}}}`,
			h.Communication == nodeconfig.Internal, s.Network.PodCIDR, h.Location))
	}
	if h != nil && *h.CSIDriver {
		add(HetznerCSIAddon, "2.22.0", ".csiDriver", []byte(`{"controller": {"tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]}}`))
	}
	return presets
}

// over fills in what an add-on leaves to the preset of its name, but for the values.
func (a Addon) over(preset Addon) Addon {
	if a.Chart == "" {
		a.Chart, a.Repository = preset.Chart, cmp.Or(a.Repository, preset.Repository)
		a.Version, a.HasDefaultVersion = cmp.Or(a.Version, preset.Version), a.Version == ""
	}
	a.Namespace, a.Bootstrap = cmp.Or(a.Namespace, preset.Namespace), a.Bootstrap || preset.Bootstrap
	return a
}
