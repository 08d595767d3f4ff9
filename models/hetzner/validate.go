package hetzner

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

const (
	// maxRuleSources is how many ranges a firewall's rule takes. Each counts towards the firewall's maxEffectiveRules.
	maxRuleSources    = 100
	maxEffectiveRules = 500
	maxLabelLength    = 63
)

var (
	dottedNamePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)
	// serversGateway is every server's default gateway.
	serversGateway = netip.MustParseAddr("172.31.1.1")
)

type validator struct {
	models.Validator
	spec     models.Spec
	settings *models.Hetzner
}

// Validate implements models.Rules.
func (Rules) Validate(shared models.Validator) {
	spec := shared.Cluster.Spec
	v := validator{Validator: shared, spec: spec, settings: spec.Provider.Hetzner}
	v.clusterName()
	v.providerSettings()
	v.communication()
	v.endpoint()
	v.accessLists()
	v.ranges()
	for i := range spec.NodeGroups {
		v.group(i)
	}
	v.serversFit()

	tunnel := models.AddressRange{
		Path:    v.ProviderPath + ".wireguardCIDR",
		Prefix:  v.settings.WireGuardCIDR,
		MinBits: 8,
		MaxBits: max(8, spec.Network.CIDR.Bits()),
	}
	v.CheckSelfManaged(models.SelfManaged{K3s: true, Ranges: []models.AddressRange{tunnel}})
}

func (v validator) clusterName() {
	name := v.Cluster.Metadata.Name
	if !dottedNamePattern.MatchString(name) || len(name) > models.MaxNameLength {
		v.Errorf("metadata.name", "%q cannot be a name; use up to %d lower-case letters, digits, and inner dashes and dots",
			name, models.MaxNameLength)
	}
}

func (v validator) location(path, location string) bool {
	return models.OneOf(v, path, location, slices.Sorted(maps.Keys(models.HetznerZones()))...)
}

func (v validator) providerSettings() {
	h, path := v.settings, v.ProviderPath
	v.location(path+".location", h.Location)
	models.OneOf(v, path+".os", h.OS, nodeconfig.Debian, nodeconfig.MicroOS, nodeconfig.Ubuntu)
	if h.OS == nodeconfig.MicroOS && !v.spec.Kubernetes.IsK3s() {
		v.Errorf(path+".os", "planner has an SELinux policy only for k3s; set kubernetes.distribution to k3s, or use debian or ubuntu")
	}
	for i, key := range h.SSHKeys {
		_, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(key))
		if err != nil || len(options) > 0 || len(rest) > 0 {
			v.Errorf(fmt.Sprintf("%s.sshKeys[%d]", path, i), "expected one public key, as in id_ed25519.pub")
		}
	}
	switch {
	case !*h.CloudController && !*h.CSIDriver:
		v.Refuse(path, "neither the cloud controller nor the CSI driver is installed", "controllerToken")
	case h.ControllerToken != nil:
		v.CheckSecret(path+".controllerToken", *h.ControllerToken)
	}
}

func (v validator) reach(path string, reach nodeconfig.Reach) bool {
	return models.OneOf(v, path, reach, nodeconfig.Internal, nodeconfig.Public, nodeconfig.WireGuard)
}

func (v validator) communication() {
	h, path := v.settings, v.ProviderPath
	v.reach(path+".communication", h.Communication)
	switch {
	case h.Communication != nodeconfig.WireGuard:
		v.Refuse(path, "communication is not wireguard", "wireguardCIDR")
	case *h.CloudController:
		v.Errorf(path+".cloudController", "it fails on a Node whose address is WireGuard's; remove this, or use another communication")
	}
}

func (v validator) endpoint() {
	h, path := v.settings, v.ProviderPath+".endpoint"
	if !v.reach(path, h.Endpoint) {
		return
	}
	switch {
	case h.Endpoint == nodeconfig.WireGuard && h.Communication != nodeconfig.WireGuard:
		v.Errorf(path, "there is no WireGuard mesh to connect to; set communication to wireguard too")
	case h.Endpoint == nodeconfig.Internal:
		v.Refuse("spec.network", "with an internal endpoint the API has no public address", "apiAccess")
	case len(v.spec.Network.APIAccess) == 0:
		v.Errorf("spec.network.apiAccess", "nobody could reach the %s endpoint; list some ranges here, or set the endpoint to internal",
			h.Endpoint)
	}
}

func (v validator) accessLists() {
	network := v.spec.Network
	if len(network.SSHAccess) == 0 {
		v.Errorf("spec.network.sshAccess", "planner sets machines up over SSH; list the ranges that it runs from")
	}
	v.hasIPv4("spec.network.apiAccess", network.APIAccess)
	v.sources("spec.network.apiAccess", network.APIAccess)
	v.hasIPv4("spec.network.sshAccess", network.SSHAccess)
	v.sources("spec.network.sshAccess", network.SSHAccess)
	v.sources("spec.network.nodePortAccess", network.NodePortAccess)
}

func (v validator) hasIPv4(path string, sources []string) {
	isIPv4 := func(source string) bool { return !strings.Contains(source, ":") }
	if len(sources) > 0 && !slices.ContainsFunc(sources, isIPv4) {
		v.Errorf(path, "planner and its kubeconfig use the servers' IPv4 addresses; list an IPv4 range too")
	}
}

