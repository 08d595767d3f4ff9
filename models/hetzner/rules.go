package hetzner

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
)

// Rules are the hetzner provider's defaults, presets and validation.
type Rules struct{}

// Name implements models.Rules.
func (Rules) Name() string { return "hetzner" }

// Traits implements models.Rules.
func (Rules) Traits() models.Traits { return models.Traits{Cloud: true, OwnNames: true} }

// SetDefaults implements models.Rules.
func (Rules) SetDefaults(spec *models.Spec) {
	h := spec.Provider.Hetzner
	h.OS = cmp.Or(h.OS, nodeconfig.Debian)
	h.LoadBalancerType = cmp.Or(h.LoadBalancerType, "lb11")
	h.Communication = cmp.Or(h.Communication, nodeconfig.Internal)
	h.Endpoint = cmp.Or(h.Endpoint, nodeconfig.Public)
	if h.Communication == nodeconfig.WireGuard {
		h.WireGuardCIDR = cmp.Or(h.WireGuardCIDR, netip.MustParsePrefix("172.29.0.0/16"))
	}
	h.CloudController = cmp.Or(h.CloudController, new(h.Communication != nodeconfig.WireGuard))
	h.CSIDriver = cmp.Or(h.CSIDriver, new(true))

	network := &spec.Network
	network.CIDR = cmp.Or(network.CIDR, netip.MustParsePrefix("10.0.0.0/16"))
	switch {
	case spec.Kubernetes.IsK3s():
		network.CNI = cmp.Or(network.CNI, nodeconfig.Flannel)
	case network.CNI == "" || network.CNI == nodeconfig.Bridge:
		network.PodCIDR = cmp.Or(network.PodCIDR, netip.MustParsePrefix("10.128.0.0/9"))
	}

	for i := range spec.NodeGroups {
		g := &spec.NodeGroups[i]
		g.AddressBlock = cmp.Or(g.AddressBlock, mesh.BlockOf(network.CIDR, g.Name))
		if len(g.Locations) == 0 {
			g.Locations = []string{h.Location}
		}
		slices.Sort(g.Locations)
	}
}

// Presets implements models.PresetRules.
func (r Rules) Presets(spec models.Spec) models.Presets {
	h := spec.Provider.Hetzner
	presets := models.Presets{Addons: r.presetAddons(spec), ReadOnlyUsr: h.OS == nodeconfig.MicroOS}
	if h.Communication == nodeconfig.Public {
		return presets
	}
	// The firewall closes a server's default route to other servers, so the pod network must keep off it.
	// Cilium needs no setting, since it goes by the Node's address.
	presets.FlannelInterface = cmp.Or(h.WireGuardCIDR, spec.Network.CIDR).Addr().Next()
	presets.CalicoUsesNodeAddress = true
	if h.Communication == nodeconfig.WireGuard {
		// Calico detects the MTU only of links that are named like Ethernet.
		const vxlanOverhead = 50
		presets.CalicoMTU = mesh.MTU - vxlanOverhead
	}
	return presets
}

// presetAddons returns the cloud controller and the CSI driver. Both read the Secret hcloud, which the model adds.
func (Rules) presetAddons(spec models.Spec) []models.Addon {
	const (
		repository = "https://charts.hetzner.cloud"
		// With networking enabled, the controller makes the private address the Node's, and load balancers pass the firewall by that.
		// Routes are left to the pod network.
		controllerValues = `{"networking": {"enabled": %[1]t, "clusterCIDR": %[2]q}, "env": {
			"HCLOUD_NETWORK_ROUTES_ENABLED": {"value": "false"},
			"HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP": {"value": "%[1]t"},
			"HCLOUD_LOAD_BALANCERS_LOCATION": {"value": %[3]q}}}`
		csiValues = `{"controller": {"tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]}}`
	)
	h := spec.Provider.Hetzner
	var addons []models.Addon
	if *h.CloudController {
		addons = append(addons, models.Addon{
			Name:       models.HetznerControllerAddon,
			Namespace:  "kube-system",
			Repository: repository,
			Chart:      models.HetznerControllerAddon,
			Values:     fmt.Appendf(nil, controllerValues, h.Communication == nodeconfig.Internal, spec.Network.PodCIDR, h.Location),
			Bootstrap:  true,
			Path:       spec.Provider.Path() + ".cloudController",
		})
	}
	if *h.CSIDriver {
		addons = append(addons, models.Addon{
			Name:       models.HetznerCSIAddon,
			Namespace:  "kube-system",
			Repository: repository,
			Chart:      models.HetznerCSIAddon,
			Values:     []byte(csiValues),
			Path:       spec.Provider.Path() + ".csiDriver",
		})
	}
	return addons
}
