package local

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
)

// Rules are the local provider's defaults and validation.
type Rules struct{}

// Name implements models.Rules.
func (Rules) Name() string { return "local" }

// Traits implements models.Rules.
func (Rules) Traits() models.Traits { return models.Traits{} }

// SetDefaults implements models.Rules.
func (Rules) SetDefaults(spec *models.Spec) {
	settings := spec.Provider.Local
	settings.Egress = cmp.Or(settings.Egress, new(true))
	setPortDefaults(settings)
}

// Validate implements models.Rules.
func (Rules) Validate(v models.Validator) {
	validatePreloadImages(v)
	validatePorts(v)
	validateMounts(v)
	// Machines share the host's disk, so nodeup has their kubelets remove images only when it is full.
	provider := models.SelfManaged{Standalone: true, Kubelet: models.KubeletBase{ImageGCHigh: 100}}
	if !*v.Cluster.Spec.Provider.Local.Egress {
		validateWithoutEgress(v)
		provider.MirrorsUnreachable = "machines cannot reach a mirror with egress off; turn it on, or use preloadImages"
	}
	v.CheckSelfManaged(provider)
	v.Refuse(models.KubeProxyPath, "a local machine cannot change the limits of this host's kernel", "conntrack")
	validateMachinesFit(v)
}

func validatePreloadImages(v models.Validator) {
	images := v.Cluster.Spec.Provider.Local.PreloadImages
	for i, image := range images {
		path := fmt.Sprintf("%s.preloadImages[%d]", v.ProviderPath, i)
		switch {
		case image == "":
			v.Errorf(path, "the path of a tarball is required")
		case slices.Contains(images[:i], image):
			v.Errorf(path, "%q is listed twice; keep one", image)
		}
	}
}

func validateWithoutEgress(v models.Validator) {
	spec := v.Cluster.Spec
	if len(spec.Assets.Mirrors) > 0 {
		v.Errorf("spec.assets.mirrors", "machines cannot reach a mirror with egress off; turn it on, or use assets.folder")
	}
	if len(v.Presets()) > 0 && len(spec.Provider.Local.PreloadImages) == 0 {
		v.Warnf(v.ProviderPath+".egress",
			"machines cannot pull the images of network.cni or flux; turn egress on, or list them in preloadImages")
	}
}

// validateMachinesFit checks that the network has an address and a range of pods for every machine.
func validateMachinesFit(v models.Validator) {
	ranges := v.Cluster.Spec.Network.Ranges()
	if !ranges.Nodes.Addr().Is4() || !ranges.Pods.Addr().Is4() {
		return
	}
	total := 0
	for _, group := range v.Cluster.Spec.NodeGroups {
		total += group.ValidCount()
	}
	if room := ranges.Slots(); room > 0 && total > room {
		v.Errorf(models.GroupsPath, "%d machines do not fit: network.cidr %s and network.podCIDR %s, at a /%d each, have room for %d",
			total, ranges.Nodes, ranges.Pods, nodeconfig.PodSubnetBits, room)
	}
}