func (v validator) sources(path string, sources []string) {
	for i, source := range sources {
		at := fmt.Sprintf("%s[%d]", path, i)
		prefix, err := netip.ParsePrefix(source)
		switch {
		case err != nil:
			v.Errorf(at, "%q is not a range, such as 203.0.113.7/32", source)
		case prefix.Masked().String() != source:
			v.Errorf(at, "Hetzner takes %s only as %s; write that", source, prefix.Masked())
		case slices.Contains(sources[:i], source):
			v.Errorf(at, "%s is listed twice; keep one", source)
		case i == maxRuleSources:
			v.Errorf(at, "a firewall's rule takes %d ranges", maxRuleSources)
		}
	}
}

func (v validator) ranges() {
	network := v.spec.Network
	nodes := network.CIDR
	podBits := nodes.Bits() - mesh.PodBits
	switch {
	case !nodes.Addr().IsPrivate() || nodes.Bits() < 16 || nodes.Bits() > 22:
		v.Errorf("spec.network.cidr", "a private range from /16 to /22 is required, since each group gets a /24 of it")
	case network.CNI == nodeconfig.Bridge && !v.spec.Kubernetes.IsK3s() && network.PodCIDR.Bits() > podBits:
		v.Errorf("spec.network.podCIDR",
			"with the bridge network a machine's pods follow from its address, so a network.cidr of /%d needs a /%d here",
			nodes.Bits(), podBits)
	}
	v.avoidsGateway("spec.network.cidr", nodes)
	v.avoidsGateway("spec.network.podCIDR", network.PodCIDR)
	v.avoidsGateway("spec.network.serviceCIDR", network.ServiceCIDR)
	v.avoidsGateway(v.ProviderPath+".wireguardCIDR", v.settings.WireGuardCIDR)
}

func (v validator) avoidsGateway(path string, prefix netip.Prefix) {
	if prefix.Contains(serversGateway) {
		v.Errorf(path, "%s holds %s, which is every server's gateway; choose another range", prefix, serversGateway)
	}
}

func (v validator) group(i int) {
	g, path := v.spec.NodeGroups[i], models.GroupPath(i)
	isTaken := func(field string) bool { return field == "machineType" || field == "image" }
	v.Refuse(path, "Hetzner has no such setting", slices.DeleteFunc(decode.Fields[models.CloudGroup](), isTaken)...)
	if !models.IsPlainName(g.MachineType) {
		v.Errorf(path+".machineType", "a server type is required, such as cx23 or cax21")
	}
	switch {
	case g.Image != "" && (!dottedNamePattern.MatchString(g.Image) || len(g.Image) > maxLabelLength):
		v.Errorf(path+".image", "%q is neither the name of one of Hetzner's images, such as debian-13, nor a snapshot's ID", g.Image)
	case v.settings.OS == nodeconfig.MicroOS && strings.Trim(g.Image, "0123456789") != "":
		v.Errorf(path+".image", "none of Hetzner's images is MicroOS; give a snapshot's ID, or remove this")
	}
	// A server is named CLUSTER-GROUP-NUMBER.
	if room := maxLabelLength - len(v.Cluster.Metadata.Name+"--123"); len(g.Name) > room {
		v.Errorf(path+".name", "a server's name holds the cluster's and the group's, which leaves this one %d characters", room)
	}
	if v.Has(path + ".locations") {
		v.groupLocations(path+".locations", g.Locations)
	}
	v.addressBlock(i)
}

// groupLocations reports at the list and not at an item, since the locations have been sorted.
func (v validator) groupLocations(path string, locations []string) {
	h := v.settings
	for i, location := range locations {
		if !v.location(path, location) {
			return
		}
		if models.HetznerZones()[location] != h.Zone() || slices.Contains(locations[:i], location) {
			v.Errorf(path, "%s is listed twice, or is outside %s, the network zone of %s", location, h.Zone(), h.Location)
		}
	}
}

func (v validator) addressBlock(i int) {
	groups, path := v.spec.NodeGroups, models.GroupPath(i)+".addressBlock"
	g := groups[i]
	blocks := mesh.Blocks(v.spec.Network.CIDR)
	if g.AddressBlock < 1 || g.AddressBlock > blocks {
		v.Errorf(path, "%s has the blocks 1 to %d", v.spec.Network.CIDR, blocks)
		return
	}
	sharesBlock := func(other models.NodeGroup) bool { return other.AddressBlock == g.AddressBlock && other.Name != g.Name }
	if j := slices.IndexFunc(groups[:i], sharesBlock); j >= 0 {
		v.Errorf(path, "%s and %s would both have block %d of the network; give the newer of them an addressBlock from 1 to %d",
			groups[j].Name, g.Name, g.AddressBlock, blocks)
	}
}

// serversFit checks the limits of a network and of a firewall, with room for the spares of a rollout.
func (v validator) serversFit() {
	var servers, allSpares, mostSpares int
	for _, g := range v.spec.NodeGroups {
		spares := v.Cluster.Spares(g)
		servers += *g.Count
		allSpares += spares
		mostSpares = max(mostSpares, spares)
	}
	total := servers + mostSpares
	rules := 0
	if v.settings.Communication == nodeconfig.Public {
		// Every server and every spare is a source in the firewall, for three protocols.
		total = servers + allSpares
		rules = 3*total + len(v.spec.Network.SSHAccess) + 2*len(v.spec.Network.NodePortAccess)
	}
	switch {
	case total > mesh.MaxMachines:
		v.Errorf(models.GroupsPath,
			"%d servers, a rollout's spares included, do not fit: a Hetzner network holds %d beside the load balancer",
			total, mesh.MaxMachines)
	case rules > maxEffectiveRules:
		v.Errorf("spec.network.nodePortAccess",
			"with the servers' own addresses the firewall would have %d rules, and Hetzner takes %d; list fewer ranges",
			rules, maxEffectiveRules)
	}
}
