package models

import (
	"cmp"
	"fmt"

	"github.com/planner/planner/internal/nodeconfig"
)

// presets returns the add-ons that network.cni and flux stand for.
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
			`{"installation": {"calicoNetwork": {"bgp": "Disabled", "ipPools": [{"cidr": %q, "encapsulation": "VXLAN"}]}}}`)
	case nodeconfig.Flannel:
		cni("kube-flannel", "https://flannel-io.github.io/flannel", "flannel", "v0.28.2", `{"podCidr": %q}`)
	}
	if s.Flux != nil && *s.Flux.Install {
		presets = append(presets, Addon{
			Name: "flux", Namespace: s.Flux.Namespace, Repository: "https://fluxcd-community.github.io/helm-charts", Chart: "flux2", Version: "2.17.2", Path: fluxPath,
		})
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
